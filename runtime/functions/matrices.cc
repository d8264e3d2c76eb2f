// Determinants and inverses.

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// Makes the first n columns of the n rows `a` upper triangular, by Gaussian elimination with
// partial pivoting, and returns their determinant. What lies below the diagonal is left as it is.
double Eliminate(std::span<double> a, int64_t n, int64_t width) {
  double product = 1;
  for (int64_t k = 0; k < n; ++k) {
    int64_t best = k;
    for (int64_t i = k + 1; i < n; ++i) {
      if (!(std::abs(a[i * width + k]) <= std::abs(a[best * width + k]))) best = i;
    }
    if (best != k) {
      std::ranges::swap_ranges(a.subspan(k * width, width), a.subspan(best * width, width));
      product = -product;
    }
    const double pivot = a[k * width + k];
    product *= pivot;
    if (pivot == 0) continue;
    for (int64_t i = k + 1; i < n; ++i) {
      const double factor = a[i * width + k] / pivot;
      for (int64_t j = k + 1; j < width; ++j) a[i * width + j] -= factor * a[k * width + j];
    }
  }
  return product;
}

absl::StatusOr<Array<double>> SquareMatrices(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto matrices, call.Input<double>(0, 3));
  if (matrices.shape[2] != matrices.shape[1]) return Invalid("the matrices must be square");
  return matrices;
}

// (matrices: f64[count, n, n]) -> f64[count]
absl::Status Determinant(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto matrices, SquareMatrices(call));
  const int64_t n = matrices.shape[1];
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<double>(0, {matrices.shape[0]}));
  std::vector<double> scratch;
  for (size_t i = 0; i < output.size(); ++i) {
    const auto matrix = matrices.elements.subspan(i * n * n, n * n);
    scratch.assign(matrix.begin(), matrix.end());
    output[i] = Eliminate(scratch, n, n);
  }
  return absl::OkStatus();
}

// Eliminates with the identity alongside, and substitutes back.
void InvertOne(std::span<const double> matrix, int64_t n, std::span<double> inverse) {
  const int64_t width = 2 * n;
  std::vector<double> a(n * width);
  for (int64_t i = 0; i < n; ++i) {
    std::ranges::copy(matrix.subspan(i * n, n), &a[i * width]);
    a[i * width + n + i] = 1;
  }
  Eliminate(a, n, width);
  for (int64_t i = n - 1; i >= 0; --i) {
    const std::span<double> rest = std::span(a).subspan(i * width + n, n);
    for (int64_t k = i + 1; k < n; ++k) {
      for (int64_t j = 0; j < n; ++j) rest[j] -= a[i * width + k] * inverse[k * n + j];
    }
    for (int64_t j = 0; j < n; ++j) inverse[i * n + j] = rest[j] / a[i * width + i];
  }
}

// (matrices: f64[count, n, n]) -> their inverses. A singular one gives infinities or NaN.
absl::Status Invert(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto matrices, SquareMatrices(call));
  const int64_t n = matrices.shape[1];
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<double>(0, matrices.shape));
  for (size_t at = 0; at < output.size(); at += n * n) {
    InvertOne(matrices.elements.subspan(at, n * n), n, output.subspan(at, n * n));
  }
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<Determinant, 1, 1>("determinant"),
    Function<Invert, 1, 1>("invert"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
