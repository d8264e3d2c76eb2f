#pragma once

#include "absl/status/status.h"
#include "ir/graph.h"
#include "plugins/importer.h"
#include "plugins/onnx/model.h"

namespace heddle::onnx_import {

// Adds a model's main graph to `module`, as a function.
absl::Status ConvertGraph(const Graph& graph, const ImportOptions& options, ir::Module& module);

}  // namespace heddle::onnx_import
