// Functions in which each element depends on the one before, which no tensor expression can say.

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// Roughly the fewest elements that are worth another thread.
constexpr int64_t kTaskSize = 32 << 10;

// Accumulates `length` rows of `width`, which lie `step` apart, starting from the first.
template <typename T, typename Combine>
void ScanRows(const T* __restrict x, T* y, int64_t length, int64_t width, int64_t step) {
  if (width == 1) {
    T total = y[0] = x[0];
    for (int64_t i = 1; i < length; ++i) y[i * step] = total = Combine()(total, x[i * step]);
    return;
  }
  std::copy_n(x, width, y);
  for (int64_t i = 1; i < length; ++i) {
    const T* __restrict before = y + (i - 1) * step;
    T* __restrict row = y + i * step;
    for (int64_t k = 0; k < width; ++k) row[k] = Combine()(before[k], x[i * step + k]);
  }
}

// (x, axis, backward: bool) -> each element combined with all before it along that axis.
// `U` is the type to compute in.
template <typename T, typename U, typename Combine>
absl::Status ScanOf(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto x, call.Input<T>(0));
  ABSL_ASSIGN_OR_RETURN(const int64_t axis, call.Scalar<int64_t>(1));
  ABSL_ASSIGN_OR_RETURN(const bool backward, call.Scalar<bool>(2));
  if (axis < 0 || axis >= std::ssize(x.shape)) return Invalid("there is no axis ", axis);
  ABSL_ASSIGN_OR_RETURN(const auto y, call.Output<T>(0, x.shape));
  if (y.empty()) return absl::OkStatus();

  const int64_t length = x.shape[axis];
  const int64_t width =
      std::reduce(x.shape.begin() + axis + 1, x.shape.end(), int64_t{1}, std::multiplies());
  const int64_t size = length * width;
  const int64_t scans = std::ssize(y) / size;
  const int64_t each = kTaskSize / size + 1;
  call.ParallelFor((scans + each - 1) / each, [&](int64_t begin, int64_t end) {
    for (int64_t scan = begin * each; scan < std::min(end * each, scans); ++scan) {
      const int64_t first = scan * size + (backward ? size - width : 0);
      ScanRows<U, Combine>(reinterpret_cast<const U*>(&x.elements[first]),
                           reinterpret_cast<U*>(&y[first]), length, width,
                           backward ? -width : width);
    }
  });
  return absl::OkStatus();
}

template <typename Combine>
absl::Status Scan(Call& call) {
  if (call.Holds<float>(0)) return ScanOf<float, float, Combine>(call);
  if (call.Holds<double>(0)) return ScanOf<double, double, Combine>(call);
  return ScanOf<int64_t, uint64_t, Combine>(call);
}

// (flags: bool) -> the row-major positions of those that are set.
absl::Status Nonzero(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto input, call.Input<bool>(0));
  const std::span flags(reinterpret_cast<const uint8_t*>(input.elements.data()),
                        input.elements.size());
  constexpr int64_t kWord = sizeof(uint64_t);
  const auto word_at = [&](int64_t position) {
    uint64_t word = 0;
    std::memcpy(&word, &flags[position], kWord);
    return word;
  };
  const int64_t count = std::ranges::count_if(flags, [](uint8_t flag) { return flag != 0; });
  ABSL_ASSIGN_OR_RETURN(const auto positions, call.Output<int64_t>(0, {count}));

  // Each position is written, and kept only if its flag is set, so there is no branch to
  // mispredict.
  int64_t found = 0;
  int64_t next = 0;
  const auto take = [&](int64_t position) {
    positions[found] = position;
    found += flags[position] != 0;
  };
  while (found < count) {
    if (next + kWord <= std::ssize(flags) && word_at(next) == 0) {
      next += kWord;
    } else if (found + kWord <= count) {
      for (int i = 0; i < kWord; ++i) take(next++);
    } else {
      take(next++);
    }
  }
  return absl::OkStatus();
}

constexpr HeddlePluginEntry kFunctions[] = {
    Function<Nonzero, 1, 1>("nonzero"),
    Function<Scan<std::multiplies<>>, 3, 1>("running_product"),
    Function<Scan<std::plus<>>, 3, 1>("running_sum"),
};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
