#include "ir/text/expr_printer.h"

#include <limits>
#include <string>

#include "gtest/gtest.h"
#include "ir/expr.h"
#include "ir/te.h"

namespace heddle::ir {
namespace {

TEST(ExprPrinterTest, ParenthesisesOnlyWhereItMust) {
  const Expr a = Symbol("a");
  const Expr b = Symbol("b");
  const Expr c = Symbol("c");
  EXPECT_EQ(ToString(a - b - c), "a - b - c");
  EXPECT_EQ(ToString(a - (b - c)), "a - (b - c)");
  EXPECT_EQ(ToString(a + b * c), "a + b * c");
  EXPECT_EQ(ToString(a * FloorDiv(b + 1, c)), "a * ((b + 1) // c)");
  EXPECT_EQ(ToString(-Min(a, FloorMod(b, c))), "-min(a, b % c)");
  EXPECT_EQ(ToString(And(Or(Lt(a, b), Eq(a, c)), Ne(b, c))), "(a < b || a == c) && !(b == c)");
  EXPECT_EQ(ToString(Eq(Lt(a, b), Lt(b, c))), "(a < b) == (b < c)");
  EXPECT_EQ(ToString(And(a, b)), "and(a, b)");
}

TEST(ExprPrinterTest, LiteralsShowTheirTypes) {
  EXPECT_EQ(ToString(Expr(-3)), "-3");
  EXPECT_EQ(ToString(Bool(true)), "true");
  EXPECT_EQ(ToString(Highest(DType::kU64)), "u64(18446744073709551615)");
  EXPECT_EQ(ToString(Float(DType::kF32, 0.1)), "f32(0.1)");
  EXPECT_EQ(ToString(Float(DType::kF64, 0.1F)), "f64(0.10000000149011612)");
  EXPECT_EQ(ToString(Float(DType::kF32, -0.0)), "f32(-0)");
  EXPECT_EQ(ToString(Lowest(DType::kF16)), "f16(-inf)");
  EXPECT_EQ(ToString(Float(DType::kF32, std::numeric_limits<double>::quiet_NaN())), "f32(nan)");
}

TEST(ExprPrinterTest, DistinctLeavesPrintDistinctly) {
  EXPECT_EQ(ToString(Shape{Symbol("batch size"), Symbol("true"), Symbol("7"), SignedSymbol("s")}),
            R"(["batch size","true","7",signed(s)])");
  const Expr first = Var("i");
  const Expr second = Var("i");
  EXPECT_EQ(ToString(first - second - Symbol("i") - first), "i_1 - i_2 - i - i_1");
}

TEST(ExprPrinterTest, SharedPartsAreBoundOnce) {
  Expr e = Symbol("x");
  for (int i = 0; i < 4; ++i) e = Make(ExprKind::kShl, {e, e});
  EXPECT_EQ(ToString(e),
            "let $0 = shl(shl(shl(x, x), shl(x, x)), shl(shl(x, x), shl(x, x))) in shl($0, $0)");
  for (int i = 0; i < 200; ++i) e = Make(ExprKind::kShl, {e, e});
  EXPECT_LT(ToString(e).size(), 10000);
}

// Two computes of one name, of which the second reduces with `kind`.
te::Program RowReduction(ExprKind kind) {
  const Expr n = Symbol("n");
  const te::Tensor x = te::Placeholder("x", DType::kF32, {n, 4});
  const te::Tensor exp = te::Compute("y", {n, 4}, [&](te::Indices i) { return Exp(x(i)); });
  const te::Tensor row = te::Compute("y", {n}, [&](te::Indices i) {
    const Axis k = MakeAxis("k", 4);
    return te::Reduce(kind, exp({i[0], k.var}), {k});
  });
  return {{x}, {row}, {{Lt(0, n), "no rows"}}};
}

TEST(ExprPrinterTest, ProgramsPrintAlikeOnlyIfTheyComputeAlike) {
  EXPECT_EQ(ToString(RowReduction(ExprKind::kAdd)), R"(te(x: f32[n,4]) {
  require 0 < n else "no rows"
  y[i0: n, i1: 4] = exp(x[i0, i1])
  y_1[i0: n] = sum over [k: 4] of y[i0, k]
  yield y_1
})");
  EXPECT_EQ(ToString(RowReduction(ExprKind::kMax)), ToString(RowReduction(ExprKind::kMax)));
  EXPECT_NE(ToString(RowReduction(ExprKind::kMax)), ToString(RowReduction(ExprKind::kMin)));
}

}  // namespace
}  // namespace heddle::ir
