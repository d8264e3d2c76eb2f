#include "frontends/onnx/element_type.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "frontends/common/error.h"

namespace heddle::frontend::onnx_import {
namespace {

struct Entry {
  std::string_view name;
  std::optional<DType> dtype;
};

// Indexed by TensorProto.DataType.
constexpr Entry kTypes[] = {
    {"undefined"},
    {"float", DType::kF32},
    {"uint8", DType::kU8},
    {"int8", DType::kI8},
    {"uint16", DType::kU16},
    {"int16", DType::kI16},
    {"int32", DType::kI32},
    {"int64", DType::kI64},
    {"string", DType::kString},
    {"bool", DType::kBool},
    {"float16", DType::kF16},
    {"double", DType::kF64},
    {"uint32", DType::kU32},
    {"uint64", DType::kU64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::kBF16},
    {"float8e4m3fn", DType::kF8E4M3FN},
    {"float8e4m3fnuz", DType::kF8E4M3FNUZ},
    {"float8e5m2", DType::kF8E5M2},
    {"float8e5m2fnuz", DType::kF8E5M2FNUZ},
    {"uint4", DType::kU4},
    {"int4", DType::kI4},
    {"float4e2m1", DType::kF4E2M1},
    {"float8e8m0", DType::kF8E8M0},
    {"uint2", DType::kU2},
    {"int2", DType::kI2},
};

}  // namespace

absl::StatusOr<DType> ElementType(int64_t number) {
  if (number <= 0 || number >= std::ssize(kTypes)) {
    return Invalid(number, " is not an ONNX element type");
  }
  const Entry& entry = kTypes[number];
  if (!entry.dtype) return Unsupported("the element type ", entry.name, " is not supported");
  return *entry.dtype;
}

absl::StatusOr<DType> ElementType(std::string_view name) {
  const auto* entry = std::ranges::find_if(
      kTypes, [&](const Entry& type) { return absl::EqualsIgnoreCase(type.name, name); });
  if (entry == std::end(kTypes)) return Invalid("\"", name, "\" is not an ONNX element type");
  return ElementType(entry - kTypes);
}

int ElementTypeNumber(DType dtype) {
  return static_cast<int>(std::ranges::find(kTypes, std::optional(dtype), &Entry::dtype) - kTypes);
}

}  // namespace heddle::frontend::onnx_import
