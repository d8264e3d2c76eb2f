#pragma once

#include <optional>
#include <vector>

#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// One way to see a stage as a contraction.
struct Roles {
  Expr a;
  Expr b;
  Axis column;
  std::vector<Axis> rows;   // The axes that `b` does not depend on.
  std::vector<Axis> batch;  // The rest.
  size_t groups = 0;        // How many of the last of those lie within a row of the result.
  bool constant = false;    // Whether `b` can be packed when compiling.
  // Null for plain multiply-adds. Otherwise `a` and `b` are casts, and `a` is of a load that is
  // contiguous along the innermost axis.
  const loop::MatrixUnit* unit = nullptr;

  // How many steps of the reduction one instruction takes.
  int group() const { return unit ? unit->k : 1; }
  int rows_at_once() const { return unit ? unit->m : 1; }

  // The batch, and blocks of rows and of columns, in the result's order. Threads take runs of
  // tasks, so they then write to cache lines of their own.
  std::vector<Axis> Tasks(const Axis& down, const Axis& across) const;
};

// The fastest way, if there is one that beats plain vector loops.
std::optional<Roles> ChooseRoles(const Stage& stage, const Workspace& workspace);

}  // namespace heddle::cpu
