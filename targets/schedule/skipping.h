#pragma once

#include <vector>

#include "targets/schedule/block_bounds.h"
#include "targets/schedule/stream_task.h"

namespace heddle::schedule {

// Tells which blocks of a stream add nothing to its sums: those whose values are finite, and whose
// scores are bounded so far below the peaks that each exponential is zero. That is what a mask
// comes to, whether it selects, adds or multiplies, and whether it is computed or read.
class Skipper {
 public:
  // This may add steps, so it comes ahead of the stream's scratch memory.
  explicit Skipper(const StreamTask& task);

  // Blocks can be skipped only once the peaks are high. So a task takes them in a ring, from this
  // one on.
  Expr FirstBlock() const;

  // Clears the local variable `needed` if this block can be skipped. `peak` loads a row's peak so
  // far. `tables` has loads to use in the place of parts of the score.
  loop::Stmts Test(const Expr& needed, const Expr& peak, const ExprMap& tables) const;

 private:
  Expr Mask(const Expr& row, const Expr& key) const;
  Expr HasSeveralBlocks() const {
    return Le(task_.options.fewest_to_skip, task_.keys.number.extent);
  }
  void MeasureAhead();

  const StreamTask& task_;
  Expr lowest_peak_;  // A variable.
  Expr is_void_;      // Undefined if no block can be skipped.
  std::vector<BlockBounds::Measure> measures_;
};

}  // namespace heddle::schedule
