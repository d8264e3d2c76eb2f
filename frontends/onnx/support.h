// Which ops the importer supports.

#pragma once

#include "absl/status/status.h"
#include "frontends/onnx/model.h"
#include "ir/op.h"
#include "ir/ops/registry.h"

namespace heddle::frontend::onnx_import {

// Fails with one message that lists every unsupported op in `graph` and in the graphs within it.
// `registry` has the plugins' ops, and may be null.
absl::Status CheckOpsSupported(const Graph& graph, const ir::OpRegistry* registry);

}  // namespace heddle::frontend::onnx_import
