// Kernels that want their buffers in particular kinds of memory.

#pragma once

#include "ir/graph.h"

namespace heddle::passes {

// Whether `node` is a fused node whose body records a scope for a parameter or a result. Its
// buffers are on one device, but each has a scope of its own.
bool IsScopedKernel(const ir::Node& node);

// Puts a free annotation on the arguments and results of each such kernel, so that a value in
// another scope is copied instead of clashing.
void AnnotateScopedKernels(ir::Function& function);

}  // namespace heddle::passes
