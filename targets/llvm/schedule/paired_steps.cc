#include "targets/llvm/schedule/paired_steps.h"

#include <algorithm>
#include <array>
#include <vector>

#include "targets/llvm/schedule/prefetch.h"
#include "targets/llvm/schedule/rows.h"
#include "targets/llvm/schedule/tile_shape.h"
#include "targets/schedule/tile.h"
#include "targets/schedule/vectorize.h"

namespace heddle::cpu {
namespace {

constexpr int kMostRows = TileShape::kMostRows;
constexpr int64_t kTilesPerTask = 16;
// A cache line of results, if those are bytes.
constexpr int64_t kColumnsPerTask = 64;

// The parts of the stage.
struct Operands {
  static std::optional<Operands> Of(const Stage& stage, const loop::MatrixUnit& unit,
                                    const Workspace& workspace) {
    if (!stage.reduction || stage.reduced.dtype() != DType::kI32) return std::nullopt;
    std::optional<te::Contraction> c = te::Contraction::Of(stage.axes, *stage.reduction);
    if (!c || c->summed.size() != 4 || !c->condition.is(ExprKind::kLt)) return std::nullopt;
    if (te::Uncast(c->a).dtype() != unit.a.dtype) c = c->Transposed();
    Operands o = {.a = te::Uncast(c->a), .b = te::Uncast(c->b), .count = c->condition.operand(1)};
    if (!o.a.is(ExprKind::kLoad) || o.a.dtype() != unit.a.dtype || !o.b.is(ExprKind::kLoad) ||
        !workspace.FactsOf(BufferOf(o.b)).light) {
      return std::nullopt;
    }
    const auto find = [&](const std::vector<Axis>& axes, int stride, int extent) {
      const auto found = std::ranges::find_if(axes, [&](const Axis& axis) {
        return ir::Stride(IndexOf(o.b), axis.var) == stride && axis.extent == extent;
      });
      return found == axes.end() ? Axis() : *found;
    };
    o.byte = find(c->summed, 1, 2);
    o.step = find(c->summed, 2, 2);
    o.half = find(c->summed, 4, 2);
    o.column = find(c->columns, 8, unit.n);
    const auto pair = std::ranges::find(c->summed, c->condition.operand(0), &Axis::var);
    if (!o.byte.var || !o.step.var || !o.half.var || !o.column.var || pair == c->summed.end())
      return std::nullopt;
    o.pair = *pair;
    std::vector<Axis> all = stage.axes;
    all.insert(all.end(), c->summed.begin(), c->summed.end());
    const Expr four = Substitute(IndexOf(o.b), {{o.byte.var, 0}, {o.step.var, 0}});
    o.offset = TermsIn(IndexOf(o.a), o.pair.var);
    o.a = loop::Load(BufferOf(o.a), ir::Simplify(IndexOf(o.a) - o.offset));
    const bool suits =
        AxesIn(o.offset, c->rows).empty() && !Contains(o.a, o.step.var) &&
        !Contains(o.a, o.pair.var) && AxesIn(o.offset, std::array{o.half, o.byte}).empty() &&
        ir::Stride(IndexOf(o.a), o.byte.var) == 1 && ir::Stride(IndexOf(o.a), o.half.var) == 2 &&
        ir::Simplify(FloorMod(four, 4)) == 0 && workspace.CanPack(o.b, all) &&
        AxesIn(o.count, c->summed).empty() && AxesIn(o.count, c->rows).empty() &&
        !Contains(o.count, o.column.var);
    return suits ? std::optional(o) : std::nullopt;
  }

  Expr a;
  Expr offset;  // What a step adds to the index of `a`.
  Expr b;
  Expr count;  // Of the pairs that a panel has.
  Axis column;
  Axis pair;
  Axis step;
  Axis half;
  Axis byte;
};

// A tile is one vector wide, since each panel reads its rows in an order of its own. So that those
// are in the first-level cache, a task takes each tile's rows across all of its panels.
class PairedProduct {
 public:
  PairedProduct(Stage stage, const Operands& operands, const loop::MatrixUnit& unit,
                Workspace& workspace)
      : stage_(std::move(stage)), o_(operands), unit_(unit), workspace_(workspace) {
    std::vector<Axis> rows;
    std::vector<Axis> panels;
    for (const Axis& axis : stage_.axes) {
      if (axis.var != o_.column.var) (Contains(o_.b, axis.var) ? panels : rows).push_back(axis);
    }
    ExprMap renamed;
    row_ = Flatten("row", rows, renamed);
    panel_ = Flatten("panel", panels, renamed);
    stage_.axes = {row_, panel_, o_.column};
    stage_.Substitute(renamed);
    ir::Simplifier ranges(stage_.axes);
    for (Expr* e : {&o_.a, &o_.offset, &o_.b, &o_.count})
      *e = ranges.Simplify(Substitute(*e, renamed));
    o_.a = Substitute(o_.a, {{o_.half.var, 0}, {o_.byte.var, 0}});
    o_.b = Substitute(
        workspace.Pack(o_.b, std::array{panel_, o_.pair, o_.step, o_.column, o_.half, o_.byte}),
        {{o_.column.var, 0}, {o_.half.var, 0}, {o_.byte.var, 0}});
    height_ = static_cast<int>(
        EvenBlockSize(std::max<int64_t>(row_.extent.AsInt().value_or(kMostRows), 1), kMostRows));
    panels_ = EvenBlockSize(*panel_.extent.AsInt(), kColumnsPerTask / unit.n);
  }

  Nest Schedule() && {
    const std::optional<int64_t> rows = row_.extent.AsInt();
    const int64_t tiles =
        rows ? EvenBlockSize(CeilDiv(*rows, height_), kTilesPerTask) : kTilesPerTask;
    const Axis down = BlocksOf(row_.extent, tiles * height_);
    across_ = BlocksOf(panel_.extent, panels_);
    ranges_ = ir::Simplifier(std::array{down, across_, panel_});
    const Expr top = down.var * (tiles * height_);
    const Expr count = ranges_.Simplify(Min(row_.extent - top, tiles * height_));
    const Axis tile = ir::MakeAxis("tile", ranges_.Simplify(FloorDiv(count, height_)));
    Nest nest = {{down, across_}};
    if (tile.extent != 0)
      nest.body =
          Loops({&tile, 1}, Rows(top + tile.var * height_, height_, height_, Eq(tile.var, 0)));

    const Expr left = rows ? Expr(*rows % height_) : FloorMod(count, height_);
    const auto last = [&](const Expr& some, int height) {
      return Rows(top + tile.extent * height_, some, height, Eq(tile.extent, 0));
    };
    // A decoder has a row for each sequence, so the fewest get code of their own.
    loop::Append(nest.body,
                 loop::Branch(ranges_.Simplify(Eq(down.var, down.extent - 1)),
                              LastRows(left, std::array{1, 2, 4, height_ - 1}, ranges_, last)));
    return nest;
  }

 private:
  // Computes `count` rows from `first` on. A tile that `leads` its task finds the weights in
  // memory, and prefetches. In the others that would only take up slots.
  loop::Stmts Rows(const Expr& first, const Expr& count, int height, const Expr& leads) {
    const Strip strip = {o_.column.var, 0, 1, unit_.n};
    Tile tile(stage_, RowsOfTile(row_, first, count, height), strip, ranges_);

    // Where a row starts is worked out once, and where a step does once for all rows.
    loop::Stmts starts;
    loop::Stmts pair;
    std::array<Expr, 2> offsets;
    for (int step = 0; Expr& offset : offsets) {
      offset = ir::Var("offset");
      pair.emplace_back(
          loop::Let{offset, tile.InRow(Substitute(o_.offset, {{o_.step.var, step++}}), 0)});
    }
    for (int row = 0; row < height; ++row) {
      const Expr start = ir::Var("start");
      starts.emplace_back(loop::Let{start, tile.InRow(IndexOf(o_.a), row)});
      const Expr halves = ir::Var("halves", DType::kI16, 2 * unit_.n);
      pair.emplace_back(loop::Assign{{halves}, {Broadcast(ir::Int(DType::kI16, 0), 2 * unit_.n)}});
      for (int step = 0; step < 2; ++step) {
        const Expr weights = ir::Simplify(Substitute(IndexOf(o_.b), {{o_.step.var, step}}));
        pair.emplace_back(
            loop::Mma{&unit_,
                      {halves},
                      {loop::Load(BufferOf(o_.a), loop::Ramp(start + offsets[step], 1, unit_.k))},
                      {loop::Load(BufferOf(o_.b), loop::Ramp(weights, 1, unit_.b.size()))}});
      }
      pair.emplace_back(loop::Mma{FindUnit(workspace_.machine().units, DType::kI16, DType::kI16),
                                  {tile.Accumulators(row, 0)[0]},
                                  {Broadcast(ir::Int(DType::kI16, 1), 2)},
                                  {halves}});
    }
    const Expr begin = across_.var * panels_;
    const Axis pairs = {o_.pair.var, Min(o_.count, o_.pair.extent)};
    const loop::Prefetch ahead = {
        BufferOf(o_.b),
        ir::Simplify(Substitute(IndexOf(o_.b), {{o_.step.var, 0}}) + kPrefetchBytes)};
    const loop::Stmts sum =
        loop::Branch(ranges_.Simplify(leads), Loops({&pairs, 1}, loop::Sequence({{ahead}, pair})),
                     Loops({&pairs, 1}, pair));
    return {loop::For{panel_.var, begin, ranges_.Simplify(Min(begin + panels_, panel_.extent)),
                      loop::Sequence({starts, {tile.Start()}, sum, tile.Finish()})}};
  }

  Stage stage_;
  Operands o_;  // `a` and `b` are loads of only the first elements of their fragments.
  const loop::MatrixUnit& unit_;
  Workspace& workspace_;
  Axis row_;
  Axis panel_;
  Axis across_;
  int height_;
  int64_t panels_;  // In a task.
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> SchedulePairedSteps(const Stage& stage, Workspace& workspace) {
  const loop::MatrixUnit* unit =
      FindUnit(workspace.machine().saturating_units, DType::kU8, DType::kI8);
  const std::optional<Operands> operands =
      unit ? Operands::Of(stage, *unit, workspace) : std::nullopt;
  if (!operands) return std::nullopt;
  return PairedProduct(stage, *operands, *unit, workspace).Schedule();
}

}  // namespace heddle::cpu
