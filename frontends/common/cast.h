#pragma once

#include "frontends/common/term.h"

namespace heddle::frontend {

// Reinterprets each element as a type of the same width.
Term Bitcast(const Term& x, DType to);

// Casts floats to a narrow float type. Those beyond its range become its largest.
Term SaturatingCast(const Term& x, DType to);

}  // namespace heddle::frontend
