#include "passes/precision/precision.h"

#include <string_view>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::passes {
namespace {

class PrecisionTest : public testing::Test {
 protected:
  void ExpectRewrite(DType precision, std::string_view before, std::string_view after) {
    context_ = {.options = {{"precision", {std::string(Name(precision))}}}};
    ir::ExpectRewrite([&](ir::Module& module) { return RoundContractions(module, context_); },
                      before, after);
  }
  void ExpectUnchanged(DType precision, std::string_view text) {
    ExpectRewrite(precision, text, text);
  }

  PassContext context_;
};

constexpr std::string_view kLargeWeight = R"(
    func @f(%x: f32[n,2]) {
      %w = constant(value = f32[2,1] {1.001, 65536})
      %y = matmul(%x, %w) from "dense"
      return %y
    })";

TEST_F(PrecisionTest, F32ChangesNothing) { ExpectUnchanged(DType::kF32, kLargeWeight); }

TEST_F(PrecisionTest, WeightsAreStoredRounded) {
  ExpectRewrite(DType::kBF16, kLargeWeight, R"(
    func @f(%x: f32[n,2]) {
      %h = cast(%x, to = bf16) from "dense"
      %a = cast(%h, to = f32) from "dense"
      %w = constant(value = bf16[2,1] {1, 65536}) from "dense"
      %b = cast(%w, to = f32) from "dense"
      %y = matmul(%a, %b) from "dense"
      return %y
    })");
  EXPECT_THAT(context_.warnings, testing::IsEmpty());
}

TEST_F(PrecisionTest, WeightThatWouldOverflowKeepsItsContractionWide) {
  ExpectUnchanged(DType::kF16, kLargeWeight);
  EXPECT_THAT(
      context_.warnings,
      testing::ElementsAre(R"(node "dense" stays in f32, because a weight is too large for f16)"));
}

TEST_F(PrecisionTest, RoundsOnceAheadOfViewsAndLeavesOtherUsersWide) {
  ExpectRewrite(DType::kF16, R"(
    func @f(%x: f32[n,4]) {
      %t = transpose(%x, perm = [1, 0])
      %s = matmul(%x, %t)
      %p = softmax(%s, axis = 1, log = 0)
      %e = exp(%x)
      return %p, %e
    })",
                R"(
    func @f(%x: f32[n,4]) {
      %h = cast(%x, to = f16)
      %a = cast(%h, to = f32)
      %t = transpose(%h, perm = [1, 0])
      %b = cast(%t, to = f32)
      %s = matmul(%a, %b)
      %p = softmax(%s, axis = 1, log = 0)
      %e = exp(%x)
      return %p, %e
    })");
}

TEST_F(PrecisionTest, TableIsLookedUpInF32) {
  ExpectRewrite(DType::kBF16, R"(
    func @f(%i: i64[n]) {
      %table = constant(value = f32[2,2] {1.001, 2, 3, 4})
      %x = gather(%table, %i, axis = 0)
      %y = matmul(%x, %table)
      return %y
    })",
                R"(
    func @f(%i: i64[n]) {
      %table = constant(value = f32[2,2] {1.001, 2, 3, 4})
      %x = gather(%table, %i, axis = 0)
      %h = cast(%x, to = bf16)
      %a = cast(%h, to = f32)
      %w = constant(value = bf16[2,2] {1, 2, 3, 4})
      %b = cast(%w, to = f32)
      %y = matmul(%a, %b)
      return %y
    })");
}

TEST_F(PrecisionTest, MatrixProductInATensorExpressionIsRounded) {
  ExpectRewrite(DType::kBF16, R"(
    func @f(%x: f32[k,3], %head: f32[k,2]) {
      %y = compute(%x, %head, te = te(a: f32[k,3], b: f32[k,2]) {
        y[i: 3, j: 2] = sum over [p: k] of a[p, i] * b[p, j]
        yield y
      })
      return %y
    })",
                R"(
    func @f(%x: f32[k,3], %head: f32[k,2]) {
      %0 = cast(%x, to = bf16)
      %1 = cast(%0, to = f32)
      %2 = cast(%head, to = bf16)
      %3 = cast(%2, to = f32)
      %y = compute(%1, %3, te = te(a: f32[k,3], b: f32[k,2]) {
        y[i: 3, j: 2] = sum over [p: k] of a[p, i] * b[p, j]
        yield y
      })
      return %y
    })");
}

TEST_F(PrecisionTest, WhatHasNoMatrixProductStays) {
  ExpectUnchanged(DType::kBF16, R"(
    func @f(%x: f32[1,4,9], %w: f32[4,1,3], %positions: f32[n,1], %frequencies: f32[1,8]) {
      %depthwise = conv(%x, %w, groups = 4, strides = [1], dilations = [1], before = [0],
                        after = [0])
      %angles = matmul(%positions, %frequencies)
      %squares = compute(%x, te = te(x: f32[1,4,9]) {
        y[i: 4] = sum over [k: 9] of x[0, i, k] * x[0, i, k]
        yield y
      })
      return %depthwise, %angles, %squares
    })");
}

TEST_F(PrecisionTest, OtherTypesQuantizedWeightsAndCachesStay) {
  ExpectUnchanged(DType::kBF16, R"(
    func @f(%x: f32[n,2], %d: f64[2,2], %scale: f32[], %past: f32[t,2]) {
      %double = matmul(%d, %d)
      %q = constant(value = i4[2,2] {1, -2, 3, 4})
      %wide = cast(%q, to = f32)
      %w = mul(%wide, %scale)
      %y = matmul(%x, %w)
      %cache = append(%past, %x)
      %keys = transpose(%cache, perm = [1, 0])
      %scores = matmul(%x, %keys)
      return %double, %y, %scores
    })");
}

}  // namespace
}  // namespace heddle::passes
