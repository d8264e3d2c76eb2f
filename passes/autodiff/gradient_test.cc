// Tests of differentiating tensor expressions. tests/gradients checks whole families of ops against
// finite differences.

#include "passes/autodiff/gradient.h"

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/analysis/evaluate.h"
#include "ir/test_util.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/autodiff/jacobian.h"

namespace heddle::autodiff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<double>;

te::Program ParseTe(std::string_view inputs, const std::string& computes) {
  return ir::ParseTe(inputs, computes + " yield y");
}

Numbers Evaluate(const te::Tensor& result, const te::Program& program,
                 const std::vector<Numbers>& elements) {
  std::vector<Tensor> inputs;
  for (const te::Tensor& input : program.inputs) {
    std::vector<int64_t> shape;
    for (const ir::Expr& dim : input.shape()) shape.push_back(*dim.AsInt());
    inputs.push_back(Tensor::FromFloats(input.dtype(), shape, elements[inputs.size()]));
  }
  const Tensor output =
      te::Evaluate({program.inputs, te::DistinctComputes({result})}, inputs).value()[0];
  Numbers numbers;
  for (int64_t i = 0; i < output.size(); ++i) numbers.push_back(output.FloatAt(i));
  return numbers;
}

// The whole Jacobian of the program's output by its first input.
Numbers JacobianAt(const te::Program& program, const std::vector<Numbers>& elements) {
  return Evaluate(Gradient(program.outputs[0], program.inputs).value()[0], program, elements);
}

TEST(JacobianTest, HasTheOutputsShapeAndThenTheInputs) {
  const te::Program p = ParseTe("x: f64[3]", "y[i: 2] = x[i] * x[i + 1]");
  const te::Tensor jacobian = Jacobian(p.outputs[0], p.inputs[0]).value();
  EXPECT_EQ(jacobian.shape(), (ir::Shape{2, 3}));
  EXPECT_EQ(jacobian.label().tag, kJacobianTag);
  EXPECT_NE(jacobian.axes()[0].var, p.outputs[0].axes()[0].var);
  EXPECT_THAT(Evaluate(jacobian, p, {{2, 3, 5}}), ElementsAre(3, 2, 0, 0, 5, 3));
}

TEST(JacobianTest, NeedsATensorThatIsReadDirectly) {
  const te::Program p = ParseTe("x: f64[2]", "e[i: 2] = exp(x[i])  y[i: 2] = -e[i]");
  EXPECT_EQ(Jacobian(p.outputs[0], p.inputs[0]).status().message(), "y does not read x");
}

TEST(JacobianTest, DropsComponentsThatTheDerivativeDoesNotNeed) {
  const te::Program p = ParseTe("x: f64[3]", R"(
    z[i: 3] = reduce over [k: i + 1] with (a = f64(0), b = f64(1)), (c, d) -> (a + c, b * d)
      of x[k], x[k]
    y[i: 3] = z.0[i] + z.1[i])");
  const std::vector<te::Tensor> z = te::Reads(p.outputs[0].body());
  const auto width = [&](const te::Tensor& y) {
    return te::Reduction::Of(Jacobian(y, p.inputs[0]).value().body()).sources.size();
  };
  EXPECT_EQ(width(z[0]), 1);
  EXPECT_EQ(width(z[1]), 2);
  EXPECT_THAT(JacobianAt(p, {{2, 3, 5}}), ElementsAre(2, 0, 0, 4, 3, 0, 16, 11, 7));
}

TEST(GradientTest, TiesGoToTheFirstOperand) {
  for (const char* body :
       {"y[i: 1] = max(x[0], x[1])", "y[i: 1] = min(x[0], x[1])",
        "y[i: 1] = max over [k: 2] of x[k]", "y[i: 1] = min over [k: 1] initial x[0] of x[1]"}) {
    EXPECT_THAT(JacobianAt(ParseTe("x: f64[2]", body), {{4, 4}}), ElementsAre(1, 0)) << body;
  }
}

TEST(GradientTest, AbsHasSlopeOneAtZero) {
  EXPECT_THAT(JacobianAt(ParseTe("x: f64[1]", "y[i: 1] = abs(x[i])"), {{0}}), ElementsAre(1));
}

TEST(GradientTest, AConstantPowerIsFiniteAtZeroAndBelow) {
  const te::Program p = ParseTe("x: f64[1], e: f64[3]", "y[i: 3] = pow(x[0], e[i])");
  EXPECT_THAT(JacobianAt(p, {{0}, {0, 1, 3}}), ElementsAre(0, 1, 0));
  EXPECT_THAT(JacobianAt(p, {{-2}, {0, 1, 3}}), ElementsAre(0, 1, 12));
}

TEST(GradientTest, ABranchThatIsNotTakenGivesNoNan) {
  const te::Program p = ParseTe("x: f64[1]", "y[i: 1] = select(x[i] < f64(0), -x[i], sqrt(x[i]))");
  EXPECT_THAT(JacobianAt(p, {{-4}}), ElementsAre(-1));
}

TEST(GradientTest, RoundingGivesZeroWhateverTheHead) {
  const te::Program p = ParseTe("x: f64[2], h: f64[2]", "y[i: 2] = floor(x[i])");
  const te::Tensor gradient = Gradient(p.outputs[0], p.inputs, p.inputs[1]).value()[0];
  EXPECT_THAT(Evaluate(gradient, p, {{0.5, 1.5}, {NAN, 1}}), ElementsAre(0, 0));
}

TEST(GradientTest, PassesThroughFloatCasts) {
  const te::Program p = ParseTe("x: f16[1]", "y[i: 1] = f64(f32(x[i]) * f32(3))");
  const te::Tensor gradient = Gradient(p.outputs[0], p.inputs).value()[0];
  EXPECT_EQ(gradient.dtype(), DType::kF16);
  EXPECT_THAT(Evaluate(gradient, p, {{1}}), ElementsAre(3));
}

TEST(GradientTest, AnOperationWithNoRuleIsNamed) {
  const te::Program p = ParseTe("x: f32[1]", "y[i: 1] = bitcast(f32, bitcast(i32, x[i]) + i32(1))");
  EXPECT_EQ(Gradient(p.outputs[0], p.inputs).status().message(), "bitcast has no derivative");
}

TEST(GradientTest, AHeadMayHaveAPrefix) {
  const te::Program p = ParseTe("x: f64[3], h: f64[2,2]", "y[i: 2] = x[i] * x[i + 1]");
  const te::Tensor product = VectorJacobianProduct(p.outputs[0], p.inputs[0], p.inputs[1]).value();
  EXPECT_EQ(product.shape(), (ir::Shape{2, 3}));
  EXPECT_THAT(Evaluate(product, p, {{2, 3, 5}, {1, 10, -1, 2}}), ElementsAre(3, 52, 30, -3, 8, 6));
}

TEST(GradientTest, AHeadMustEndInTheOutputsShape) {
  const te::Program p = ParseTe("x: f64[3], h: f64[2,3]", "y[i: 2] = x[i]");
  EXPECT_THAT(Gradient(p.outputs[0], p.inputs, p.inputs[1]).status().message(),
              HasSubstr("must be f64 and end in the shape [2], but is f64[2,3]"));
}

TEST(GradientTest, AnInputMayBeAnIntermediateOrUnrelated) {
  const te::Program p = ParseTe("x: f64[1], other: f64[2]", R"(
    a[i: 1] = x[i] * f64(3)
    b[i: 1] = a[i] * a[i]
    y[i: 1] = a[i] + b[i])");
  const te::Tensor a = te::Reads(p.outputs[0].body())[0];
  const auto gradients = Gradient(p.outputs[0], std::vector{p.inputs[0], a, p.inputs[1]}).value();
  EXPECT_THAT(Evaluate(gradients[0], p, {{2}, {1, 1}}), ElementsAre(39));
  EXPECT_THAT(Evaluate(gradients[1], p, {{2}, {1, 1}}), ElementsAre(13));
  EXPECT_THAT(Evaluate(gradients[2], p, {{2}, {1, 1}}), ElementsAre(0, 0));
  EXPECT_EQ(te::Reads(gradients[0].body()), std::vector{gradients[1]});
}

TEST(GradientTest, AMatmulsGradientIsAMatmul) {
  const te::Program p = ParseTe("a: f32[m,k], b: f32[k,n], h: f32[m,n]",
                                "y[i: m, j: n] = sum over [l: k] of a[i, l] * b[l, j]");
  const te::Tensor gradient = Gradient(p.outputs[0], p.inputs, p.inputs[2]).value()[0];
  const te::Reduction sum = te::Reduction::Of(gradient.body());
  const std::vector<ir::Expr> at = ir::Vars(gradient.axes());
  ASSERT_EQ(ir::Extents(sum.axes), ir::Shape{ir::Symbol("n")});
  EXPECT_EQ(sum.condition, ir::Bool(true));
  EXPECT_EQ(sum.sources[0],
            p.inputs[2]({at[0], sum.axes[0].var}) * p.inputs[1]({at[1], sum.axes[0].var}));
}

TEST(GradientTest, AStridedWindowLeavesTwoGuardedTerms) {
  const te::Program p = ParseTe("x: f64[9], w: f64[3], h: f64[4]",
                                "y[i: 4] = sum over [k: 3] of w[k] * x[2 * i + k]");
  const te::Tensor gradient = Gradient(p.outputs[0], p.inputs, p.inputs[2]).value()[0];
  const std::vector<te::Tensor> computes = te::Computes({&gradient, 1});
  ASSERT_EQ(computes.size(), 2);
  const te::Reduction sum = te::Reduction::Of(computes[0].body());
  EXPECT_EQ(ir::Extents(sum.axes), ir::Shape{2});
  EXPECT_EQ(sum.condition, ir::Bool(true));
  EXPECT_THAT(Evaluate(gradient, p, {Numbers(9), {1, 2, 3}, {1, 10, 100, 1000}}),
              ElementsAre(1, 2, 13, 20, 130, 200, 1300, 2000, 3000));
}

}  // namespace
}  // namespace heddle::autodiff
