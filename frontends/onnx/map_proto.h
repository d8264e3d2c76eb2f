// Converts maps between ONNX's messages and HostValue. One map is a sequence of one here.

#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "base/value.h"
#include "onnx/onnx-data.pb.h"

namespace heddle::frontend::onnx_import {

// The keys come out in order, as ZipMap gives them. `proto` is from `file`, and loses its tensors.
absl::StatusOr<HostValue> ReadMaps(onnx::SequenceProto& proto, ValueKind kind,
                                   const std::filesystem::path& file);

absl::StatusOr<onnx::SequenceProto> WriteMaps(const HostValue& value);

}  // namespace heddle::frontend::onnx_import
