#include "targets/llvm/schedule/prefetch.h"

#include "base/tensor.h"

namespace heddle::cpu {

loop::Stmts PrefetchEpilogue(const Stage& stage, std::span<const ExprMap> rows, const Strip& strip,
                             const Workspace& workspace, ir::Simplifier ranges) {
  std::vector<Expr> places = LoadsOf({&stage.value, 1});
  places.push_back(loop::Load(stage.buffer, stage.index));
  loop::Stmts block;
  for (const Expr& place : places) {
    const Expr& buffer = BufferOf(place);
    const Expr& index = IndexOf(place);
    // What all rows share, such as a bias, is in the cache already.
    if (workspace.IsScratch(buffer) || index.node().touches_data ||
        Substitute(index, rows.front()) == index || ir::Stride(index, strip.axis) != 1) {
      continue;
    }
    const int64_t line = kCacheLineBytes / ByteSize(place.dtype(), 1);
    for (ExprMap point : rows) {
      for (int64_t column = 0; column < int64_t{strip.vectors} * strip.lanes; column += line) {
        point[strip.axis] = strip.first + column;
        block.emplace_back(loop::Prefetch{buffer, ranges.Simplify(Substitute(index, point)),
                                          /*for_store=*/buffer == stage.buffer});
      }
    }
  }
  return block;
}

}  // namespace heddle::cpu
