// Converts maps between ONNX's messages and runtime::Value. One map is a sequence of one here.

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "onnx/onnx-data.pb.h"
#include "runtime/value.h"

namespace heddle::onnx_import {

// The keys come out in order, as ZipMap gives them. `proto` is from `file`, and loses its tensors.
absl::StatusOr<runtime::Value> ReadMaps(onnx::SequenceProto& proto, runtime::ValueKind kind,
                                        const std::filesystem::path& file);

absl::StatusOr<onnx::SequenceProto> WriteMaps(const runtime::Value& value);

}  // namespace heddle::onnx_import
