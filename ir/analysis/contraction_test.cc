#include "ir/analysis/contraction.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::te {
namespace {

Program ProgramOf(std::string_view body) {
  return ir::ParseTe("x: f32[2,3,5], w: f32[2,5,4], q: i8[5]",
                     absl::StrCat("y[b: 2, i: 3, j: 4] = ", body, " yield y"));
}

// The extents of the batch, rows, columns and summed axes.
std::string Roles(const std::optional<Contraction>& c) {
  if (!c) return "none";
  std::string text;
  for (const auto& axes : {c->batch, c->rows, c->columns, c->summed})
    text += ToString(ir::Extents(axes));
  return text + (c->IsDense() ? "" : " ragged");
}

std::string Roles(std::string_view body) {
  return Roles(Contraction::Of(ProgramOf(body).outputs[0]));
}

TEST(ContractionTest, AnAxisGetsItsRoleFromTheOperandsThatUseIt) {
  EXPECT_EQ(Roles("sum over [k: 5] of x[b, i, k] * w[b, k, j]"), "[2][3][4][5]");
  EXPECT_EQ(Roles("sum over [k: 5] of exp(x[b, i, k]) * w[0, k, j]"), "[][2,3][4][5]");
  EXPECT_EQ(Roles("sum over [k: i + 1] of x[b, i, k] * w[b, k, j]"), "[2][3][4][i + 1] ragged");
  EXPECT_EQ(Roles("max over [k: 5] of x[b, i, k] * w[b, k, j]"), "none");
  EXPECT_EQ(Roles("sum over [k: 5] of x[b, i, k] + w[b, k, j]"), "none");
}

TEST(ContractionTest, TheWeightsComeLast) {
  const Program program = ProgramOf("sum over [k: 5] of x[b, i, k] * w[b, k, j]");
  const Contraction c = Contraction::Of(program.outputs[0]).value();
  EXPECT_EQ(Roles(c.WithWeightsLast({program.inputs[0]})), "[2][4][3][5]");
  EXPECT_EQ(Roles(c.WithWeightsLast({program.inputs[1]})), "[2][3][4][5]");
  EXPECT_EQ(Roles(c.WithWeightsLast({})), "none");
}

TEST(ContractionTest, AnOperandIsTakenOutOfItsPaddingAndItsCast) {
  const Program program = ProgramOf("sum over [k: 6] of if(k < 5, f32(q[k]), f32(0)) * x[b, i, 0]");
  const Operand operand = Operand::Of(Contraction::Of(program.outputs[0]).value().a);
  EXPECT_EQ(ToString(operand.inside), "k < 5");
  EXPECT_EQ(ToString(operand.Narrowed(DType::kI8)), "if(k < 5, q[k], i8(0))");
  EXPECT_FALSE(operand.Narrowed(DType::kBF16));
}

}  // namespace
}  // namespace heddle::te
