// The constraints, defaults and errors that scenario_test.cc does not show.

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/device_planning/test_util.h"

namespace heddle::passes {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

TEST(ConstraintTest, AResultOnlyAnnotationLeavesItsBodyOpen) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %y: f32[2]) {
      %e = exp(%x)
      %m = on_device(%e, only result = CPU)
      %s = sin(%m)
      return %y, %s
    })",
             R"(
    func @main(%x: f32[2] GPU, %y: f32[2] GPU) {
      %e GPU = exp(%x)
      %c CPU = device_copy(%e, from = GPU, to = CPU)
      %s CPU = sin(%c)
      return %y GPU, %s CPU
    })");
}

TEST(ConstraintTest, ReturningOneFieldOfAMarkedTupleFixesThatFieldAlone) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %y: f32[2]) {
      %a, %b = on_device(%x, %y, only body = CPU)
      %e = exp(%a)
      return %e, %b
    })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] CPU) {
      %c GPU = device_copy(%x, from = CPU, to = GPU)
      %e GPU = exp(%c)
      return %e GPU, %y CPU
    })");
}

TEST(ConstraintTest, PartialDevicesJoinFieldByField) {
  ExpectPlan(R"(
    func @main(%x: f32[2] on(ordinal = 1), %y: f32[2] GPU, %z: f32[2] SCOPE_A, %w: f32[2] GPU) {
      %a = add(%x, %y)
      %b = add(%z, %w)
      return %a, %b
    })",
             R"(
    func @main(%x: f32[2] GPU1, %y: f32[2] GPU1, %z: f32[2] GPU_A, %w: f32[2] GPU_A) {
      %a GPU1 = add(%x, %y)
      %b GPU_A = add(%z, %w)
      return %a GPU1, %b GPU_A
    })");
}

TEST(ConstraintTest, AFusedBodyIsNotEntered) {
  ExpectPlan(R"(
    func @main(%x: f32[2] CPU) {
      %y = fused(%x) (%p: f32[2]) {
        %e on(type = "other") = exp(%p)
        %s = sin(%e)
        yield %s
      }
      return %y
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %y CPU = fused(%x) (%p: f32[2]) {
        %e on(type = "other") = exp(%p)
        %s = sin(%e)
        yield %s
      }
      return %y CPU
    })");
}

// A sequence is spelled as its elements and their shapes, and an optional as a flag and a value.
TEST(ConstraintTest, ThePartsOfAContainerShareItsDevice) {
  ExpectPlan(R"(
    func @main(%items: f32[n], %item: f32[2]) {
      %elements, %shapes = compute(te = te() {
        elements[i: 2] = f32(0)
        shapes[i: 1, j: 1] = 2
        yield elements, shapes
      })
      %fixed = on_device(%shapes, body = CPU, result = CPU)
      %longer = append(%items, %elements)
      return %item, %longer, %fixed
    })",
             R"(
    func @main(%items: f32[n] CPU, %item: f32[2] GPU) {
      %elements CPU, %shapes CPU = compute(te = te() {
        elements[i: 2] = f32(0)
        shapes[i: 1, j: 1] = 2
        yield elements, shapes
      })
      %longer CPU = append(%items, %elements)
      return %item GPU, %longer CPU, %shapes CPU
    })");
}

TEST(ConstraintTest, OneSignatureServesEveryCall) {
  ExpectPlan(R"(
    func @main(%x: f32[2] GPU1, %y: f32[2]) {
      %a = call(%x, callee = "f", results = [f32[2]])
      %b = call(%y, callee = "f", results = [f32[2]])
      return %a, %b
    }
    func @f(%p: f32[2]) {
      %r = on_device(%p, free)
      return %r CPU
    })",
             R"(
    func @main(%x: f32[2] GPU1, %y: f32[2] GPU1) {
      %a CPU = call(%x, callee = "f", results = [f32[2]])
      %b CPU = call(%y, callee = "f", results = [f32[2]])
      return %a CPU, %b CPU
    }
    func @f(%p: f32[2] GPU1) {
      %r CPU = device_copy(%p, from = GPU1, to = CPU)
      return %r CPU
    })");
}

TEST(ConstraintTest, EachCarriedValueHasItsOwnDeviceThroughout) {
  ExpectPlan(R"(
    func @main(%go: bool[], %x: f32[2], %y: f32[2], %z: f32[2] GPU1) {
      %a, %b = loop(%go, %x, %y, symbols = []) (%p: f32[2] CPU, %q: f32[2]) {
        %e = exp(%p)
        yield %go, %e, %z
      }
      return %a, %b
    })",
             R"(
    func @main(%go: bool[] CPU, %x: f32[2] CPU, %y: f32[2] GPU1, %z: f32[2] GPU1) {
      %a CPU, %b GPU1 = loop(%go, %x, %y, symbols = []) (%p: f32[2] CPU, %q: f32[2] GPU1) {
        %e CPU = exp(%p)
        yield %go, %e, %z
      }
      return %a CPU, %b GPU1
    })");
}

TEST(HostTest, WhatIsComputedFromDataIsCopiedToTheHostOnce) {
  ExpectPlan(R"(
    func @main(%x: i64[], %y: i64[]) {
      %c = lt(%x, %y)
      read_sizes(%c, symbols = [m])
      read_sizes(%x, symbols = [k])
      %r = if(%c, symbols = []) { yield %x } { yield %y }
      return %r
    })",
             R"(
    func @main(%x: i64[] GPU, %y: i64[] GPU) {
      %c GPU = lt(%x, %y)
      %read CPU = device_copy(%c, from = GPU, to = CPU)
      read_sizes(%read, symbols = [m])
      %size CPU = device_copy(%x, from = GPU, to = CPU)
      read_sizes(%size, symbols = [k])
      %r GPU = if(%read, symbols = []) { yield %x } { yield %y }
      return %r GPU
    })");
}

TEST(HostTest, ArithmeticOnSizesIsOnTheHostEvenIfADeviceUsesItFirst) {
  ExpectPlan(R"(
    func @main(%x: i64[n] GPU) {
      %s = sizes(values = [n], shape = [])
      %for_device = on_device(%s, free)
      %y = add(%x, %for_device)
      %for_host = on_device(%s, free)
      %two = constant(value = i64[] {2})
      %c = lt(%for_host, %two)
      %r = if(%c, symbols = []) { yield %x } { yield %y }
      return %r
    })",
             R"(
    func @main(%x: i64[n] GPU) {
      %s CPU = sizes(values = [n], shape = [])
      %for_device GPU = device_copy(%s, from = CPU, to = GPU)
      %y GPU = add(%x, %for_device)
      %two = constant(value = i64[] {2})
      %c CPU = lt(%s, %two)
      %r GPU = if(%c, symbols = []) { yield %x } { yield %y }
      return %r GPU
    })");
}

TEST(HostTest, ASizeDragsNoTensorToTheHost) {
  ExpectPlan(R"(
    func @main(%x: i64[n]) {
      %s = sizes(values = [n], shape = [])
      read_sizes(%s, symbols = [m])
      %y = add(%x, %s)
      return %y
    })",
             R"(
    func @main(%x: i64[n] GPU) {
      %s GPU = sizes(values = [n], shape = [])
      %c CPU = device_copy(%s, from = GPU, to = CPU)
      read_sizes(%c, symbols = [m])
      %y GPU = add(%x, %s)
      return %y GPU
    })");
}

TEST(HostTest, HostFunctionsReadAndWriteTheHostsMemory) {
  ExpectPlan(R"(
    func @main(%x: f32[2] GPU) {
      %e = exp(%x)
      %k = constant(value = i64[] {1})
      %a = host_call(%e, %k, function = "f", results = [f32[2]])
      %b = stateful_host_call(%a, %x, function = "g", results = [f32[2]])
      %m = on_device(%b, free)
      %y = add(%e, %m)
      return %y
    })",
             R"(
    func @main(%x: f32[2] GPU) {
      %e GPU = exp(%x)
      %k = constant(value = i64[] {1})
      %ec CPU = device_copy(%e, from = GPU, to = CPU)
      %a CPU = host_call(%ec, %k, function = "f", results = [f32[2]])
      %xc CPU = device_copy(%x, from = GPU, to = CPU)
      %b CPU = stateful_host_call(%a, %xc, function = "g", results = [f32[2]])
      %m GPU = device_copy(%b, from = CPU, to = GPU)
      %y GPU = add(%e, %m)
      return %y GPU
    })");
}

TEST(HostTest, TheHostNeedNotBeACpu) {
  const auto config = ir::CompilationConfig::Create({.kinds = {{"llvm", "cpu"}, {"cuda", "gpu"}},
                                                     .targets = {{"llvm"}},
                                                     .host = ir::Target{"cuda"}});
  ExpectPlan(R"(
    func @main(%x: i64[] CPU) {
      read_sizes(%x, symbols = [n])
      return
    })",
             R"(
    func @main(%x: i64[] on(type = "cpu", ordinal = 0, target = "llvm" host "cuda")) {
      %c on(type = "gpu", ordinal = 0, target = "cuda") = device_copy(%x,
          from = on(type = "cpu", ordinal = 0, target = "llvm" host "cuda"),
          to = on(type = "gpu", ordinal = 0, target = "cuda"))
      read_sizes(%c, symbols = [n])
      return
    })",
             config.value());
}

TEST(KernelScopeTest, AnOpenBufferReceivesItsScopeAndAResultIsCopiedOutOfIts) {
  ExpectPlan(R"(
    func @main(%x: f32[2] GPU_B) {
      %y = fused(%x) (%p: f32[2]) {
        %e SCOPE_A = exp(%p)
        yield %e
      }
      %z = add(%x, %y)
      return %z, %x
    })",
             R"(
    func @main(%x: f32[2] GPU_B) {
      %y GPU_A = fused(%x) (%p: f32[2] GPU_B) {
        %e GPU_A = exp(%p)
        yield %e
      }
      %c GPU_B = device_copy(%y, from = GPU_A, to = GPU_B)
      %z GPU_B = add(%x, %c)
      return %z GPU_B, %x GPU_B
    })");
}

TEST(DefaultTest, FreeAnnotationsJoinInDefinitionOrder) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %first = on_device(%x, free)
      %a CPU = exp(%first)
      %second = on_device(%x, free)
      %b GPU = sin(%second)
      return %b, %a
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %a CPU = exp(%x)
      %c GPU = device_copy(%x, from = CPU, to = GPU)
      %b GPU = sin(%c)
      return %b GPU, %a CPU
    })");
}

TEST(DefaultTest, ResultsTakeTheDefaultDeviceAndOtherValuesTheFirstResults) {
  ExpectPlan(R"(
    func @main(%x: f32[2] GPU1, %returned: f32[2], %other: f32[2]) {
      return %x, %returned
    })",
             R"(
    func @main(%x: f32[2] GPU1, %returned: f32[2] GPU, %other: f32[2] GPU1) {
      return %x GPU1, %returned GPU
    })");
}

TEST(DefaultTest, AnOrdinalOrAScopeDoesNotCrossTypes) {
  ExpectPlan("func @main(%x: f32[2] GPU1, %y: f32[2] CPU) { return %x }",
             "func @main(%x: f32[2] GPU1, %y: f32[2] CPU) { return %x GPU1 }");
  ExpectPlan("func @main(%x: f32[2] GPU_A, %y: f32[2] CPU, %z: f32[2] GPU) { return %x }",
             "func @main(%x: f32[2] GPU_A, %y: f32[2] CPU, %z: f32[2] GPU_A) { return %x GPU_A }");
}

TEST(DefaultTest, AScopeAloneGetsItsTypeAndTargetLater) {
  ExpectPlan("func @main(%x: f32[2] SCOPE_B) { return %x }",
             "func @main(%x: f32[2] GPU_B) { return %x GPU_B }");
}

TEST(DefaultTest, AnEarlierFunctionGoesFirst) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %y: f32[2] CPU) {
      %r = call(%x, callee = "f", results = [f32[2]])
      return %y
    }
    func @f(%p: f32[2]) { return %p }
    func @unused(%p: f32[2]) { return %p })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] CPU) {
      %r CPU = call(%x, callee = "f", results = [f32[2]])
      return %y CPU
    }
    func @f(%p: f32[2] CPU) { return %p CPU }
    func @unused(%p: f32[2] GPU) { return %p GPU })");
}

TEST(ClashTest, NamesTheDemandsThatSetTheFieldThatDiffers) {
  EXPECT_THAT(PlanError(R"(
    func @main(%typed: f32[2] GPU, %a: f32[2] SCOPE_A, %b: f32[2] GPU_B) {
      %s = add(%typed, %a)
      %t = add(%s, %b) from "t"
      return %t
    })"),
              HasSubstr(R"(parameter "a" in @main is on any device in scope "a" and )"
                        R"(parameter "b" in @main is on gpu (cuda) in scope "b".)"));
}

TEST(ClashTest, BetweenCalls) {
  EXPECT_THAT(PlanError(R"(
    func @main(%x: f32[2] CPU) {
      %r = call(%x, callee = "f", results = [f32[2]]) from "caller"
      return %r
    }
    func @f(%p: f32[2] GPU) { return %p })"),
              StartsWith(R"(node "caller" in @main needs one device, but parameter "x" in @main )"
                         R"(is on cpu (llvm) and parameter "p" in @f is on gpu (cuda).)"));
}

TEST(ClashTest, BetweenBranches) {
  EXPECT_THAT(PlanError(R"(
    func @main(%c: bool[], %x: f32[2] on(ordinal = 0), %y: f32[2] GPU1) {
      %r = if(%c, symbols = []) from "choice" { yield %x } { yield %y }
      return %r
    })"),
              StartsWith(R"(node "choice" in @main needs one device, but parameter "x" in @main )"
                         R"(is on any device:0 and parameter "y" in @main is on gpu:1 (cuda).)"));
}

TEST(ClashTest, BetweenIterations) {
  EXPECT_THAT(PlanError(R"(
    func @main(%c: bool[], %x: f32[2] CPU) {
      %r = loop(%c, %x, symbols = []) from "repeat" (%p: f32[2]) {
        %next = device_copy(%p, from = CPU, to = GPU) from "upload"
        yield %c, %next
      }
      return %r
    })"),
              StartsWith(R"(node "repeat" in @main needs one device, but parameter "x" in @main )"
                         R"(is on cpu (llvm) and node "upload" in @main is on gpu (cuda).)"));
}

TEST(ClashTest, WithARecordedResult) {
  EXPECT_THAT(PlanError(R"(
    func @main(%x: f32[2]) {
      %m = on_device(%x, only body = CPU)
      return %m as "y" GPU
    })"),
              HasSubstr(R"(result "y" in @main is on gpu (cuda) and parameter "x" in @main is on )"
                        "cpu (llvm)."));
}

TEST(ClashTest, BetweenNestedCopies) {
  EXPECT_THAT(PlanError(R"(
    func @main(%x: f32[2]) {
      %a = device_copy(%x, from = CPU, to = GPU) from "a"
      %b = device_copy(%a, from = CPU, to = GPU1) from "b"
      return %b
    })"),
              HasSubstr(R"(node "a" in @main is on gpu (cuda) and node "b" in @main is on cpu)"));
}

TEST(ClashTest, ADeviceMustHaveATargetOfItsType) {
  EXPECT_EQ(PlanError(R"(func @main(%x: f32[2] on(type = "npu")) { return %x })"),
            R"(parameter "x" in @main: no compute target is for devices of type "npu". Add one.)");
  EXPECT_EQ(PlanError(R"(func @main(%x: f32[2] on(target = "llvm")) { return %x })"),
            R"(parameter "x" in @main: the target "llvm" is for devices of type "cpu", not "gpu")");
}

}  // namespace
}  // namespace heddle::passes
