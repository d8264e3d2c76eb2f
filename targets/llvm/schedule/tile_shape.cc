#include "targets/llvm/schedule/tile_shape.h"

#include <limits>

#include "ir/kernel/stage.h"

namespace heddle::cpu {
namespace {

constexpr int kMostVectors = 8;

// The cycles of one step along the reduction, on a core that starts two multiply-adds and two loads
// a cycle and finishes a multiply-add in four. Joining two rows into one operand takes the place of
// a multiply-add.
double StepCycles(int64_t rows, int64_t vectors, int unit_rows) {
  if (rows == 0 || vectors == 0) return 0;
  const auto products =
      static_cast<double>(rows * vectors + (unit_rows > 1 ? rows / unit_rows : 0));
  const auto loads = static_cast<double>(rows + vectors * unit_rows);
  // A panel streams from the second-level cache, so its vectors are not quite free.
  return std::max({products / 2, loads / 2, 4.0}) + 0.02 * loads +
         0.1 * static_cast<double>(vectors);
}

}  // namespace

TileShape ChooseTileShape(const Machine& machine, DType dtype, int64_t rows, int64_t columns,
                          int unit_rows) {
  rows = schedule::CeilDiv(std::max<int64_t>(rows, 1), unit_rows) * unit_rows;
  const int64_t vectors = std::max<int64_t>(schedule::CeilDiv(columns, machine.Lanes(dtype)), 1);
  TileShape best;
  double fewest = std::numeric_limits<double>::infinity();
  for (int r = unit_rows; r <= std::min<int64_t>(TileShape::kMostRows, rows); r += unit_rows) {
    // Beside the accumulators, registers hold a step's vectors and one broadcast element.
    for (int v = 1; v <= std::min<int64_t>(kMostVectors, vectors) &&
                    r * v + (r > unit_rows ? v : 1) * unit_rows + 1 <= machine.registers;
         ++v) {
      const int64_t whole_tiles = rows / r;
      const int64_t whole_panels = vectors / v;
      const auto panel = [&](int64_t width) {
        return static_cast<double>(whole_tiles) * StepCycles(r, width, unit_rows) +
               StepCycles(rows % r, width, unit_rows);
      };
      const double cycles = static_cast<double>(whole_panels) * panel(v) + panel(vectors % v);
      if (cycles < fewest) {
        fewest = cycles;
        best = {r, v};
      }
    }
  }
  return best;
}

}  // namespace heddle::cpu
