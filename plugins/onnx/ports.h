// The parameters and results of the function that a model becomes.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "plugins/onnx/model.h"
#include "plugins/onnx/value.h"

namespace heddle::onnx_import {

// Gives `function` the parameters for the graph's inputs, and returns their values. `fixed_dims`
// gives sizes to named dimensions, and the others become symbols.
absl::StatusOr<Values> AddInputs(const Graph& graph,
                                 const std::map<std::string, int64_t>& fixed_dims, Emitter& emitter,
                                 ir::Function& function);

absl::Status AddOutput(const std::string& name, const Value& value, ir::Function& function);

}  // namespace heddle::onnx_import
