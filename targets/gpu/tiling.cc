#include "targets/gpu/tiling.h"

#include <algorithm>
#include <optional>

namespace heddle::gpu {
namespace {

constexpr int kSide = 16;  // Threads that multiply on their own form a square this wide.
static_assert(kSide * kSide == kThreads);
constexpr int kRunBytes = 16;

// The grid in which groups of `unit` cover a tile with the fewest loads, if they can.
std::optional<std::array<int, 2>> GridOf(const loop::MatrixUnit& unit, std::array<int, 2> width) {
  const int groups = kThreads / unit.threads();
  const auto loads = [&](std::array<int, 2> grid) {
    return width[kDown] / grid[kDown] + width[kAcross] / grid[kAcross];
  };
  std::optional<std::array<int, 2>> best;
  for (int down = 1; down <= groups; down *= 2) {
    const std::array grid = {down, groups / down};
    const bool fits =
        width[kDown] >= grid[kDown] * unit.m && width[kAcross] >= grid[kAcross] * unit.n;
    // One that reads shared memory has a row for each width.
    const bool is_whole =
        width[kDown] == grid[kDown] * unit.m && width[kAcross] == grid[kAcross] * unit.n;
    if ((unit.reads_shared ? is_whole : fits) && (!best || loads(grid) < loads(*best))) best = grid;
  }
  return best;
}

// Sets all that follows from the widths. Returns false if they are too small for any of `units`.
bool Arrange(Tiling& tiling, DType operand, std::span<const loop::MatrixUnit* const> units) {
  // The padding keeps threads that store down a column in different banks, and vectors aligned.
  if (units.empty()) {
    tiling = {.width = tiling.width, .groups = {kSide, kSide}, .runs = 16, .run = 1, .padding = 4};
    return true;
  }
  for (const loop::MatrixUnit* unit : units) {
    const std::optional<std::array<int, 2>> grid = GridOf(*unit, tiling.width);
    if (!grid) continue;
    // The banks serve eight runs at a time, which must lie at different places modulo 8. Threads
    // take either eight positions in a row, or four runs of two positions.
    tiling = {.unit = unit,
              .width = tiling.width,
              .groups = *grid,
              .runs = 4,
              .run = kRunBytes * 8 / BitWidth(operand),
              .padding = unit->reads_shared ? 0 : 2};
    return true;
  }
  return false;
}

}  // namespace

Tiling Tiling::Choose(std::array<int64_t, 2> extents, int64_t batch, const Expr& depth,
                      DType operand, std::span<const loop::MatrixUnit* const> units,
                      const ThreadBlock& block) {
  const Hardware& hardware = block.hardware();
  Tiling tiling = {.width = {kSide, kSide}};
  const auto blocks = [&](int dimension) {
    return CeilDiv(extents[dimension], tiling.width[dimension]);
  };
  while (!Arrange(tiling, operand, units)) {
    const bool across = tiling.width[kAcross] == tiling.width[kDown]
                            ? blocks(kAcross) >= blocks(kDown)
                            : tiling.width[kAcross] < tiling.width[kDown];
    tiling.width[across] *= 2;
  }

  // A larger tile loads less per product, so it grows while that leaves enough blocks.
  const int widest = block.in_cluster() || BitWidth(operand) > 32 ? 64 : 128;
  for (bool grew = true; std::exchange(grew, false);) {
    for (const int dimension : {kAcross, kDown}) {
      const bool affordable = block.in_cluster() ||
                              (!tiling.unit && tiling.width[dimension] == kSide) ||
                              batch * blocks(kDown) * blocks(kAcross) >= 2 * hardware.processors;
      const bool has_room =
          tiling.width[dimension] < widest || (tiling.reads_shared() && dimension == kAcross &&
                                               tiling.width == std::array{widest, widest});
      if (!affordable || !has_room || blocks(dimension) == 1) continue;
      tiling.width[dimension] *= 2;
      grew = Arrange(tiling, operand, units);
    }
  }
  // Within a cluster, all stages share two buffers of one slice.
  if (block.in_cluster()) return tiling;

  // A small tile has little to do between barriers, unless its slices are deep.
  const bool is_small = tiling.width[kDown] + tiling.width[kAcross] <= 128;
  if (tiling.reads_shared() || (tiling.unit && is_small && ir::Estimate(depth) > tiling.depth()))
    tiling.runs *= 2;
  const int64_t stage_bytes =
      ByteSize(operand, tiling.SliceElements(kDown) + tiling.SliceElements(kAcross));
  // Registers hold only one slice that is on its way.
  const int64_t wanted = tiling.unit && Has(hardware, "copy_async") ? 4 : 2;
  tiling.stages =
      static_cast<int>(std::clamp<int64_t>(SharedBudget(hardware) / stage_bytes, 1, wanted));
  return tiling;
}

int Tiling::Repeats(int dimension) const {
  return width[dimension] / groups[dimension] /
         (!unit                ? 1
          : dimension == kDown ? unit->m
                               : unit->n);
}

}  // namespace heddle::gpu
