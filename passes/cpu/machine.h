#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "base/dtype.h"

namespace heddle::cpu {

// All that schedules know of a CPU. AVX-512, AVX2 and NEON differ only in these facts.
struct Machine {
  int vector_bytes = 16;
  int registers = 16;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  // One instruction adds to each 32-bit lane the products of four of these with signed bytes.
  std::optional<DType> byte_dot;
  bool bf16_dot = false;  // The same for two bf16 with two more. All CPUs can do so with i16.

  // Whether loop::Dot is fast on these types.
  bool HasDot(DType a, DType b) const {
    if (a == b && (a == DType::kI16 || (a == DType::kBF16 && bf16_dot))) return true;
    return (a == byte_dot && b == DType::kI8) || (b == byte_dot && a == DType::kI8);
  }

  // Narrow types get no more lanes than f32, which they are usually computed with.
  int Lanes(DType dtype) const { return vector_bytes * 8 / std::max(32, BitWidth(dtype)); }
};

}  // namespace heddle::cpu
