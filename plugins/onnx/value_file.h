// Files that hold one TensorProto, SequenceProto, OptionalProto or MapProto. Every error starts
// with the path.

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "runtime/value.h"

namespace heddle::onnx_import {

// A file does not say which message it holds, so the caller must. The bare contents will do for an
// optional.
absl::StatusOr<runtime::Value> ReadValue(const std::filesystem::path& path,
                                         runtime::ValueKind kind);

absl::Status WriteValue(const runtime::Value& value, const std::filesystem::path& path);

}  // namespace heddle::onnx_import
