#include "passes/fuse/fuse.h"

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "passes/fuse/kind.h"

namespace heddle::passes {
namespace {

using ir::ExpectRewrite;
using ir::ExpectUnchanged;

TEST(FuseTest, AContractionTakesViewsAndAnEpilogueButNoPrologue) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[3,n], %w: f32[3,4], %b: f32[4]) {
      %e = exp(%x)
      %t = transpose(%e, perm = [1, 0])
      %m = matmul(%t, %w) from "product"
      %y = add(%m, %b) from "bias"
      return %y
    })",
                R"(
    func @f(%x: f32[3,n], %w: f32[3,4], %b: f32[4]) {
      %e = exp(%x)
      %f = fused(%e, %w, %b) from "product", "bias" (%p: f32[3,n], %q: f32[3,4], %r: f32[4]) {
        %t = transpose(%p, perm = [1, 0])
        %m = matmul(%t, %q) from "product"
        %y = add(%m, %r) from "bias"
        yield %y
      }
      return %f
    })");
}

TEST(FuseTest, AComputeFusesAsTheOpThatItAmountsTo) {
  const auto kind_of = [](std::string_view body) {
    const ir::Module module = ir::ParseModule(absl::Substitute(R"(
      func @f(%x: f32[4,4]) {
        %y = compute(%x, te = te(x: f32[4,4]) { y[i: 4, j: 4] = $0 yield y })
        return %y
      })",
                                                               body));
    return FusionKindOf(module.functions[0].body.nodes.front());
  };
  using enum ir::FusionKind;
  EXPECT_EQ(kind_of("x[j // 2, i]"), kView);
  EXPECT_EQ(kind_of("x[i, j] * x[0, j]"), kElementwise);
  EXPECT_EQ(kind_of("x[i, j] * x[3 - i, j]"), kInjective);
  EXPECT_EQ(kind_of("x[i64(x[i, j]) % 4, j]"), kInjective);
  EXPECT_EQ(kind_of("sum over [k: 4] of x[i, k]"), kReduction);
  EXPECT_EQ(kind_of("sum over [k: 4] of x[i, k] * x[k, j]"), kContraction);
}

TEST(FuseTest, AReductionTakesTheOpsAroundIt) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[n,8]) {
      %e = exp(%x)
      %s = reduce(%e, combiner = "add", axes = [1])
      %y = div(%e, %s)
      return %y
    })",
                R"(
    func @f(%x: f32[n,8]) {
      %f = fused(%x) (%p: f32[n,8]) {
        %e = exp(%p)
        %s = reduce(%e, combiner = "add", axes = [1])
        %y = div(%e, %s)
        yield %y
      }
      return %f
    })");
}

TEST(FuseTest, AnEpilogueEndsAtAValueThatAReductionNeedsStored) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[n,8], %w: f32[8,8]) {
      %m = matmul(%x, %w)
      %s = reduce(%m, combiner = "add", axes = [1])
      %d = sub(%m, %s)
      %p = reduce(%d, combiner = "max", axes = [1])
      %y = div(%d, %p)
      return %y
    })",
                R"(
    func @f(%x: f32[n,8], %w: f32[8,8]) {
      %m = matmul(%x, %w)
      %f = fused(%m) (%a: f32[n,8]) {
        %s = reduce(%a, combiner = "add", axes = [1])
        %d = sub(%a, %s)
        %p = reduce(%d, combiner = "max", axes = [1])
        %y = div(%d, %p)
        yield %y
      }
      return %f
    })");
}

TEST(FuseTest, AttentionIsOneGroup) {
  ExpectRewrite(Fuse, R"(
    func @f(%q: f32[n,8], %k: f32[8,n], %v: f32[n,8]) {
      %s = matmul(%q, %k)
      %w = softmax(%s, axis = 1, log = 0)
      %y = matmul(%w, %v)
      return %y
    })",
                R"(
    func @f(%q: f32[n,8], %k: f32[8,n], %v: f32[n,8]) {
      %f = fused(%q, %k, %v) (%a: f32[n,8], %b: f32[8,n], %c: f32[n,8]) {
        %s = matmul(%a, %b)
        %w = softmax(%s, axis = 1, log = 0)
        %y = matmul(%w, %c)
        yield %y
      }
      return %f
    })");
}

TEST(FuseTest, AResidualSumIsASecondResultOfItsNormalization) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[n,8], %r: f32[n,8]) {
      %s = add(%x, %r)
      %y = normalize(%s, axes = [1], epsilon = 0.5)
      return %s, %y
    })",
                R"(
    func @f(%x: f32[n,8], %r: f32[n,8]) {
      %f, %g = fused(%x, %r) (%a: f32[n,8], %b: f32[n,8]) {
        %s = add(%a, %b)
        %y = normalize(%s, axes = [1], epsilon = 0.5)
        yield %y, %s
      }
      return %g, %f
    })");
}

TEST(FuseTest, RepeatsAViewInEachGroup) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[2,3]) {
      %t = transpose(%x, perm = [1, 0])
      %a = exp(%t)
      %b = abs(%t)
      return %a, %b
    })",
                R"(
    func @f(%x: f32[2,3]) {
      %a = fused(%x) (%p: f32[2,3]) {
        %t = transpose(%p, perm = [1, 0])
        %y = exp(%t)
        yield %y
      }
      %b = fused(%x) (%p: f32[2,3]) {
        %t = transpose(%p, perm = [1, 0])
        %y = abs(%t)
        yield %y
      }
      return %a, %b
    })");
}

TEST(FuseTest, RepeatsAnExpansionInEachGroupEvenAsAFactor) {
  ExpectRewrite(Fuse, R"(
    func @f(%x: f32[4,4], %q: i8[4,4]) {
      %w = cast(%q, to = f32)
      %a = matmul(%x, %w)
      %b = exp(%w)
      return %a, %b
    })",
                R"(
    func @f(%x: f32[4,4], %q: i8[4,4]) {
      %a = fused(%q, %x) (%p: i8[4,4], %r: f32[4,4]) {
        %w = cast(%p, to = f32)
        %m = matmul(%r, %w)
        yield %m
      }
      %b = fused(%q) (%s: i8[4,4]) {
        %v = cast(%s, to = f32)
        %e = exp(%v)
        yield %e
      }
      return %a, %b
    })");
}

TEST(FuseTest, ComputesNothingElseTwice) {
  ExpectUnchanged(Fuse, R"(
    func @f(%x: f32[4]) {
      %shared = exp(%x)
      %a = abs(%shared)
      %b = neg(%shared)
      %c = tanh(%b)
      return %a, %b, %c
    })");
}

TEST(FuseTest, KeepsContractionsApartFromEachOtherAndFromReductions) {
  ExpectUnchanged(Fuse, R"(
    func @f(%x: f32[n,2]) {
      %w = constant(value = f32[2,2] {1, 2, 3, 4})
      %a = matmul(%x, %w)
      %b = matmul(%a, %w)
      %c = softmax(%b, axis = 1, log = 0)
      %d = matmul(%c, %w)
      return %d
    })");
}

TEST(FuseTest, StopsAtBlocksAndDevices) {
  ExpectUnchanged(Fuse, R"(
    func @f(%x: f32[4], %c: bool[]) {
      %a on(ordinal = 0) = exp(%x)
      %b on(ordinal = 1) = abs(%a)
      %y = if(%c, symbols = []) {
        %n = neg(%b)
        yield %n
      } {
        yield %x
      }
      return %y
    })");
}

}  // namespace
}  // namespace heddle::passes
