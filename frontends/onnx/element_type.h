#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/dtype.h"

namespace heddle::frontend::onnx_import {

// Converts a TensorProto.DataType, given by its number or by its name in either case.
absl::StatusOr<DType> ElementType(int64_t number);
absl::StatusOr<DType> ElementType(std::string_view name);

// The TensorProto.DataType of `dtype`.
int ElementTypeNumber(DType dtype);

}  // namespace heddle::frontend::onnx_import
