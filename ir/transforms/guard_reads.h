#pragma once

#include "ir/graph.h"

namespace heddle::ir {

// Makes each read of a `compute` node fail the run where it would be out of bounds:
//
//   y[i: n] = x[i + k]  =>  y[i: n] = if(i + k < n, x[i + k], fail(f32, "..."))
//
// A read stays as it is if the ranges of its axes, or a test around it, keep it in bounds. Ops and
// passes see to that themselves, so this is for tensor expressions that come from a file.
void GuardReads(Module& module);

}  // namespace heddle::ir
