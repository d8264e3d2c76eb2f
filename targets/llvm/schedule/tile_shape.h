#pragma once

#include <cstdint>

#include "passes/cpu/machine.h"

namespace heddle::cpu {

// A contraction's register tile: it has an accumulator per row and vector.
struct TileShape {
  // A row may need a pointer of its own, in a general register.
  static constexpr int kMostRows = 8;

  int rows = 1;
  int vectors = 1;
};

// The tile that fits the registers and covers a result of this size in the fewest cycles. An
// instruction takes `unit_rows` at once.
TileShape ChooseTileShape(const Machine& machine, DType dtype, int64_t rows, int64_t columns,
                          int unit_rows = 1);

}  // namespace heddle::cpu
