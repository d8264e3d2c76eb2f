#pragma once

#include <cstdint>

#include "ir/kernel/loop.h"

namespace heddle::schedule {

// Replaces each Mma by what its row says that it means. The threads put their fragments in scratch
// memory, and each then sums the products for its own part of the result. Asynchronous copies
// happen at once. This is slow, but lets the schedules of any matrix unit be tested on any machine.
void UsePlainMma(loop::Function& function);

// The scratch memory that this takes for `unit`, in a task of `threads`.
int64_t PlainMmaBytes(const loop::MatrixUnit& unit, int threads);

}  // namespace heddle::schedule
