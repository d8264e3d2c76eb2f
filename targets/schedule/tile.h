#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/kernel/loop.h"
#include "ir/kernel/stage.h"

namespace heddle::schedule {

// Consecutive points of one axis, as whole vectors.
struct Strip {
  Expr axis;  // The variable; undefined for a single scalar.
  Expr first = 0;
  int vectors = 1;
  int lanes = 1;
  Expr count;  // If defined, how many of the points exist: at least one. The rest are masked.
};

// A register tile: the rows and the strip of a stage that are computed together. Schedules differ
// in the loops that they put around these statements.
class Tile {
 public:
  // Each row gives values to some of the stage's variables. `ranges` knows the enclosing loops.
  Tile(const Stage& stage, std::vector<ExprMap> rows, const Strip& strip, ir::Simplifier ranges);

  // Evaluates `e` in one row, as a scalar.
  Expr InRow(const Expr& e, int row);

  // Sets the accumulators, one per row and vector, to the reduction's starting state.
  loop::Assign Start();
  // Combines one point of `reduction`, which is the stage's or a variant of it, into each
  // accumulator. `point` gives values to reduction axes that are not loop variables.
  loop::Assign Update(const te::Reduction& reduction, const Strip& strip,
                      const ExprMap& point = {});
  // The same for `unit.k` points of a sum of products of casts, on a unit of one thread. The
  // first operand is of the first of that many adjacent elements, and the second's vectors are the
  // unit's fragments. A unit of two rows needs the accumulators paired.
  loop::Stmts Multiply(const te::Reduction& reduction, const loop::MatrixUnit& unit,
                       const ExprMap& point);
  // Has each two rows' accumulators hold squares of 2 by 2 instead, or undoes that.
  loop::Assign Pair() const;
  // Combines the accumulators of `part` into this tile's. It has the same shape, and began with
  // StartLanes.
  loop::Assign Absorb(const Tile& part) const;
  // Applies the epilogue, and stores the tile. If it is one vector wide, `vectors` may give each
  // row's values of some variables.
  loop::Stmts Finish(std::span<const ExprMap> vectors = {});

  // The counterparts of Start and Finish for a strip along a reduction axis, where a row's lanes
  // all belong to one result.
  loop::Assign StartLanes();
  loop::Stmts FinishLanes();

  // Runs the loops that `reduce` makes of `guarded`. If that tests for padding, tiles that touch
  // none take a second version of the loops, with no tests.
  loop::Stmts AvoidingGuards(const te::Reduction& guarded,
                             absl::FunctionRef<loop::Stmts(const te::Reduction&)> reduce);

  // The accumulators of one cell: a variable per component of the reduction.
  const std::vector<Expr>& Accumulators(int row, int vector) const {
    return accumulators_[row * strip_.vectors + vector];
  }

 private:
  class Cell;
  Cell At(int row, int vector, const Strip& strip, const ExprMap& point = {});
  loop::Assign Initialize(const std::vector<Expr>& state);

  const Stage& stage_;
  std::vector<ExprMap> rows_;
  Strip strip_;
  ir::Simplifier ranges_;
  Expr lane_ = ir::Var("lane");
  std::vector<std::vector<Expr>> accumulators_;  // A variable per component, for each cell.
};

// A condition without `axes` that implies `test` at all their points, if `test` is linear in them.
std::optional<Expr> HoldsThroughout(const Expr& test, std::span<const Axis> axes);

// `e`, which has one lane, as the kernel IR has it: with predicates in the place of guards.
Expr Scalar(const Expr& e);

// Gives the variables of `axes` the point that is number `position` in row-major order.
loop::Stmts Decompose(const Expr& position, std::span<const Axis> axes);

// Nests `body` in a loop per axis, the first outermost.
loop::Stmts Loops(std::span<const Axis> axes, loop::Stmts body);

// Loops over `axis` with its body repeated `factor` times, or wholly if it is as short as two such
// steps. `step` gets the axis's value, and that value's place within the repeat.
loop::Stmts Unrolled(const Axis& axis, int factor,
                     absl::FunctionRef<loop::Stmts(const Expr& value, int place)> step);

}  // namespace heddle::schedule
