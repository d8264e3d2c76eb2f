#include "compiler/emit/facts.h"

#include <algorithm>
#include <cstdint>
#include <span>

namespace heddle {
namespace {

bool IsLight(const Tensor& tensor) {
  if (tensor.dtype() != DType::kI8 || tensor.size() % 4 != 0) return false;
  for (std::span rest(reinterpret_cast<const int8_t*>(tensor.data()), tensor.size()); !rest.empty();
       rest = rest.subspan(4)) {
    int positive = 0;
    int negative = 0;
    for (const int weight : rest.first(4)) {
      positive += std::max(weight, 0);
      negative += std::max(-weight, 0);
    }
    if (std::max(positive, negative) * UINT8_MAX > INT16_MAX) return false;
  }
  return true;
}

// Whether no element has all the bits of `exponent` set.
template <typename Bits>
bool IsFinite(const Tensor& tensor, Bits exponent) {
  Bits largest = 0;
  for (const Bits bits : std::span(reinterpret_cast<const Bits*>(tensor.data()), tensor.size()))
    largest = std::max<Bits>(largest, bits & exponent);
  return largest != exponent;
}

// It errs toward false, for the types in which nothing is multiplied at speed.
bool IsFinite(const Tensor& tensor) {
  switch (tensor.dtype()) {  // clang-format off
    case DType::kF16: return IsFinite<uint16_t>(tensor, 0x7c00);
    case DType::kBF16: return IsFinite<uint16_t>(tensor, 0x7f80);
    case DType::kF32: return IsFinite<uint32_t>(tensor, 0x7f800000);
    default: return IsInteger(tensor.dtype());
  }  // clang-format on
}

}  // namespace

Facts FactsOf(const Tensor& constant) { return {IsFinite(constant), IsLight(constant)}; }

}  // namespace heddle
