#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"
#include "plugins/importer.h"

namespace heddle::frontend::onnx_import {

// Whether `contents` are in ONNX Runtime's own format, which is not ONNX.
inline bool IsOrtFormat(std::string_view contents) {
  return contents.size() > 4 && contents.substr(4).starts_with("ORTM");
}

// Returns a model's main graph, and adds the texts in its tensors to `strings`. That and
// `read_side_file` must outlive the graph. Every error starts with the path.
absl::StatusOr<Graph> ReadModel(const std::filesystem::path& path, std::string_view contents,
                                const ReadSideFile& read_side_file, StringTable& strings);

}  // namespace heddle::frontend::onnx_import
