// The parameters and results of the function that a model becomes.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "frontends/common/value.h"
#include "frontends/onnx/model.h"
#include "ir/graph.h"
#include "plugins/importer.h"

namespace heddle::frontend::onnx_import {

// Gives `function` the parameters for the graph's inputs, and returns their values. A dimension
// that has no size, and that `options` gives none, becomes a symbol.
absl::StatusOr<Values> AddInputs(const Graph& graph, const ImportOptions& options, Emitter& emitter,
                                 ir::Function& function);

// The same for the initializers that callers may replace or do feed, by name.
std::map<std::string, Term> AddWeights(const Graph& graph, const ImportOptions& options,
                                       Emitter& emitter, ir::Function& function);

// After AddInputs, fails if the rank of one is yet to be seen. The function is then a stub.
absl::Status CheckRanksKnown(const ImportOptions& options, Emitter& emitter);

// Values of the kinds that the graph declares, for a stub, whose runs never get as far as them.
absl::StatusOr<Values> StubOutputs(const Graph& graph, Emitter& emitter);

absl::Status AddOutput(const std::string& name, const Value& value, ir::Function& function);

}  // namespace heddle::frontend::onnx_import
