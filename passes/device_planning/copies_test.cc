#include "gtest/gtest.h"
#include "passes/device_planning/test_util.h"

namespace heddle::passes {
namespace {

TEST(CopiesTest, NoneIsMadeOfAConstantOrAnUnusedValueOrWithinADevice) {
  ExpectPlan(R"(
    func @main(%x: f32[2], %y: f32[2]) {
      %unused = device_copy(%x, from = CPU, to = GPU)
      %k CPU = constant(value = f32[2] {1, 2})
      %kc = device_copy(%k, from = CPU, to = GPU)
      %same = device_copy(%y, from = GPU, to = on(ordinal = 0))
      %s = add(%same, %kc)
      %marked = on_device(%k, only body = CPU)
      return %s, %marked
    })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %k = constant(value = f32[2] {1, 2})
      %s GPU = add(%y, %k)
      return %s GPU, %k CPU
    })");
}

TEST(CopiesTest, AChainBecomesOneCopyAndARoundTripNone) {
  ExpectPlan(R"(
    func @main(%x: f32[2]) {
      %a = device_copy(%x, from = GPU1, to = CPU)
      %onward = device_copy(%a, from = CPU, to = on(ordinal = 0))
      %back = device_copy(%a, from = CPU, to = GPU1)
      return %onward, %back
    })",
             R"(
    func @main(%x: f32[2] GPU1) {
      %c GPU = device_copy(%x, from = GPU1, to = GPU)
      return %c GPU, %x GPU1
    })");
}

TEST(CopiesTest, EachDestinationHasItsOwn) {
  ExpectPlan(R"(
    func @main(%x: f32[2] CPU) {
      %a, %b, %c = on_device(%x, %x, %x, free)
      return %a GPU, %b GPU1, %c GPU
    })",
             R"(
    func @main(%x: f32[2] CPU) {
      %a GPU = device_copy(%x, from = CPU, to = GPU)
      %b GPU1 = device_copy(%x, from = CPU, to = GPU1)
      return %a GPU, %b GPU1, %a GPU
    })");
}

TEST(CopiesTest, ABranchKeepsTheCopyThatItAloneNeeds) {
  ExpectPlan(R"(
    func @main(%c: bool[], %x: f32[2], %y: f32[2]) {
      %m = on_device(%x, only body = CPU)
      %r = if(%c, symbols = []) { yield %m } { yield %y }
      return %r
    })",
             R"(
    func @main(%c: bool[] CPU, %x: f32[2] CPU, %y: f32[2] GPU) {
      %r GPU = if(%c, symbols = []) {
        %m GPU = device_copy(%x, from = CPU, to = GPU)
        yield %m
      } { yield %y }
      return %r GPU
    })");
}

TEST(CopiesTest, ACopyLeavesABranchOnlyAsFarAsItsOtherUsesNeed) {
  ExpectPlan(R"(
    func @main(%c: bool[], %x: f32[2], %y: f32[2]) {
      %xm, %ym = on_device(%x, %y, only body = CPU)
      %r = if(%c, symbols = []) {
        %inner = if(%c, symbols = []) {
          %s = add(%xm, %ym)
          yield %s
        } { yield %xm }
        yield %inner
      } {
        %k = constant(value = f32[2] {1, 2})
        yield %k
      }
      %t = add(%r, %ym)
      return %t
    })",
             R"(
    func @main(%c: bool[] CPU, %x: f32[2] CPU, %y: f32[2] CPU) {
      %yc GPU = device_copy(%y, from = CPU, to = GPU)
      %r GPU = if(%c, symbols = []) {
        %xc GPU = device_copy(%x, from = CPU, to = GPU)
        %inner GPU = if(%c, symbols = []) {
          %s GPU = add(%xc, %yc)
          yield %s
        } { yield %xc }
        yield %inner
      } {
        %k = constant(value = f32[2] {1, 2})
        yield %k
      }
      %t GPU = add(%r, %yc)
      return %t GPU
    })");
}

TEST(CopiesTest, ACopyLeavesEveryLoopThatWouldRepeatIt) {
  ExpectPlan(R"(
    func @main(%c: bool[], %x: f32[2] CPU, %y: f32[2]) {
      %a, %b = loop(%c, %x, %y, symbols = []) (%varies: f32[2], %p: f32[2]) {
        %inner = loop(%c, %p, symbols = []) (%q: f32[2]) {
          %r = if(%c, symbols = []) {
            %xm, %vm = on_device(%x, %varies, only body = CPU)
            %s = add(%xm, %vm)
            yield %s
          } { yield %q }
          yield %c, %r
        }
        %e = exp(%varies)
        yield %c, %e, %inner
      }
      return %b
    })",
             R"(
    func @main(%c: bool[] CPU, %x: f32[2] CPU, %y: f32[2] GPU) {
      %xc GPU = device_copy(%x, from = CPU, to = GPU)
      %a CPU, %b GPU = loop(%c, %x, %y, symbols = []) (%varies: f32[2] CPU, %p: f32[2] GPU) {
        %vc GPU = device_copy(%varies, from = CPU, to = GPU)
        %inner GPU = loop(%c, %p, symbols = []) (%q: f32[2] GPU) {
          %r GPU = if(%c, symbols = []) {
            %s GPU = add(%xc, %vc)
            yield %s
          } { yield %q }
          yield %c, %r
        }
        %e CPU = exp(%varies)
        yield %c, %e, %inner
      }
      return %b GPU
    })");
}

TEST(CopiesTest, ACopyWaitsForItsFirstUse) {
  ExpectPlan(R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %c GPU = device_copy(%x, from = CPU, to = GPU)
      %e GPU = exp(%y)
      %s GPU = add(%c, %e)
      return %s GPU
    })",
             R"(
    func @main(%x: f32[2] CPU, %y: f32[2] GPU) {
      %e GPU = exp(%y)
      %c GPU = device_copy(%x, from = CPU, to = GPU)
      %s GPU = add(%c, %e)
      return %s GPU
    })");
}

}  // namespace
}  // namespace heddle::passes
