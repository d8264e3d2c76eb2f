#include "targets/llvm/schedule/panel.h"

#include <utility>

namespace heddle::cpu {

Panel::Panel(Expr value, std::vector<Axis> steps, Axis place, int lanes, Workspace& workspace)
    : value_(std::move(value)),
      steps_(std::move(steps)),
      place_(std::move(place)),
      lanes_(lanes),
      workspace_(workspace) {}

std::vector<Axis> Panel::Axes() const {
  std::vector<Axis> axes = steps_;
  axes.push_back(place_);
  return axes;
}

void Panel::PackWhenCompiling(std::span<const Axis> panels) {
  panel_ = panels.back().var;
  std::vector<Axis> order(panels.begin(), panels.end());
  for (const Axis& axis : Axes()) order.push_back(axis);
  ExprMap packed;
  int64_t largest = 0;
  for (const Expr& load : LoadsOf({&value_, 1})) {
    if (!Contains(load, place_.var)) continue;
    packed[load] = workspace_.Pack(load, order);
    if (const int64_t size = EstimatePoints(AxesIn(load, steps_)); size > largest) {
      largest = size;
      streamed_ = packed[load];
    }
  }
  value_ = Substitute(value_, packed);
}

loop::Stmts Panel::Copy(int vectors, const Expr& count, const ir::Simplifier& ranges) {
  if (!copy_.buffer) {
    const ir::Shape shape = ir::Extents(Axes());
    copy_ = {.buffer = workspace_.NewScratch("panel", value_.dtype(), ir::Product(shape)),
             .index = ir::FlattenIndex(ir::Vars(Axes()), shape),
             .value = value_};
  }
  // Packed constants are padded. Otherwise the spare lanes are cleared, since stale bits could be
  // slow denormals.
  const bool clears = count && !is_packed();
  const Strip whole = {place_.var, 0, vectors, lanes_};
  const Strip strip = {place_.var, 0, vectors, lanes_, clears ? count : Expr()};
  Stage clear = copy_;
  clear.value = ir::Constant(value_.dtype(), 0);
  // A short innermost axis may pick parts of a byte. Unrolling makes its shifts constant.
  const Axis& inner = steps_.back();
  const auto step = [&](const Expr& k, int) {
    const std::vector<ExprMap> row = {{{inner.var, k}}};
    loop::Stmts block = clears ? Tile(clear, row, whole, ranges).Finish() : loop::Stmts{};
    loop::Append(block, Tile(copy_, row, strip, ranges).Finish());
    return block;
  };
  return Loops(std::span(steps_).first(steps_.size() - 1), Unrolled(inner, 1, step));
}

loop::Stmts Panel::PrefetchNext(const Expr& tile, int64_t tiles, const Expr& k) const {
  const ir::Shape extents = ir::Extents(steps_);
  const std::optional<int64_t> depth = ir::Product(extents).AsInt();
  if (!streamed_ || !depth) return {};
  std::vector<Expr> point = ir::Vars(steps_);
  ExprMap origin = {{place_.var, 0}, {panel_, panel_ + 1}};
  for (const Expr& var : point) origin[var] = 0;
  point.back() = k;
  const Expr step = tile * *depth + ir::FlattenIndex(point, extents);
  const int64_t stride = CeilDiv(*place_.extent.AsInt(), tiles);
  return {loop::Prefetch{BufferOf(streamed_),
                         ir::Simplify(Substitute(IndexOf(streamed_), origin) + step * stride)}};
}

}  // namespace heddle::cpu
