#pragma once

#include "ir/te.h"

namespace heddle::te {

// Combines (value, position) pairs into the pair with the least value for kMin, or the greatest for
// kMax. A tie goes to the first position, or to the `last`. As in NumPy, NaN beats every number.
Combiner ArgCombiner(ir::ExprKind kind, DType dtype, bool last);

}  // namespace heddle::te
