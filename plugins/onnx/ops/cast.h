#pragma once

#include "plugins/onnx/term.h"

namespace heddle::onnx_import {

// Reinterprets each element as a type of the same width.
Term Bitcast(const Term& x, DType to);

// Casts floats to a narrow float type. Those beyond its range become its largest.
Term SaturatingCast(const Term& x, DType to);

}  // namespace heddle::onnx_import
