#include "ir/analysis/evaluate.h"

#include <numeric>

#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::te {
namespace {

using Values = std::vector<double>;

// Evaluates `body` over x = [[1, 2, 3], [4, 5, 6]].
absl::StatusOr<Values> Of(std::string_view body) {
  const auto x = heddle::Tensor::FromFloats(DType::kF32, {2, 3}, Values{1, 2, 3, 4, 5, 6});
  const auto outputs = Evaluate(ir::ParseTe("x: f32[2,3]", body), {&x, 1});
  if (!outputs.ok()) return outputs.status();
  Values values;
  for (int64_t i = 0; i < outputs->front().size(); ++i) {
    values.push_back(outputs->front().FloatAt(i));
  }
  return values;
}

TEST(EvaluateTest, ComputesInRowMajorOrder) {
  EXPECT_EQ(Of("t[j: 3, i: 2] = x[i, j]  y[j: 3, i: 2] = t[j, i] * f32(j)  yield y").value(),
            (Values{0, 0, 2, 5, 6, 12}));
  EXPECT_EQ(Of("y[i: 2, j: 0] = x[i, j] yield y").value(), Values{});
}

TEST(EvaluateTest, RearrangesByAnyStrides) {
  EXPECT_EQ(Of("y[j: 3, i: 2] = x[1 - i, j] yield y").value(), (Values{4, 1, 5, 2, 6, 3}));
  EXPECT_EQ(Of("y[k: 2, j: 2, copy: 2] = x[1, 2 - j - k] yield y").value(),
            (Values{6, 6, 5, 5, 5, 5, 4, 4}));
  const Values tall = Of("y[i: 2, j: 3, copy: 5000] = x[i, j] yield y").value();
  for (size_t i = 0; i < tall.size(); ++i) ASSERT_EQ(tall[i], i / 5000 + 1);
}

TEST(EvaluateTest, RoundsEveryOperation) {
  EXPECT_EQ(Of("y[j: 3] = f16(2048) + f16(x[0, j]) - f16(2048) yield y").value(),
            (Values{0, 2, 4}));
}

TEST(EvaluateTest, RangesMayDependOnOuterAndEarlierAxes) {
  EXPECT_EQ(Of("y[j: 4] = sum over [k: j] of x[1, k] yield y").value(), (Values{0, 4, 9, 15}));
  EXPECT_EQ(Of("y[] = product over [i: 2, j: 3 - i from i] of x[i, j] yield y").value(),
            Values{180});
}

TEST(EvaluateTest, AnInitialValueCountsOnceAndAConditionSkips) {
  EXPECT_EQ(
      Of("y[i: 2] = sum over [j: 3] where j != i initial f32(100) of x[i, j] yield y").value(),
      (Values{105, 110}));
  EXPECT_EQ(Of("y[] = max over [j: 3] where x[0, j] < f32(0) of i8(j) yield y").value(),
            Values{-128});
}

TEST(EvaluateTest, PartsOfAStateAreUpdatedTogether) {
  // Elementary symmetric polynomials: 4*5 + 4*6 + 5*6.
  EXPECT_EQ(Of(R"(
    e[] = reduce over [j: 3] with (a = f32(0), b = f32(0)), (p, q) -> (a + p, b + q + a * p)
        of x[1, j], f32(0)
    yield e.1)")
                .value(),
            Values{74});
}

TEST(EvaluateTest, OnlyIfGuardsARead) {
  EXPECT_EQ(Of("y[j: 4] = if(j < 3, x[0, j], f32(9)) yield y").value(), (Values{1, 2, 3, 9}));
  EXPECT_EQ(Of("y[j: 4] = select(j < 3, x[0, j], f32(9)) yield y").status().message(),
            "a tensor expression reads out of bounds");
}

TEST(EvaluateTest, FailsOnlyWhereAFailureIsReached) {
  EXPECT_EQ(Of(R"(y[j: 3] = if(x[0, j] < f32(4), j, fail(i64, "no")) yield y)").value(),
            (Values{0, 1, 2}));
  EXPECT_EQ(Of(R"(y[j: 3] = if(x[0, j] < f32(3), j, fail(i64, "no")) yield y)").status().message(),
            "no");
}

TEST(EvaluateTest, TakesSymbolsAndSpansBatches) {
  std::vector<int64_t> x(1000);
  std::iota(x.begin(), x.end(), 0);
  std::vector<int64_t> y(x.size());
  const void* input = x.data();
  void* output = y.data();
  ASSERT_EQ(Evaluate(ir::ParseTe("x: i64[n]", "y[i: n] = x[n - 1 - i] yield y"), {&input, 1},
                     {&output, 1}, {{ir::Symbol("n"), 1000}}),
            absl::OkStatus());
  EXPECT_EQ(y, std::vector(x.rbegin(), x.rend()));
}

}  // namespace
}  // namespace heddle::te
