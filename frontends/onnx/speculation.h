#pragma once

#include "absl/status/status.h"
#include "frontends/onnx/model.h"
#include "ir/graph.h"
#include "plugins/importer.h"

namespace heddle::frontend::onnx_import {

// Adds a model's main graph to `module`, as the variant that `options` asks for. Where that leaves
// a choice open, and the graph makes no sense with the likeliest answer, it tries others. If none
// helps, the error is that of the first try.
absl::Status ConvertSpeculatively(const Graph& graph, const ImportOptions& options,
                                  ir::Module& module);

}  // namespace heddle::frontend::onnx_import
