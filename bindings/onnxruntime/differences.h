#pragma once

#include "bindings/onnxruntime/graph.h"

namespace heddle::ort {

// Whether Heddle might give this node other results than ONNX Runtime does, beyond rounding. That
// is where ONNX Runtime departs from the standard, as docs/onnx.md lists, or the standard leaves
// them open. A program that keeps ONNX Runtime expects ONNX Runtime's.
bool MayDiffer(Node node);

}  // namespace heddle::ort
