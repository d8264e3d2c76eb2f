#pragma once

#include <vector>

#include "targets/llvm/schedule/workspace.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {

// The operand of a contraction that a tile reads as vectors, for the columns of one task.
class Panel {
 public:
  // `value` is in terms of `steps`, which are the reduction's axes, and of `place`, which runs
  // across the panel. Its vectors have `lanes` places.
  Panel(Expr value, std::vector<Axis> steps, Axis place, int lanes, Workspace& workspace);

  // Lays out the constants that it reads in the order of use. `panels` are the axes that tell one
  // panel from another.
  void PackWhenCompiling(std::span<const Axis> panels);

  const Expr& value() const { return value_; }
  bool is_packed() const { return static_cast<bool>(streamed_); }

  // Stores the first `count` places, or all, in the task's scratch. `copied` reads them from there.
  loop::Stmts Copy(int vectors, const Expr& count, const ir::Simplifier& ranges);
  Expr copied() const { return loop::Load(copy_.buffer, copy_.index); }

  // Weights come from memory, so each of `tiles` fetches its share of the panel that is used next.
  // After the last panel that is the next kernel's first, since weights are stored in order of use.
  // `k` is the innermost step.
  loop::Stmts PrefetchNext(const Expr& tile, const Expr& tiles, const Expr& k) const;

  // The same for a panel that tasks copy, and what it will be copied from once `next` has been
  // substituted. This fetches one line, and is for every `interval`th step.
  loop::Stmts PrefetchSource(const ExprMap& next, const Expr& tile, const Expr& k,
                             int interval) const;

 private:
  std::vector<Axis> Axes() const;
  // Whether the value is contiguous along the innermost step, rather than across the panel.
  bool LiesAlongSteps() const;
  // Copies a square of a vector's places and as many steps, from `first_step` on.
  loop::Stmts CopySquare(const Expr& first_place, const Expr& first_step, const Expr& count,
                         ir::Simplifier ranges) const;

  Expr value_;
  std::vector<Axis> steps_;
  Axis place_;
  int lanes_;
  Workspace& workspace_;
  Expr streamed_;  // The load of the largest packed constant, if there is one.
  Expr panel_;     // The variable that counts its panels.
  Stage copy_;
};

}  // namespace heddle::cpu
