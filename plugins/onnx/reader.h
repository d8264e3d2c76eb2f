#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "plugins/onnx/model.h"

namespace heddle::onnx_import {

// Returns a model's main graph, and adds the texts in its tensors to `strings`, which must outlive
// the graph. Every error starts with the path.
absl::StatusOr<Graph> ReadModel(const std::filesystem::path& path, std::set<std::string>& strings);

}  // namespace heddle::onnx_import
