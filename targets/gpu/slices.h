#pragma once

#include <functional>
#include <vector>

#include "targets/gpu/tiling.h"

namespace heddle::gpu {

// One operand of a contraction, on its way through shared memory. It takes the best way that it
// can:
//
//   in bulk         Packed weights, a whole slice by one instruction.
//   asynchronously  What lies in whole runs along the reduction, as packed weights do.
//   by registers    Anything else, which is computed on the way.
class Slices {
 public:
  struct Operand {
    Expr value;  // In terms of the axes below.
    std::vector<Axis> batch;
    Axis side;   // Its rows or its columns.
    Axis block;  // Which tile of those is this block's.
    Axis depth;
    // The row or column of the tile that each position of a slice holds.
    std::function<Expr(const Expr& position)> order = std::identity();
  };

  // `ranges` knows the block's axes, its threads and `slice`, which counts the slices.
  Slices(Operand operand, int dimension, const Tiling& tiling, const Axis& slice,
         ThreadBlock& block, ir::Simplifier& ranges);

  // This and a barrier come first.
  loop::Stmts Prepare() const;
  // A slice sets out at Start. If it goes by registers, it arrives at Finish. Whatever lies outside
  // the operand is zero.
  loop::Stmts Start(const Expr& slice) const;
  loop::Stmts Finish(const Expr& slice) const;
  // Waits for one that comes in bulk.
  loop::Stmts Await(const Expr& slice) const;

  bool is_asynchronous() const { return way_ == Way::kAsynchronously; }

  // The index of a run's first element, and a load of all the run.
  Expr IndexOfRun(const Expr& slice, const Expr& run, const Expr& position) const;
  Expr LoadRun(const Expr& slice, const Expr& run, const Expr& position) const;
  const Expr& shared() const { return shared_; }

 private:
  enum class Way : uint8_t { kInBulk, kAsynchronously, kByRegisters };
  struct Place {
    Expr run;
    Expr position;
    Expr exists;  // A narrow slice has fewer runs than there are threads.
  };

  int width() const { return tiling_.width[dimension_]; }
  Expr ElementAt(const Expr& slice, const Expr& run, const Expr& position, const Expr& lane) const;
  void Pack(PlanBuilder& plan);
  // The `i`th run that this thread moves, and its elements.
  Place PlaceOf(int i) const;
  Expr RunAt(const Expr& slice, const Place& place) const;
  Expr Signal(const Expr& slice) const;

  Operand operand_;
  int dimension_;
  Tiling tiling_;
  Axis slice_;
  Expr thread_;
  ir::Simplifier& ranges_;
  Expr lane_ = ir::Var("lane");  // Within a run.
  Expr shared_;
  Expr packed_;       // A buffer of whole slices, less their padding, if there is one.
  Expr first_slice_;  // The block's, in that.
  Way way_ = Way::kByRegisters;
  Expr signals_;                 // One for each stage, if slices come in bulk.
  std::vector<Expr> in_flight_;  // A variable for each run that this thread moves.
};

}  // namespace heddle::gpu
