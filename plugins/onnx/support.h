// Which ops the importer supports.

#pragma once

#include <map>
#include <string_view>

#include "absl/status/status.h"
#include "plugins/onnx/converter.h"
#include "plugins/onnx/model.h"

namespace heddle::onnx_import {

// The converters of every family, by op.
const std::map<std::string_view, const Converter*>& AllConverters();

// Fails with one message that lists every unsupported op in `graph` and in the graphs within it.
// `registry` has the plugins' ops, and may be null.
absl::Status CheckOpsSupported(const Graph& graph, const ir::OpRegistry* registry);

}  // namespace heddle::onnx_import
