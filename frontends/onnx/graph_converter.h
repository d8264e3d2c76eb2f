#pragma once

#include "absl/status/status.h"
#include "frontends/common/choices.h"
#include "frontends/onnx/model.h"
#include "ir/graph.h"
#include "plugins/importer.h"

namespace heddle::frontend::onnx_import {

// The names that the nodes of `graph` have as sources, with functions inlined.
Strings SourceNodes(const Graph& graph);

// Adds a model's main graph to `module`, as a function. All of its ops must be supported.
absl::Status ConvertGraph(const Graph& graph, const ImportOptions& options, Choices& choices,
                          ir::Module& module);

}  // namespace heddle::frontend::onnx_import
