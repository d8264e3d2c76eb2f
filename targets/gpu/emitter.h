#pragma once

#include <string>

#include "ir/kernel/loop.h"
#include "targets/gpu/gpu.h"

namespace heddle::gpu {

// What comes ahead of all kernels.
std::string EmitPrelude(const Dialect& dialect);

// Prints one kernel. No text of the model's reaches the source: every name is generated. If
// `is_dynamic`, its launch gives it its shared memory, in CUDA's way.
std::string EmitKernel(const loop::Function& function, const Dialect& dialect, bool is_dynamic);

}  // namespace heddle::gpu
