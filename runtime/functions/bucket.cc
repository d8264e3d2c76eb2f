// The sort behind scatters (passes/bucket).

#include <algorithm>
#include <numeric>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// (keys, count) -> (order, starts). A stable counting sort: the positions of the keys that equal k
// are order[starts[k]] up to order[starts[k + 1]]. A key outside [0, count) is left out.
absl::Status Bucket(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto input, call.Input<int64_t>(0));
  ABSL_ASSIGN_OR_RETURN(const int64_t count, call.Scalar<int64_t>(1));
  if (count < 0 || count == INT64_MAX) return Invalid("there cannot be ", count, " buckets");
  const std::span<const int64_t> keys = input.elements;
  ABSL_ASSIGN_OR_RETURN(const auto order, call.Output<int64_t>(0, {std::ssize(keys)}));
  ABSL_ASSIGN_OR_RETURN(const auto starts, call.Output<int64_t>(1, {count + 1}));
  const auto counts = [&](int64_t key) { return key >= 0 && key < count; };

  std::ranges::fill(order, 0);
  std::ranges::fill(starts, 0);
  for (const int64_t key : keys) {
    if (counts(key)) ++starts[key];
  }
  // Each bucket is filled from its end, which leaves its entry at its start.
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (int64_t i = std::ssize(keys); i-- > 0;) {
    if (counts(keys[i])) order[--starts[keys[i]]] = i;
  }
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {Function<Bucket, 2, 2>("bucket")};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
