#include "targets/llvm/schedule/panel.h"

#include <algorithm>
#include <utility>

#include "base/tensor.h"
#include "targets/schedule/vectorize.h"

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
    const ir::Shape shape = te::BoundsOfBox(Axes()).value();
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

  Axis inner = steps_.back();
  Expr done = 0;
  loop::Stmts body;
  if (!is_packed() && LiesAlongSteps()) {
    const std::array squares = {
        ir::MakeAxis("vector", vectors),
        ir::MakeAxis("square", ir::Simplify(FloorDiv(inner.extent, lanes_)))};
    body =
        Loops(squares, CopySquare(squares[0].var * lanes_, squares[1].var * lanes_, count, ranges));
    done = squares[1].extent * lanes_;
    inner.extent = ir::Simplify(inner.extent - done);
  }
  // A short innermost axis may pick parts of a byte. Unrolling makes its shifts constant.
  const auto step = [&](const Expr& k, int) {
    const std::vector<ExprMap> row = {{{inner.var, done + k}}};
    loop::Stmts block = clears ? Tile(clear, row, whole, ranges).Finish() : loop::Stmts{};
    loop::Append(block, Tile(copy_, row, strip, ranges).Finish());
    return block;
  };
  loop::Append(body, Unrolled(inner, 1, step));
  return Loops(std::span(steps_).first(steps_.size() - 1), std::move(body));
}

bool Panel::LiesAlongSteps() const {
  const Axis& inner = steps_.back();
  const auto is_along = [&](const Expr& load) {
    const std::optional<Expr> across = ir::Stride(IndexOf(load), place_.var);
    return across && *across != 1 && ir::Stride(IndexOf(load), inner.var) == 1;
  };
  return BitWidth(value_.dtype()) >= 32 && ir::Estimate(inner.extent) >= lanes_ &&
         std::ranges::all_of(LoadsOf({&value_, 1}), is_along);
}

loop::Stmts Panel::CopySquare(const Expr& first_place, const Expr& first_step, const Expr& count,
                              ir::Simplifier ranges) const {
  const Expr& step = steps_.back().var;
  const Expr lane = ir::Var("lane");
  ranges.Bind({lane, lanes_});
  Vectorizer vectorizer(lane, lanes_, ir::Bool(true));
  const auto at = [&](const Expr& e, const Expr& place, const Expr& k) {
    return ranges.Simplify(
        Substitute(e, {{place_.var, first_place + place}, {step, first_step + k}}));
  };
  const Expr value =
      count ? If(Lt(place_.var, count), value_, ir::Constant(value_.dtype(), 0)) : value_;
  std::vector<Expr> vectors;
  for (int i = 0; i < lanes_; ++i)
    vectors.push_back(Broadcast(vectorizer.Vectorize(at(value, i, lane)), lanes_));

  loop::Assign turn = {.values = Transposed(std::move(vectors))};
  loop::Stmts stores;
  for (int i = 0; i < lanes_; ++i) {
    stores.emplace_back(
        loop::Store{copy_.buffer, vectorizer.VectorizeIndex(at(copy_.index, lane, i)),
                    turn.vars.emplace_back(ir::Var("turned", value.dtype(), lanes_))});
  }
  stores.insert(stores.begin(), std::move(turn));
  return stores;
}

loop::Stmts Panel::PrefetchNext(const Expr& tile, const Expr& tiles, const Expr& k) const {
  const ir::Shape extents = ir::Extents(steps_);
  const std::optional<int64_t> depth = ir::Product(extents).AsInt();
  if (!streamed_ || !depth) return {};
  std::vector<Expr> point = ir::Vars(steps_);
  ExprMap origin = {{place_.var, 0}, {panel_, panel_ + 1}};
  for (const Expr& var : point) origin[var] = 0;
  point.back() = k;
  const Expr step = tile * *depth + ir::FlattenIndex(point, extents);
  const Expr stride = CeilDiv(place_.extent, tiles);
  return {loop::Prefetch{BufferOf(streamed_),
                         ir::Simplify(Substitute(IndexOf(streamed_), origin) + step * stride)}};
}

loop::Stmts Panel::PrefetchSource(const ExprMap& next, const Expr& tile, const Expr& k,
                                  int interval) const {
  const std::vector<Expr> loads = LoadsOf({&value_, 1});
  if (next.empty() || loads.size() != 1 || steps_.size() != 1) return {};
  const Expr index = Substitute(IndexOf(loads[0]), next);
  const std::vector<Axis> axes = Axes();
  const ir::Shape bounds = te::BoundsOfBox(axes).value();
  const int along = ir::Stride(index, place_.var) == 1 ? 1 : 0;
  if (index == IndexOf(loads[0]) || index.node().touches_data ||
      ir::Stride(index, axes[along].var) != 1 || !ir::Product(bounds).AsInt()) {
    return {};
  }
  const int64_t per_line = kCacheLineBytes / ByteSize(loads[0].dtype(), 1);
  const int64_t lines = CeilDiv(*bounds[along].AsInt(), per_line);
  const Expr turn =
      ir::Simplify(tile * CeilDiv(*bounds[0].AsInt(), interval) + FloorDiv(k, interval));
  const Expr run = Min(FloorDiv(turn, lines), bounds[1 - along] - 1);
  const ExprMap place = {{axes[along].var, FloorMod(turn, lines) * per_line},
                         {axes[1 - along].var, run}};
  return {loop::Prefetch{BufferOf(loads[0]), ir::Simplify(Substitute(index, place))}};
}

}  // namespace heddle::cpu
