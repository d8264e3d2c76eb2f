#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "plugins/importer.h"
#include "plugins/onnx/model.h"

namespace heddle::onnx_import {

// Returns a model's main graph, and adds the texts in its tensors to `strings`. That and
// `on_side_file` must outlive the graph. Every error starts with the path.
absl::StatusOr<Graph> ReadModel(const std::filesystem::path& path, std::string_view contents,
                                const OnSideFile& on_side_file, std::set<std::string>& strings);

}  // namespace heddle::onnx_import
