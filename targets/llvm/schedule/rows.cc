#include "targets/llvm/schedule/rows.h"

#include <algorithm>

namespace heddle::cpu {

std::vector<ExprMap> RowsOfTile(const Axis& row, const Expr& first, const Expr& count, int height) {
  std::vector<ExprMap> rows(height);
  for (int i = 0; i < height; ++i) rows[i][row.var] = first + Min(i, count - 1);
  return rows;
}

loop::Stmts LastRows(const Expr& count, std::span<const int> heights, ir::Simplifier& ranges,
                     absl::FunctionRef<loop::Stmts(const Expr& count, int height)> tile) {
  if (count == 0) return {};
  if (count.AsInt()) return tile(count, static_cast<int>(*count.AsInt()));
  loop::Stmts block;
  for (int least = 1; const int height : heights) {
    const int most = std::min(height, heights.back());
    const Expr is_it = ranges.Simplify(And(Le(least, count), Le(count, most)));
    if (least <= most && is_it != ir::Bool(false))
      loop::Append(block, loop::Branch(is_it, tile(least == most ? Expr(most) : count, most)));
    least = most + 1;
  }
  return block;
}

}  // namespace heddle::cpu
