#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/kernel/stream.h"
#include "targets/schedule/plan_builder.h"

namespace heddle::schedule {

// What a target decides of a stream.
struct StreamOptions {
  int64_t rows = 1;                    // Of a task.
  int64_t keys = 1;                    // Of a block.
  int64_t rows_at_once = rows;         // That go from scores to weights together.
  int64_t fewest_to_skip = 2;          // With fewer blocks of keys, none is tested.
  Expr (*exp)(const Expr&) = ir::Exp;  // Of what is not positive.
  // Returns the loops that compute a stage within a task. `next` turns the variables of this block
  // into those of the next, for the sake of prefetching.
  absl::FunctionRef<loop::Stmts(Stage, const ExprMap& next)> compute;
  loop::Stmts barrier;  // What makes a stage's results visible to the whole task.
  // Adds a step ahead of the stream's, each of whose tasks computes some stages.
  absl::FunctionRef<void(std::vector<Axis> tasks, std::vector<Stage>)> add_step;
};

// Some consecutive points of an axis.
struct Block {
  // `whole` has no more points than `bound`.
  Block(const Axis& whole, int64_t most, int64_t bound = INT64_MAX);

  int64_t size;
  Axis number;
  Expr first;
  Axis axis;  // Within the block.
};

// The task that takes one block of a stream's rows, as it is at one block of the keys.
class StreamTask {
 public:
  StreamTask(const Stream& stream, const StreamOptions& options, PlanBuilder& plan);

  // The axes that tell one task from another.
  std::vector<Axis> Axes() const;
  // An expression of the stream's, over the axes within the blocks.
  Expr Local(const Expr& e) const;
  // A load from new scratch memory that has an element for each point of `axes`.
  Expr Scratch(const char* name, DType dtype, const std::vector<Axis>& axes) const;

  // The stage that gives `place`, which is a load, a value at each point of `axes`.
  Stage StageOf(const Expr& place, const std::vector<Axis>& axes, const Expr& value) const;
  loop::Stmts Run(Stage stage) const;
  loop::Stmts Compute(const Expr& place, const std::vector<Axis>& axes, const Expr& value) const {
    return Run(StageOf(place, axes, value));
  }

  // What exponentials are taken against: the peak, but finite before any score has been.
  static Expr Reference(const Expr& peak);

  const Stream& stream;
  const StreamOptions& options;
  PlanBuilder& plan;
  const Block rows;
  const Block keys;

 private:
  ExprMap next_;
};

}  // namespace heddle::schedule
