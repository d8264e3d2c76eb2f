#pragma once

#include "bindings/onnxruntime/graph.h"
#include "bindings/onnxruntime/message.h"

namespace heddle::ort {

// Whether ONNX Runtime shows all of this node's attributes. It hides types and sparse tensors.
bool CanWrite(Node node);

// Returns a part of `graph` as an ONNX model, which borrows its weights. The same part always gives
// the same bytes, so the compile cache knows it again.
Message WriteModel(Ort::ConstGraph graph, const Subgraph& part);

}  // namespace heddle::ort
