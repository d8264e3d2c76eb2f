// The arithmetic of Program::sizes.

#pragma once

#include <cstdint>
#include <span>

#include "runtime/format/program.h"

namespace heddle::runtime {

// How many of Size::operands a size of this kind reads.
int OperandCount(Size::Kind kind);

// Sets `values[id]` from the values of its operands. A variable keeps its value.
void EvaluateSize(std::span<const Size> sizes, SizeId id, std::span<int64_t> values);

// Evaluates every size, in order.
void EvaluateSizes(std::span<const Size> sizes, std::span<int64_t> values);

}  // namespace heddle::runtime
