#include "targets/gpu/fragments.h"

#include <algorithm>
#include <utility>

namespace heddle::gpu {

Fragments::Fragments(const Tiling& tiling, DType result, const Expr& thread, ir::Simplifier& ranges)
    : tiling_(tiling),
      lanes_(std::min({Own(kAcross), 128 / BitWidth(result), 8})),
      group_(FloorDiv(thread, unit_.threads())),
      member_(FloorMod(thread, unit_.threads())),
      ranges_(ranges) {}

Expr Fragments::First(int dimension, int repeat) const {
  const int across = tiling_.groups[kAcross];
  const Expr group = dimension == kDown ? FloorDiv(group_, across) : FloorMod(group_, across);
  return (group * tiling_.Repeats(dimension) + repeat) * (dimension == kDown ? unit_.m : unit_.n);
}

Expr Fragments::Row(int row) const {
  const Layout& layout = unit_.sums.layout;
  int place = 0;
  while (Constant(Layout::Number(layout.places, layout.PositionOf(0, place), kDown)) !=
         row % PerInstruction(kDown))
    ++place;
  return ranges_.Simplify(First(kDown, row / PerInstruction(kDown)) +
                          layout.PositionOf(member_, place)[kDown]);
}

// Of a group's columns, each of its threads in turn has a vector.
Expr Fragments::ColumnOf(const Expr& group, const Expr& thread, const Expr& own) const {
  const int threads = Layout::Count(unit_.sums.layout.threads, kAcross);
  return ranges_.Simplify(group * Own(kAcross) * threads +
                          (FloorDiv(own, lanes_) * threads + thread) * lanes_ +
                          FloorMod(own, lanes_));
}

Expr Fragments::Column(int vector) const {
  const Layout& layout = unit_.sums.layout;
  return ColumnOf(FloorMod(group_, tiling_.groups[kAcross]),
                  Layout::Number(layout.threads, layout.PositionOf(member_, 0), kAcross),
                  vector * lanes_);
}

Expr Fragments::ColumnAt(const Expr& position) const {
  const Layout& layout = unit_.sums.layout;
  const Expr instruction = FloorDiv(position, unit_.n);
  const Layout::Position within = {0, FloorMod(position, unit_.n)};
  const int repeats = tiling_.Repeats(kAcross);
  return ColumnOf(FloorDiv(instruction, repeats), Layout::Number(layout.threads, within, kAcross),
                  FloorMod(instruction, repeats) * PerInstruction(kAcross) +
                      Layout::Number(layout.places, within, kAcross));
}

std::vector<Expr> Fragments::SumsOf(int down, int across, Sums sums) const {
  const Layout& layout = unit_.sums.layout;
  std::vector<Expr> parts;
  for (int place = 0; place < unit_.sums.size(); ++place) {
    const auto own = [&](int dimension, int repeat) {
      return repeat * PerInstruction(dimension) +
             Constant(Layout::Number(layout.places, layout.PositionOf(0, place), dimension));
    };
    const int column = own(kAcross, across);
    parts.push_back(loop::Lanes(sums(own(kDown, down), column / lanes_), column % lanes_, 1));
  }
  return parts;
}

std::vector<Expr> Fragments::OperandOf(int dimension, int repeat, int step, const Expr& slice,
                                       const Slices* slices, ExprMap& loaded,
                                       loop::Assign& loads) const {
  const loop::Fragment& fragment = dimension == kDown ? unit_.a : unit_.b;
  if (!slices) return {Broadcast(ir::Constant(fragment.dtype, 1), fragment.size())};
  const Expr first = First(dimension, repeat);
  if (unit_.reads_shared)
    return {loop::Load(slices->shared(), slices->IndexOfRun(slice, 2 * step, first)),
            tiling_.width[dimension] * tiling_.run};

  // Both operands number k as `a` does.
  const Layout& a = unit_.a.layout;
  std::vector<Expr> parts;
  for (int place = 0; place < fragment.size(); ++place) {
    const Layout::Position at = fragment.layout.PositionOf(member_, place);
    const Layout::Position k = {0, at[1 - dimension]};
    const int own =
        step * Layout::Count(a.places, kAcross) + Constant(Layout::Number(a.places, k, kAcross));
    const Expr run = own / tiling_.run * Layout::Count(a.threads, kAcross) +
                     Layout::Number(a.threads, k, kAcross);
    const Expr load = slices->LoadRun(slice, run, first + at[dimension]);
    if (!loaded.contains(load)) {
      loaded[load] = loads.vars.emplace_back(ir::Var("run", load.dtype(), tiling_.run));
      loads.values.push_back(load);
    }
    parts.push_back(loop::Lanes(loaded[load], own % tiling_.run, 1));
  }
  return parts;
}

loop::Stmts Fragments::Multiply(const Expr& slice, const Slices* left, const Slices* right,
                                Sums sums) const {
  loop::Stmts block;
  ExprMap loaded;
  for (int step = 0; step < tiling_.depth() / unit_.k; ++step) {
    for (int i = 0; i < (left ? tiling_.Repeats(kDown) : 1); ++i) {
      for (int j = 0; j < (right ? tiling_.Repeats(kAcross) : 1); ++j) {
        loop::Assign loads;
        loop::Mma mma = {&unit_, SumsOf(i, j, sums),
                         OperandOf(kDown, i, step, slice, left, loaded, loads),
                         OperandOf(kAcross, j, step, slice, right, loaded, loads)};
        if (!loads.vars.empty()) block.emplace_back(std::move(loads));
        block.emplace_back(std::move(mma));
      }
    }
  }
  return block;
}

}  // namespace heddle::gpu
