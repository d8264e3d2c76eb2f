// Files that hold one TensorProto, SequenceProto, OptionalProto or MapProto. Every error starts
// with the path.

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "base/value.h"

namespace heddle::frontend::onnx_import {

// A file does not say which message it holds, so the caller must. The bare contents will do for an
// optional.
absl::StatusOr<HostValue> ReadValue(const std::filesystem::path& path, ValueKind kind);

absl::Status WriteValue(const HostValue& value, const std::filesystem::path& path);

}  // namespace heddle::frontend::onnx_import
