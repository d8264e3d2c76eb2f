// How contractions cover their rows with register tiles.

#pragma once

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "targets/llvm/schedule/workspace.h"

namespace heddle::cpu {

// The rows of a tile that computes `count` from `first` on. It repeats the last up to its `height`.
std::vector<ExprMap> RowsOfTile(const Axis& row, const Expr& first, const Expr& count, int height);

// Computes the `count` rows that whole tiles have left, which may be none, with one call of `tile`.
// Unless `count` is a constant, that has the first of the ascending `heights` that is enough.
loop::Stmts LastRows(const Expr& count, std::span<const int> heights, ir::Simplifier& ranges,
                     absl::FunctionRef<loop::Stmts(const Expr& count, int height)> tile);

}  // namespace heddle::cpu
