#pragma once

#include <array>
#include <span>

#include "targets/gpu/thread_block.h"

namespace heddle::gpu {

// The dimensions of a tile, as of a matrix unit's sums.
inline constexpr int kDown = 0;
inline constexpr int kAcross = 1;

// How a block computes a tile of a contraction.
//
// Both operands pass through shared memory, in *slices* along the reduction. A slice has `runs`
// runs of `run` neighbours along that, each of which a thread moves as one. It lies there as
// [runs][width + padding][run]. There is room for `stages` slices of each operand.
struct Tiling {
  // For a result of this many rows and columns. `units` all suit the operands, the fastest first.
  static Tiling Choose(std::array<int64_t, 2> extents, int64_t batch, const Expr& depth,
                       DType operand, std::span<const loop::MatrixUnit* const> units,
                       const ThreadBlock& block);

  int depth() const { return runs * run; }
  int SliceElements(int dimension) const { return (width[dimension] + padding) * depth(); }
  bool reads_shared() const { return unit && unit->reads_shared; }
  // How many slices are on their way while one is multiplied. A unit that reads shared memory is
  // still at work on the one before.
  int ahead() const { return std::max(stages - (reads_shared() ? 2 : 1), 1); }

  // How many instructions a group of threads has along a dimension.
  int Repeats(int dimension) const;

  const loop::MatrixUnit* unit = nullptr;  // Null if each thread multiplies on its own.
  std::array<int, 2> width;
  std::array<int, 2> groups;  // The grid of the unit's groups of threads, or else of the threads.
  int runs;
  int run;
  int padding;
  int stages = 1;
};

}  // namespace heddle::gpu
