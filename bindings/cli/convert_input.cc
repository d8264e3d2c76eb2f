#include "bindings/cli/convert_input.h"

#include <cmath>
#include <cstdint>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "ir/text/expr_printer.h"

namespace heddle::cli {
namespace {

// Whether `value` only loses precision in `dtype`.
bool FloatFits(DType dtype, double value) {
  const double rounded = RoundTo(dtype, value);
  if (std::isnan(value)) return std::isnan(rounded);
  if (std::isinf(value)) return rounded == value;
  // A type that has neither infinity nor NaN saturates.
  return std::isfinite(rounded) && !(std::fabs(value) > RoundTo(dtype, INFINITY));
}

bool IntFits(DType from, DType to, int64_t value) {
  // In the wide form, a negative value of one type has the bits of a large u64.
  return WrapTo(to, value) == value && (value >= 0 || IsSigned(from) == IsSigned(to));
}

}  // namespace

absl::StatusOr<ConvertedInput> ConvertInput(std::string_view name, const Tensor& tensor,
                                            DType wanted) {
  const DType given = tensor.dtype();
  if (given == wanted) return ConvertedInput{tensor};
  const std::string mismatch = absl::StrCat("input ", ir::Quote(name), " takes ", Name(wanted),
                                            ", but is given ", Name(given));
  if (IsFloat(given) != IsFloat(wanted) || given == DType::kString || wanted == DType::kString) {
    return Invalid(
        mismatch, ". If it is the right array, scaled as the model expects, save it as that type.");
  }
  const auto overflow = [&](int64_t index, std::string_view value) {
    return absl::OutOfRangeError(absl::StrCat(mismatch, ", whose element ", index, " is ", value,
                                              ", which ", Name(wanted), " cannot hold"));
  };
  ABSL_ASSIGN_OR_RETURN(Tensor converted, Tensor::Allocate(wanted, tensor.shape()));
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
    if (IsFloat(given)) {
      const double value = tensor.FloatAt(i);
      if (!FloatFits(wanted, value)) return overflow(i, ir::FormatFloat(given, value));
      StoreFloat(wanted, converted.data(), i, value);
    } else {
      const int64_t value = tensor.IntAt(i);
      if (!IntFits(given, wanted, value)) return overflow(i, ir::FormatInt(given, value));
      StoreInt(wanted, converted.data(), i, value);
    }
  }
  return ConvertedInput{std::move(converted), absl::StrCat(mismatch, ", so it is converted")};
}

}  // namespace heddle::cli
