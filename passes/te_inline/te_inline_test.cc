#include "passes/te_inline/te_inline.h"

#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::passes {
namespace {

using ir::ExpectRewrite;

TEST(InlineTensorExpressionsTest, AChainBecomesOneComputeWithItsScalars) {
  ExpectRewrite(InlineTensorExpressions, R"(
    func @f(%x: f32[3,n]) {
      %one = constant(value = f32[] {1})
      %f = fused(%x, %one) (%p: f32[3,n], %q: f32[]) {
        %t = transpose(%p, perm = [1, 0])
        %u = exp(%t)
        %y = add(%u, %q)
        yield %y
      }
      return %f
    })",
                R"(
    func @f(%x: f32[3,n]) {
      %f = compute(%x, te = te(x0: f32[3,n]) {
        add[i0: n, i1: 3] = exp(x0[i1, i0]) + f32(1)
        yield add
      })
      return %f
    })");
}

TEST(InlineTensorExpressionsTest, AMaskIsNeverStoredAtFullSize) {
  ExpectRewrite(InlineTensorExpressions, R"(
    func @f(%m: bool[n], %x: f32[12,n,n]) {
      %f = compute(%m, %x, te = te(x0: bool[n], x1: f32[12,n,n]) {
        mask[i: n, j: n] = select(x0[j], f32(0), f32(-9))
        y[h: 12, i: n, j: n] = x1[h, i, j] + mask[i, j]
        yield y
      })
      return %f
    })",
                R"(
    func @f(%m: bool[n], %x: f32[12,n,n]) {
      %f = compute(%m, %x, te = te(x0: bool[n], x1: f32[12,n,n]) {
        y[h: 12, i: n, j: n] = x1[h, i, j] + select(x0[j], f32(0), f32(-9))
        yield y
      })
      return %f
    })");
}

TEST(InlineTensorExpressionsTest, RepeatsCheapWorkButNotCostlyWork) {
  ExpectRewrite(InlineTensorExpressions, R"(
    func @f(%x: f32[8]) {
      %f = compute(%x, te = te(x0: f32[8]) {
        cheap[j: 8] = -x0[j]
        costly[j: 8] = exp(x0[j])
        y[i: 3, j: 8] = cheap[j] * costly[j]
        yield y
      })
      return %f
    })",
                R"(
    func @f(%x: f32[8]) {
      %f = compute(%x, te = te(x0: f32[8]) {
        costly[j: 8] = exp(x0[j])
        y[i: 3, j: 8] = -x0[j] * costly[j]
        yield y
      })
      return %f
    })");
}

TEST(InlineTensorExpressionsTest, KeepsReductionsAndWhatIsReadManyTimes) {
  ExpectRewrite(InlineTensorExpressions, R"(
    func @f(%x: f32[8]) {
      %f = compute(%x, te = te(x0: f32[8]) {
        view[j: 8] = x0[7 - j]
        cheap[j: 8] = -x0[j]
        s[i: 100] = sum over [j: 8] of view[j] * cheap[j]
        y[i: 100] = s[i]
        yield y
      })
      return %f
    })",
                R"(
    func @f(%x: f32[8]) {
      %f = compute(%x, te = te(x0: f32[8]) {
        cheap[j: 8] = -x0[j]
        s[i: 100] = sum over [j: 8] of x0[7 - j] * cheap[j]
        y[i: 100] = s[i]
        yield y
      })
      return %f
    })");
}

TEST(InlineTensorExpressionsTest, FailuresAndRequirementsNameTheirNodes) {
  ExpectRewrite(InlineTensorExpressions, R"(
    func @f(%x: i32[n], %d: i32[]) {
      %f = fused(%x, %d) (%p: i32[n], %q: i32[]) {
        %r = reshape(%p, shape = [2]) from "pair"
        %y = div(%r, %q) from "share"
        yield %y
      }
      return %f
    })",
                R"(
    func @f(%x: i32[n], %d: i32[]) {
      %f = compute(%x, %d, te = te(x0: i32[n], x1: i32[]) {
        require n == 2 else
            "node \"pair\": i32[n] cannot be reshaped to [2]: the numbers of elements differ"
        div[i0: 2] = if(x1[] == i32(0),
                        fail(i32, "node \"share\": an integer is divided by zero"), x0[i0] / x1[])
        yield div
      })
      return %f
    })");
}

}  // namespace
}  // namespace heddle::passes
