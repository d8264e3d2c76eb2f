// Holds compiled code to the bounds that math.h states, and long sums to their accuracy.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "absl/functional/function_ref.h"
#include "absl/strings/substitute.h"
#include "compiler/compiler.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "runtime/exec/context.h"

namespace heddle::cpu {
namespace {

// Random bit patterns reach every magnitude, and the rest is dense where the functions bend.
template <typename T>
Tensor Arguments(int seed = 0) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  std::vector<double> values;
  for (const double value : {T{0}, T{1}, Limits::denorm_min(), Limits::min(), Limits::max(),
                             Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {value, -value});
  }
  std::mt19937_64 random(seed);
  for (int i = 0; i < 40'000; ++i) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(random())));
    values.push_back(i * std::numbers::pi / 2);
    for (const double range : {1, 2, 10, 110, 750, 100'000}) {
      values.push_back((static_cast<double>(random()) * 0x1p-63 - 1) * range);
    }
  }
  if (seed != 0) std::ranges::shuffle(values, random);
  return Tensor::FromFloats(sizeof(T) == 4 ? DType::kF32 : DType::kF64, {std::ssize(values)},
                            values);
}

using Exact = long double;

struct Bound {
  double ulps = 4;
  double if_subnormal = 0;  // An absolute error that is allowed too.
  double magnitude = INFINITY;
};

template <typename T>
void ExpectWithin(const Tensor& x, const Tensor& y, absl::FunctionRef<Exact(int64_t)> reference,
                  const Bound& bound) {
  using Limits = std::numeric_limits<T>;
  Exact worst = 0;
  double worst_argument = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    const Exact exact = reference(i);
    const double actual = y.FloatAt(i);
    ASSERT_EQ(std::isnan(actual), std::isnan(exact)) << "at " << x.FloatAt(i);
    if (std::isnan(exact) || actual == static_cast<T>(exact)) continue;
    ASSERT_TRUE(std::isfinite(x.FloatAt(i)) && std::isfinite(exact)) << "at " << x.FloatAt(i);
    ASSERT_LE(std::fabs(actual), bound.magnitude) << "at " << x.FloatAt(i);
    const Exact error = std::fabs(actual - exact);
    if (std::fabs(exact) < Limits::min() && error <= bound.if_subnormal) continue;
    const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
    const Exact ulps = std::ldexp(error, Limits::digits - 1 - exponent);
    if (ulps <= worst) continue;
    worst = ulps;
    worst_argument = x.FloatAt(i);
  }
  EXPECT_LE(worst, bound.ulps) << "at " << worst_argument;
}

// The parameter is the CPU.
class MathTest : public testing::TestWithParam<const char*> {
 protected:
  static Tensor Apply(const std::string& function, const std::vector<Tensor>& inputs) {
    static const PluginSet kPlugins = PluginSet::Load().value();
    Compiled compiled = Compile(ir::ParseModule(function), kPlugins,
                                {.targets = {ir::Target{"llvm", {{"cpu", GetParam()}}}}})
                            .value();
    runtime::Context context(runtime::Executable::Load(std::move(compiled.program)).value(), 1);
    return context.Run(inputs).value()[0];
  }

  template <typename T>
  static void ExpectUnary(std::string_view op, Exact (*reference)(Exact), const Bound& bound) {
    static const Tensor kX = Arguments<T>();
    SCOPED_TRACE(absl::Substitute("$0 in $1", op, Name(kX.dtype())));
    const Tensor y = Apply(
        absl::Substitute("func @f(%x: $1[n]) { %y = $0(%x) return %y }", op, Name(kX.dtype())),
        {kX});
    ExpectWithin<T>(kX, y, [&](int64_t i) { return reference(kX.FloatAt(i)); }, bound);
  }

  static void ExpectUnary(std::string_view op, Exact (*reference)(Exact), const Bound& bound = {}) {
    ExpectUnary<float>(op, reference, bound);
    ExpectUnary<double>(op, reference, bound);
  }

  template <typename T>
  static void ExpectBinary(std::string_view op, Exact (*reference)(Exact, Exact), double ulps) {
    const Tensor a = Arguments<T>(1);
    const Tensor b = Arguments<T>(2);
    const Tensor y = Apply(absl::Substitute("func @f(%a: $1[n], %b: $1[n]) { "
                                            "%y = $0(%a, %b) return %y }",
                                            op, Name(a.dtype())),
                           {a, b});
    ExpectWithin<T>(a, y, [&](int64_t i) { return reference(a.FloatAt(i), b.FloatAt(i)); }, {ulps});
  }
};

TEST_P(MathTest, Exponentials) {
  ExpectUnary("exp", std::exp, {.ulps = 2});
  ExpectUnary("expm1", std::expm1);
}

TEST_P(MathTest, Logarithms) {
  ExpectUnary("log", std::log, {.ulps = 2});
  ExpectUnary("log1p", std::log1p);
}

TEST_P(MathTest, Activations) {
  ExpectUnary<float>("erf", std::erf, {.ulps = 8, .magnitude = 1});
  ExpectUnary<float>("tanh", std::tanh, {.ulps = 8, .magnitude = 1});
  ExpectUnary<double>("tanh", std::tanh, {.magnitude = 1});
  const auto sigmoid = [](Exact x) { return 1 / (1 + std::exp(-x)); };
  ExpectUnary<float>("sigmoid", sigmoid, {.if_subnormal = 3e-39});
  ExpectUnary<double>("sigmoid", sigmoid, {.if_subnormal = 6e-309});
}

TEST_P(MathTest, Circular) {
  ExpectUnary("sin", std::sin, {.magnitude = 1});
  ExpectUnary("cos", std::cos, {.magnitude = 1});
  ExpectUnary("tan", std::tan);
  ExpectUnary("asin", std::asin);
  ExpectUnary("acos", std::acos);
  ExpectUnary("atan", std::atan);
}

TEST_P(MathTest, Hyperbolic) {
  ExpectUnary("sinh", std::sinh);
  ExpectUnary("cosh", std::cosh);
  ExpectUnary("asinh", std::asinh);
  ExpectUnary("acosh", std::acosh);
  ExpectUnary("atanh", std::atanh);
}

TEST_P(MathTest, Remainder) {
  ExpectBinary<float>("rem", std::fmod, 0);
  ExpectBinary<double>("rem", std::fmod, 0);
}

TEST_P(MathTest, Power) { ExpectBinary<float>("pow", std::pow, 1); }

// Each row attends to two keys, with the scores x and 0, and the values 1 and 0.
TEST_P(MathTest, TheWeightsOfAttention) {
  const Tensor all = Arguments<float>();
  std::vector<double> arguments;
  for (int64_t i = 0; i < all.size(); ++i) {
    if (const double x = all.FloatAt(i); x <= 0 && std::isfinite(x)) arguments.push_back(x);
  }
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
                         {x});
  ExpectWithin<float>(x, y, [&](int64_t i) { return 1 / (1 + std::exp(-x.FloatAt(i))); },
                      {.ulps = 8, .if_subnormal = 1.2e-38});
}

// Added one by one, these terms come to 1999.66.
TEST_P(MathTest, ALongSumDownColumnsKeepsItsLowBits) {
  const Tensor x = Tensor::FromFloats(DType::kF32, {20'000, 16}, std::vector(320'000, 0.1));
  const Tensor sums = Apply(
      R"(func @f(%x: f32[n,16]) { %y = reduce(%x, combiner = "add", axes = [0]) return %y })", {x});
  EXPECT_NEAR(sums.FloatAt(0), 2000, 0.02);
}

INSTANTIATE_TEST_SUITE_P(Native, MathTest, testing::Values("native"));
#ifdef __x86_64__
INSTANTIATE_TEST_SUITE_P(WithoutFma, MathTest, testing::Values("x86-64"));
#endif

}  // namespace
}  // namespace heddle::cpu
