#include "tests/conformance/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace heddle::conformance {
namespace {

struct Precision {
  double epsilon;
  double least_normal;
};

Precision PrecisionOf(DType dtype) {
  if (dtype == DType::kF16) return {0x1p-10, 0x1p-14};
  if (dtype == DType::kBF16) return {0x1p-7, 0x1p-126};
  if (dtype == DType::kF32) return {0x1p-23, 0x1p-126};
  return {0x1p-52, 0x1p-1022};
}

// The error allowed, in epsilons. A 16-bit float is computed in f32 and then rounded. For a wider
// one, 16 is the most that OpenCL allows a math function.
double Roundings(DType dtype, Accuracy accuracy) {
  if (BitWidth(dtype) == 16) return 2;
  return accuracy == Accuracy::kFunction ? 16 : 128;
}

double LargestFinite(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isfinite(tensor.FloatAt(i))) largest = std::max(largest, std::fabs(tensor.FloatAt(i)));
  }
  return largest;
}

std::string Element(const Tensor& tensor, int64_t index) {
  return IsFloat(tensor.dtype()) ? absl::StrFormat("%.17g", tensor.FloatAt(index))
                                 : absl::StrCat(tensor.IntAt(index));
}

absl::Status CheckPadding(const Tensor& tensor) {
  const int64_t used = tensor.size() * BitWidth(tensor.dtype()) % 8;
  if (used == 0 || (tensor.data()[tensor.bytes() - 1] >> used) == std::byte{0}) {
    return absl::OkStatus();
  }
  return absl::InternalError("the unused bits of its last byte are not zeros");
}

}  // namespace

absl::Status Compare(const Tensor& actual, const Tensor& expected, Accuracy accuracy) {
  if (actual.TypeName() != expected.TypeName()) {
    return absl::InternalError(
        absl::StrCat("it is ", actual.TypeName(), ", not ", expected.TypeName()));
  }
  const DType dtype = expected.dtype();
  const Precision precision = PrecisionOf(dtype);
  // Inputs are about 1 in size, so a sum's terms are even if every sum is small.
  const double scale = accuracy == Accuracy::kSum ? std::max(1.0, LargestFinite(expected)) : 0;
  const auto matches = [&](int64_t i) {
    if (!IsFloat(dtype)) return actual.IntAt(i) == expected.IntAt(i);
    const double a = actual.FloatAt(i);
    const double e = expected.FloatAt(i);
    if (std::isnan(e)) return std::isnan(a);
    if (accuracy == Accuracy::kExact || std::isinf(e)) {
      return a == e && std::signbit(a) == std::signbit(e);
    }
    return std::fabs(a - e) <= precision.least_normal + Roundings(dtype, accuracy) *
                                                            precision.epsilon *
                                                            std::max(scale, std::fabs(e));
  };
  int64_t wrong = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!matches(i) && wrong++ == 0) first = i;
  }
  if (wrong == 0) return CheckPadding(actual);
  return absl::InternalError(
      absl::StrCat(wrong, " elements of ", expected.TypeName(), " are wrong. Element ", first,
                   " is ", Element(actual, first), ", not ", Element(expected, first)));
}

}  // namespace heddle::conformance
