#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "ir/kernel/matrix_unit.h"

namespace heddle::cpu {

// All that schedules know of a CPU. AVX-512, AVX2 and NEON differ only in these facts.
struct Machine {
  int vector_bytes = 16;
  int registers = 16;
  int registers_beside_units = 0;  // That a tile of a unit must leave free, or LLVM spills it.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  std::vector<const loop::MatrixUnit*> units;       // Of its vectors' width, the fastest first.
  std::vector<const loop::MatrixUnit*> tile_units;  // Those that hold their sums.
  std::vector<const loop::MatrixUnit*> saturating_units;
  bool plain_mma = false;  // Whether their meanings stand in for them.

  bool Multiplies(DType a, DType b) const {
    return loop::FindUnit(units, a, b) || loop::FindUnit(tile_units, a, b);
  }

  // How many such products the fastest unit makes in the time of a multiply-add of f32.
  double Rate(DType a, DType b) const {
    const loop::MatrixUnit* unit = loop::FindUnit(tile_units, a, b);
    if (!unit) unit = loop::FindUnit(units, a, b);
    return unit ? unit->rate : 1;
  }

  // The type of byte that a unit multiplies by signed ones, if any does.
  std::optional<DType> ByteType() const {
    for (const DType type : {DType::kU8, DType::kI8}) {
      if (Multiplies(type, DType::kI8)) return type;
    }
    return std::nullopt;
  }

  // A load whose lanes are at most this far apart is done with whole vectors and shuffles.
  static constexpr int kLongestShuffledStride = 4;
  // Whether one instruction permutes a vector of such elements by indices that are data.
  bool Permutes(DType dtype) const { return vector_bytes >= 32 && BitWidth(dtype) == 32; }

  // Narrow types get no more lanes than f32, which they are usually computed with.
  int Lanes(DType dtype) const { return vector_bytes * 8 / std::max(32, BitWidth(dtype)); }
};

}  // namespace heddle::cpu
