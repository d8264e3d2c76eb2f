// The probabilities of classes from those of their pairs, by the second method of Wu, Lin and Weng,
// "Probability estimates for multi-class classification by pairwise coupling" (2004). It stops
// where libsvm's does, so that the results are the ones that the model was trained to give.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// The paper's Q, whose quadratic form is least at the answer.
std::vector<double> QuadraticForm(std::span<const float> odds, size_t k) {
  std::vector<double> q(k * k);
  for (size_t pair = 0, i = 0; i < k; ++i) {
    for (size_t j = i + 1; j < k; ++j) {
      const double wins = odds[pair++];
      q[i * k + i] += (1 - wins) * (1 - wins);
      q[j * k + j] += wins * wins;
      q[i * k + j] = q[j * k + i] = -wins * (1 - wins);
    }
  }
  return q;
}

// Descends one coordinate at a time, and keeps the sum at 1.
void Couple(std::span<const float> odds, std::span<float> probabilities) {
  constexpr int kMostSweeps = 100;
  const size_t k = probabilities.size();
  const double tolerance = 0.005 / static_cast<double>(k);
  const std::vector<double> q = QuadraticForm(odds, k);
  std::vector<double> p(k, 1 / static_cast<double>(k));
  std::vector<double> slopes(k);
  const auto dot = [&](const double* row) {
    return std::inner_product(p.begin(), p.end(), row, 0.0);
  };
  for (size_t i = 0; i < k; ++i) slopes[i] = dot(&q[i * k]);

  for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
    const double level = dot(slopes.data());
    if (std::ranges::all_of(slopes,
                            [&](double slope) { return std::abs(slope - level) < tolerance; }))
      break;
    for (size_t t = 0; t < k; ++t) {
      const double step = (dot(slopes.data()) - slopes[t]) / q[t * k + t];
      p[t] += step;
      for (size_t i = 0; i < k; ++i) {
        p[i] /= 1 + step;
        slopes[i] = (slopes[i] + step * q[t * k + i]) / (1 + step);
      }
    }
  }
  std::ranges::copy(p, probabilities.begin());
}

// (f32[samples, pairs], classes) -> f32[samples, classes]. The operand has how likely the first of
// each pair is, in the order (0, 1), (0, 2) and so on.
absl::Status CouplePairs(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto odds, call.Input<float>(0, /*rank=*/2));
  ABSL_ASSIGN_OR_RETURN(const int64_t classes, call.Scalar<int64_t>(1));
  const int64_t pairs = odds.shape[1];
  if (classes < 2 || classes > INT32_MAX || pairs != classes * (classes - 1) / 2) {
    return Invalid(classes, " classes do not make ", pairs, " pairs");
  }
  ABSL_ASSIGN_OR_RETURN(const auto output, call.Output<float>(0, {odds.shape[0], classes}));
  for (int64_t i = 0; i < odds.shape[0]; ++i) {
    Couple(odds.elements.subspan(i * pairs, pairs), output.subspan(i * classes, classes));
  }
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {Function<CouplePairs, 2, 1>("couple_pairs")};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
