// Holds compiled code to the bounds that math.h states, and long sums to their accuracy.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "absl/strings/substitute.h"
#include "compiler/compiler.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "runtime/exec/context.h"

namespace heddle::cpu {
namespace {

using Limits = std::numeric_limits<float>;

// Random bit patterns reach every magnitude, and the rest is dense where the functions bend.
std::vector<double> Arguments() {
  std::vector<double> values;
  for (const double value : {0.0F, 1.0F, Limits::denorm_min(), Limits::min(), Limits::max(),
                             Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {value, -value});
  }
  std::mt19937 random;
  for (int i = 0; i < 200'000; ++i) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
    for (const double range : {2, 10, 110}) {
      values.push_back((static_cast<double>(random()) * 0x1p-31 - 1) * range);
    }
  }
  return values;
}

// The distance between f32 values around `exact`.
double Ulp(double exact) {
  return std::ldexp(1.0,
                    std::max(std::ilogb(exact), Limits::min_exponent - 1) - Limits::digits + 1);
}

struct Bound {
  double ulps = 0;
  double if_subnormal = 0;  // An absolute error that is allowed too.
  double magnitude = Limits::infinity();
};

// The parameter is the CPU.
class MathTest : public testing::TestWithParam<const char*> {
 protected:
  static Tensor Apply(const std::string& function, const Tensor& x) {
    static const PluginSet kPlugins = PluginSet::Load().value();
    Compiled compiled = Compile(ir::ParseModule(function), kPlugins,
                                {.targets = {ir::Target{"llvm", {{"cpu", GetParam()}}}}})
                            .value();
    runtime::Context context(runtime::Executable::Load(std::move(compiled.program)).value(), 1);
    return context.Run({&x, 1}).value()[0];
  }

  static void ExpectWithin(std::string_view op, double (*reference)(double), const Bound& bound) {
    static const std::vector<double> kArguments = Arguments();
    const Tensor x = Tensor::FromFloats(DType::kF32, {std::ssize(kArguments)}, kArguments);
    ExpectWithin(x, Apply(absl::Substitute("func @f(%x: f32[n]) { %y = $0(%x) return %y }", op), x),
                 reference, bound);
  }

  static void ExpectWithin(const Tensor& x, const Tensor& y, double (*reference)(double),
                           const Bound& bound) {
    double worst = 0;
    double worst_argument = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      const double exact = reference(x.FloatAt(i));
      const double actual = y.FloatAt(i);
      ASSERT_EQ(std::isnan(actual), std::isnan(exact)) << "at " << x.FloatAt(i);
      if (std::isnan(exact) || actual == static_cast<float>(exact)) continue;
      ASSERT_TRUE(std::isfinite(x.FloatAt(i)) && std::isfinite(exact)) << "at " << x.FloatAt(i);
      ASSERT_LE(std::fabs(actual), bound.magnitude) << "at " << x.FloatAt(i);
      const double error = std::fabs(actual - exact);
      if (std::fabs(exact) < Limits::min() && error <= bound.if_subnormal) continue;
      if (error / Ulp(exact) <= worst) continue;
      worst = error / Ulp(exact);
      worst_argument = x.FloatAt(i);
    }
    EXPECT_LE(worst, bound.ulps) << "at " << worst_argument;
  }
};

TEST_P(MathTest, Exp) { ExpectWithin("exp", std::exp, {.ulps = 2}); }
TEST_P(MathTest, Log) { ExpectWithin("log", std::log, {.ulps = 2}); }
TEST_P(MathTest, Tanh) { ExpectWithin("tanh", std::tanh, {.ulps = 8, .magnitude = 1}); }
TEST_P(MathTest, Erf) { ExpectWithin("erf", std::erf, {.ulps = 8, .magnitude = 1}); }
TEST_P(MathTest, Sigmoid) {
  ExpectWithin("sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); },
               {.ulps = 4, .if_subnormal = 3e-39});
}

// Each row attends to two keys, with the scores x and 0, and the values 1 and 0.
TEST_P(MathTest, TheWeightsOfAttention) {
  std::vector<double> arguments = Arguments();
  std::erase_if(arguments, [](double x) { return !(x <= 0) || std::isinf(x); });
  const Tensor x = Tensor::FromFloats(DType::kF32, {std::ssize(arguments), 1}, arguments);
  const Tensor y = Apply(R"(func @f(%x: f32[n,1]) {
    %k = compute(te = te() { k[i: 1, j: 300] = f32(j == 0) yield k })
    %products = matmul(%x, %k)
    %scores = compute(%products, te = te(p: f32[n,300]) {
      s[i: n, j: 300] = select(j < 2, p[i, j], f32(-inf))
      yield s
    })
    %weights = softmax(%scores, axis = 1, log = 0)
    %v = compute(te = te() { v[j: 300, c: 16] = f32(j == 0) yield v })
    %all = matmul(%weights, %v)
    %y = slice(%all, starts = [0, 0], steps = [1, 1], shape = [n, 1])
    return %y
  })",
                         x);
  ExpectWithin(x, y, [](double x) { return 1 / (1 + std::exp(-x)); },
               {.ulps = 8, .if_subnormal = 1.2e-38});
}

// Added one by one, these terms come to 1999.66.
TEST_P(MathTest, ALongSumDownColumnsKeepsItsLowBits) {
  const Tensor x = Tensor::FromFloats(DType::kF32, {20'000, 16}, std::vector(320'000, 0.1));
  const Tensor sums = Apply(
      R"(func @f(%x: f32[n,16]) { %y = reduce(%x, combiner = "add", axes = [0]) return %y })", x);
  EXPECT_NEAR(sums.FloatAt(0), 2000, 0.02);
}

INSTANTIATE_TEST_SUITE_P(Native, MathTest, testing::Values("native"));
#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(WithoutFma, MathTest, testing::Values("x86-64"));
#endif

}  // namespace
}  // namespace heddle::cpu
