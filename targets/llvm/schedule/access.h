// How a stage's loads and stores suit vectors along one of its axes.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "targets/llvm/schedule/workspace.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {

// In loads of whole vectors. A scattered access takes one for each of `lanes`.
double StoreCost(const Expr& index, const Expr& var, int lanes);
double LoadCost(const Expr& load, const Expr& var, int lanes);

// Whether the lanes of `load` follow no stride along `var`, and are too many to blend.
bool IsGather(const Expr& load, const Expr& var, int lanes);

// The innermost axis of `stage` along which all lanes of its gathers move alike, if it has any. A
// loop over that, inside the one along `var`, works out their offsets only once.
std::optional<Axis> SweepAxis(const Stage& stage, const Expr& var, int lanes);

// Some indices choose by the position along a strip, as those of reflected padding do. A strip that
// passes all their tests needs no gather.
struct Interior {
  Stage stage;  // As it is there.
  Expr condition;
};
std::optional<Interior> InteriorOf(const Stage& stage, const Strip& strip, const Expr& swept);

// Computes a square tile of a stage with no reduction, from row `first` on. What is contiguous
// along `row` is loaded that way, and transposed in registers. Returns nothing if no load is.
std::optional<loop::Stmts> TurnSquare(const Stage& stage, const Expr& row, const Expr& first,
                                      const Strip& strip, ir::Simplifier ranges);
std::vector<Expr> TurnedLoads(const Stage& stage, const Expr& row, const Expr& column, int lanes);

}  // namespace heddle::cpu
