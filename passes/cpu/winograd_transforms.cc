#include "passes/cpu/winograd_transforms.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "absl/status/status_macros.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using Matrix = Transforms::Matrix;
constexpr int kTaps = Transforms::kTaps;

// Row `row` of `matrix`, times a vector.
Expr Times(const Matrix& matrix, const Expr& row, absl::FunctionRef<Expr(int)> element) {
  Expr cases;
  for (int i = 0; i < std::ssize(matrix); ++i) {
    const std::vector<double>& factors = matrix[i];
    const int first = static_cast<int>(std::ranges::find(factors, 1) - factors.begin());
    Expr sum = element(first);
    for (int j = 0; j < std::ssize(factors); ++j) {
      if (j == first || factors[j] == 0) continue;
      sum = factors[j] == 1    ? sum + element(j)
            : factors[j] == -1 ? sum - element(j)
                               : Fma(ir::Constant(sum.dtype(), factors[j]), element(j), sum);
    }
    cases = cases ? Select(Eq(row, i), sum, cases) : sum;
  }
  return cases;
}

// Element (a, b) of matrix * tile * transpose(matrix).
Expr Transform(const Matrix& matrix, const Expr& a, const Expr& b, Transforms::Element tile) {
  return Times(matrix, b,
               [&](int j) { return Times(matrix, a, [&](int i) { return tile(i, j); }); });
}

// The least number that makes integers of a row of the weights' transform.
uint32_t Denominator(const std::vector<double>& row) {
  double least = 1;
  for (const double factor : row) {
    if (factor != 0) least = std::min(least, std::fabs(factor));
  }
  return static_cast<uint32_t>(std::lround(1 / least));
}

// The same for the whole transform in both directions.
uint32_t Denominator(const Matrix& weights) {
  uint32_t most = 1;
  for (const std::vector<double>& row : weights) most = std::max(most, Denominator(row));
  return most * most;
}

// Modulo 2^32. Each of Newton's steps doubles the number of bits that are right.
uint32_t InverseOfOdd(uint32_t odd) {
  uint32_t inverse = 1;
  while (inverse * odd != 1) inverse *= 2 - odd * inverse;
  return inverse;
}

template <typename From, typename To>
void TransformWeights(const Matrix& matrix, const Tensor& taps, Tensor& result) {
  constexpr bool kIsInteger = std::is_integral_v<To>;
  const int64_t count = taps.size() / (kTaps * kTaps);
  const auto* from = reinterpret_cast<const From*>(taps.data());
  auto* to = reinterpret_cast<To*>(result.data());
  for (const std::vector<double>& down : matrix) {
    for (const std::vector<double>& across : matrix) {
      std::array<double, kTaps * kTaps> factors;
      for (int tap = 0; tap < kTaps * kTaps; ++tap) {
        const double factor = down[tap / kTaps] * across[tap % kTaps];
        factors[tap] =
            kIsInteger ? std::round(factor * Denominator(down) * Denominator(across)) : factor;
      }
      for (int64_t i = 0; i < count; ++i) {
        double sum = 0;
        for (int tap = 0; tap < kTaps * kTaps; ++tap) sum += factors[tap] * from[tap * count + i];
        *to++ = static_cast<To>(sum);
      }
    }
  }
}

}  // namespace

std::vector<Transforms> Transforms::All() {
  return {
      {.input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
       .weights = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
       .output = {{1, 1, 1, 0}, {0, 1, -1, -1}}},
      {.input = {{4, 0, -5, 0, 1, 0},
                 {0, -4, -4, 1, 1, 0},
                 {0, 4, -4, -1, 1, 0},
                 {0, -2, -1, 2, 1, 0},
                 {0, 2, -1, -2, 1, 0},
                 {0, 4, 0, -5, 0, 1}},
       .weights = {{1. / 4, 0, 0},
                   {-1. / 6, -1. / 6, -1. / 6},
                   {-1. / 6, 1. / 6, -1. / 6},
                   {1. / 24, 1. / 12, 1. / 6},
                   {1. / 24, -1. / 12, 1. / 6},
                   {0, 0, 1}},
       .output = {
           {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}}};
}

Expr Transforms::OfPixels(const Expr& a, const Expr& b, Element pixel) const {
  return Transform(input, a, b, pixel);
}

// Integers wrap, so dividing by the odd part of the denominator is a multiplication. Only the power
// of two costs bits.
Expr Transforms::OfProducts(const Expr& a, const Expr& b, Element product) const {
  if (IsFloat(product(0, 0).dtype())) return Transform(output, a, b, product);
  const uint32_t denominator = Denominator(weights);
  const int bits = std::countr_zero(denominator);
  const Expr scaled = Transform(output, a, b, [&](int i, int j) {
    const uint32_t rest = denominator / (Denominator(weights[i]) * Denominator(weights[j]));
    return product(i, j) *
           ir::Int(DType::kI32, static_cast<int32_t>(rest * InverseOfOdd(denominator >> bits)));
  });
  return Shr(scaled, bits);
}

int64_t Transforms::IntegerLimit() const {
  return int64_t{1} << (31 - std::countr_zero(Denominator(weights)));
}

absl::StatusOr<Tensor> Transforms::OfWeights(const Tensor& taps) const {
  const bool is_float = IsFloat(taps.dtype());
  ABSL_ASSIGN_OR_RETURN(Tensor result,
                        Tensor::Allocate(is_float ? DType::kF32 : DType::kI16,
                                         {points(), points(), taps.shape()[2], taps.shape()[3]}));
  (is_float ? TransformWeights<float, float> : TransformWeights<int32_t, int16_t>)(weights, taps,
                                                                                   result);
  return result;
}

}  // namespace heddle::cpu
