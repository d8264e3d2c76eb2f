// Whole programs, as people write them. A value that is "marked" has a body-only annotation.

#include "gtest/gtest.h"
#include "passes/device_planning/test_util.h"

namespace heddle::passes {
namespace {

TEST(ScenarioTest, AnUnmarkedProgramIsOnTheDefaultDevice) {
  ExpectPlan(R"(
    func @main(%x: f32[2,2], %w: f32[2,2]) {
      %m = matmul(%x, %w)
      %zero = constant(value = f32[] {0})
      %y = max(%m, %zero)
      return %y
    })",
             R"(
    func @main(%x: f32[2,2] GPU, %w: f32[2,2] GPU) {
      %m GPU = matmul(%x, %w)
      %zero = constant(value = f32[] {0})
      %y GPU = max(%m, %zero)
      return %y GPU
    })");
}

TEST(ScenarioTest, AMarkedValueIsCopiedToItsUser) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %w: f32[2]) {
      %e = exp(%x) from "exp"
      %m = on_device(%e, only body = CPU)
      %y = mul(%m, %w)
      return %y
    })",
             R"(
    func @main(%x: f32[2] CPU, %w: f32[2] GPU) {
      %e CPU = exp(%x) from "exp"
      %c GPU = device_copy(%e, from = CPU, to = GPU) from "exp"
      %y GPU = mul(%c, %w)
      return %y GPU
    })");
}

TEST(ScenarioTest, AMarkedResultPutsTheWholeFunctionThere) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %unused: f32[2]) {
      %e = exp(%x)
      %m = on_device(%e, only body = CPU)
      return %m
    })",
             R"(
    func @main(%x: f32[2] CPU, %unused: f32[2] CPU) {
      %e CPU = exp(%x)
      return %e CPU
    })");
}

TEST(ScenarioTest, ThreeStagesOnAlternateDevicesNeedTwoCopies) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %a = exp(%x)
      %am = on_device(%a, only body = GPU)
      %b = sin(%am)
      %bm = on_device(%b, only body = CPU)
      %c = cos(%bm)
      %cm = on_device(%c, only body = GPU)
      return %cm
    })",
             R"(
    func @main(%x: f32[2] GPU) {
      %a GPU = exp(%x)
      %ac CPU = device_copy(%a, from = GPU, to = CPU)
      %b CPU = sin(%ac)
      %bc GPU = device_copy(%b, from = CPU, to = GPU)
      %c GPU = cos(%bc)
      return %c GPU
    })");
}

TEST(ScenarioTest, AValueMarkedTwiceIsCopiedOnce) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %e = exp(%x)
      %m = on_device(%e, only body = CPU)
      %a = sin(%m)
      %n = on_device(%e, only body = CPU)
      %b = cos(%n)
      return %a, %b
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %e CPU = exp(%x)
      %c GPU = device_copy(%e, from = CPU, to = GPU)
      %a GPU = sin(%c)
      %b GPU = cos(%c)
      return %a GPU, %b GPU
    })");
}

TEST(ScenarioTest, ACopyPlacesItsOperandAndItsUser) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %k = constant(value = f32[2] {1, 2})
      %c = device_copy(%x, from = CPU, to = GPU)
      %y = add(%c, %k)
      return %y
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %k = constant(value = f32[2] {1, 2})
      %c GPU = device_copy(%x, from = CPU, to = GPU)
      %y GPU = add(%c, %k)
      return %y GPU
    })");
}

TEST(ScenarioTest, AConstantServesTwoDevicesWithNoCopy) {
  ExpectPlan(R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %k = constant(value = f32[2] {1, 2})
      %a = add(%x, %k)
      %b = mul(%y, %k)
      return %a, %b
    })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %k = constant(value = f32[2] {1, 2})
      %a CPU = add(%x, %k)
      %b GPU = mul(%y, %k)
      return %a CPU, %b GPU
    })");
}

TEST(ScenarioTest, OnlyTheUsedFieldOfAMarkedSplitIsCopied) {
  ExpectPlan(R"(
    func @main(%x: f32[4]) {
      %low, %high = compute(%x, te = te(x: f32[4]) {
        low[i: 2] = x[i]
        high[i: 2] = x[i + 2]
        yield low, high
      })
      %l, %h = on_device(%low, %high, only body = CPU)
      %y = exp(%h)
      return %y
    })",
             R"(
    func @main(%x: f32[4] CPU) {
      %low CPU, %high CPU = compute(%x, te = te(x: f32[4]) {
        low[i: 2] = x[i]
        high[i: 2] = x[i + 2]
        yield low, high
      })
      %h GPU = device_copy(%high, from = CPU, to = GPU)
      %y GPU = exp(%h)
      return %y GPU
    })");
}

TEST(ScenarioTest, AReturnedPairHasADevicePerField) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %y: f32[2]) {
      %a = exp(%x)
      %af = on_device(%a, body = CPU, result = CPU)
      %b = exp(%y)
      %bf = on_device(%b, body = GPU, result = GPU)
      return %af, %bf
    })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %a CPU = exp(%x)
      %b GPU = exp(%y)
      return %a CPU, %b GPU
    })");
}

TEST(ScenarioTest, OneBranchPlacesTheOther) {
  ExpectPlan(R"(
    func @main(%c: bool[], %x: f32[2], %y: f32[2]) {
      %r = if(%c, symbols = []) {
        %a = exp(%x)
        %f = on_device(%a, body = CPU, result = CPU)
        yield %f
      } {
        %b = sin(%y)
        yield %b
      }
      return %r
    })",
             R"(
    func @main(%c: bool[] CPU, %x: f32[2] CPU, %y: f32[2] CPU) {
      %r CPU = if(%c, symbols = []) {
        %a CPU = exp(%x)
        yield %a
      } {
        %b CPU = sin(%y)
        yield %b
      }
      return %r CPU
    })");
}

TEST(ScenarioTest, ACalleeCopiesTheParameterThatItMarks) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %e = exp(%x)
      %y = call(%e, callee = "f", results = [f32[2]])
      return %y
    }
    func @f(%p: f32[2]) {
      %m = on_device(%p, only body = CPU)
      %s = sin(%m)
      return %s
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %e CPU = exp(%x)
      %y GPU = call(%e, callee = "f", results = [f32[2]])
      return %y GPU
    }
    func @f(%p: f32[2] CPU) {
      %c GPU = device_copy(%p, from = CPU, to = GPU)
      %s GPU = sin(%c)
      return %s GPU
    })");
}

TEST(ScenarioTest, ARecursiveSumFollowsItsFixedTerm) {
  ExpectPlan(R"(
    func @sum(%n: i64[], %total: i64[]) {
      %one = constant(value = i64[] {1})
      %done = lt(%n, %one)
      %r = if(%done, symbols = []) {
        yield %total
      } {
        %term = on_device(%n, body = CPU, result = CPU)
        %more = add(%total, %term)
        %less = sub(%n, %one)
        %rest = call(%less, %more, callee = "sum", results = [i64[]])
        yield %rest
      }
      return %r
    })",
             R"(
    func @sum(%n: i64[] CPU, %total: i64[] CPU) {
      %one = constant(value = i64[] {1})
      %done CPU = lt(%n, %one)
      %r CPU = if(%done, symbols = []) {
        yield %total
      } {
        %more CPU = add(%total, %n)
        %less CPU = sub(%n, %one)
        %rest CPU = call(%less, %more, callee = "sum", results = [i64[]])
        yield %rest
      }
      return %r CPU
    })");
}

TEST(ScenarioTest, ALoopReadsOneCopyOfAnOuterValue) {
  ExpectPlan(R"(
    func @main(%go: bool[], %x: f32[], %w: f32[]) {
      %e = exp(%w)
      %last = loop(%go, %x, symbols = []) (%p: f32[]) {
        %m = on_device(%e, only body = CPU)
        %next = add(%p, %m)
        %again = lt(%next, %x)
        yield %again, %next
      }
      return %last
    })",
             R"(
    func @main(%go: bool[] CPU, %x: f32[] GPU, %w: f32[] CPU) {
      %e CPU = exp(%w)
      %c GPU = device_copy(%e, from = CPU, to = GPU)
      %last GPU = loop(%go, %x, symbols = []) (%p: f32[] GPU) {
        %next GPU = add(%p, %c)
        %again GPU = lt(%next, %x)
        %read CPU = device_copy(%again, from = GPU, to = CPU)
        yield %read, %next
      }
      return %last GPU
    })");
}

TEST(ScenarioTest, AShapeIsOnTheHostAndNoTensorMoves) {
  ExpectPlan(R"(
    func @main(%like: f32[n,m] GPU, %x: f32[k]) {
      %shape = sizes(values = [n, m], shape = [2])
      read_sizes(%shape, symbols = [a, b])
      %y = reshape(%x, shape = [a, b])
      return %y
    })",
             R"(
    func @main(%like: f32[n,m] GPU, %x: f32[k] GPU) {
      %shape CPU = sizes(values = [n, m], shape = [2])
      read_sizes(%shape, symbols = [a, b])
      %y GPU = reshape(%x, shape = [a, b])
      return %y GPU
    })");
}

TEST(ScenarioTest, AKernelsScopeIsTakenByOneArgumentAndCopiedToByAnother) {
  ExpectPlan(R"(
    func @main(%open: f32[2], %other: f32[2] GPU_B) {
      %y = fused(%open, %other) (%p: f32[2] SCOPE_A, %q: f32[2] SCOPE_A) {
        %s = add(%p, %q)
        yield %s
      }
      return %y
    })",
             R"(
    func @main(%open: f32[2] GPU_A, %other: f32[2] GPU_B) {
      %c GPU_A = device_copy(%other, from = GPU_B, to = GPU_A)
      %y GPU = fused(%open, %c) (%p: f32[2] GPU_A, %q: f32[2] GPU_A) {
        %s GPU = add(%p, %q)
        yield %s
      }
      return %y GPU
    })");
}

TEST(ScenarioTest, AClashNamesBothSides) {
  EXPECT_EQ(PlanError(R"(
    func @main(%x: f32[2], %y: f32[2]) {
      %a = exp(%x) from "left"
      %af = on_device(%a, body = CPU, result = CPU)
      %b = exp(%y) from "right"
      %bf = on_device(%b, body = GPU, result = GPU)
      %s = add(%af, %bf) from "sum"
      return %s
    })"),
            R"(node "sum" in @main needs one device, but node "left" in @main is on cpu (llvm) )"
            R"(and node "right" in @main is on gpu (cuda). Put an on_device or a device_copy )"
            "where the device changes.");
}

}  // namespace
}  // namespace heddle::passes
