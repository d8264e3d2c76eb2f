#include "targets/llvm/schedule/tile_unit.h"

#include <algorithm>

#include "base/tensor.h"
#include "targets/llvm/schedule/vector_loops.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

// Packing a row then takes about a sixteenth of the time of its products.
constexpr int64_t kPanelsPerTask = 8;
constexpr int64_t kMostTilesPerTask = 4;

class TileProduct {
 public:
  TileProduct(const Stage& stage, const Roles& roles, const loop::MatrixUnit& unit,
              Workspace& workspace)
      : stage_(stage), roles_(roles), unit_(unit), workspace_(workspace) {
    ExprMap renamed;
    row_ = Flatten("row", roles.rows, renamed);
    a_ = Substitute(te::Operand::Of(roles.a).Narrowed(unit.a.dtype), renamed);
    b_ = te::Operand::Of(roles.b).Narrowed(unit.b.dtype);
    stage_.axes = roles.batch;
    stage_.axes.insert(stage_.axes.end(), {row_, roles.column});
    stage_.Substitute(renamed);

    summed_ = stage_.reduction->axes;
    k_ = ir::FlattenIndex(ir::Vars(summed_), ir::Extents(summed_));
    depth_ = ir::Simplify(stage_.Depth());
    steps_ = BlocksOf(depth_, unit.k);
    most_steps_ = ir::Simplify(CeilDiv(ir::Product(te::BoundsOfBox(summed_).value()), unit.k));
    // An odd number of cache lines spreads a tile's rows over all the cache's sets.
    pitch_ = ir::Simplify((FloorDiv(most_steps_, 2) * 2 + 1) * unit.k);
  }

  Nest Schedule() && {
    const int64_t tile_bytes = ByteSize(a_.dtype(), ir::Estimate(pitch_) * unit_.m);
    const int64_t tiles = PerTask(
        row_.extent, unit_.m,
        std::clamp<int64_t>(workspace_.machine().l2_bytes / 4 / tile_bytes, 1, kMostTilesPerTask));
    const int64_t panels = PerTask(roles_.column.extent, unit_.n, kPanelsPerTask);
    const Axis down = BlocksOf(row_.extent, tiles * unit_.m);
    const Axis across = BlocksOf(roles_.column.extent, panels * unit_.n);
    Nest nest = {roles_.Tasks(down, across)};
    ranges_ = ir::Simplifier(nest.tasks);

    const Expr top = down.var * (tiles * unit_.m);
    const Expr rows = workspace_.NewScratch("rows", a_.dtype(), pitch_ * (tiles * unit_.m));
    nest.body = PackRows(rows, top, Within("row", row_.extent - top, tiles * unit_.m));

    const Axis panel =
        Within("panel", CeilDiv(roles_.column.extent, unit_.n) - across.var * panels, panels);
    const Axis tile = Within("tile", CeilDiv(row_.extent, unit_.m) - down.var * tiles, tiles);
    const Expr number = across.var * panels + panel.var;
    loop::Stmts per_panel;
    const Expr packed = PackedWeights(number);
    const Expr columns = packed ? packed : CopyPanel(number, per_panel);

    const Expr b_at = IndexOf(columns) + steps_.var * unit_.b.size();
    loop::Stmts step = packed ? PrefetchNextPanel(packed, tile, tiles) : loop::Stmts{};
    step.emplace_back(
        loop::Mma{&unit_,
                  {},
                  {loop::Load(rows, tile.var * pitch_ * unit_.m + steps_.var * unit_.k), pitch_},
                  {loop::Load(BufferOf(columns), b_at), unit_.n * word()}});
    const loop::Stmts per_tile = loop::Sequence(
        {Loops({&steps_, 1}, std::move(step)), Finish(top + tile.var * unit_.m, number * unit_.n)});
    loop::Append(per_panel, Loops({&tile, 1}, per_tile));
    loop::Append(nest.body, Loops({&panel, 1}, std::move(per_panel)));
    return nest;
  }

 private:
  // How many steps of the sum lie side by side in each column of a panel.
  int word() const { return unit_.b.layout.places[0].base; }

  static int64_t PerTask(const Expr& extent, int64_t size, int64_t most) {
    return EvenBlockSize(std::max<int64_t>(CeilDiv(extent.AsInt().value_or(size * most), size), 1),
                         most);
  }

  Axis Within(const char* name, const Expr& left, int64_t most) {
    const Axis axis = ir::MakeAxis(name, ranges_.Simplify(Min(left, most)));
    ranges_.Bind(axis);
    return axis;
  }

  loop::Stmts Assign(Stage stage) {
    stage.Transform([&](const Expr& e) { return ranges_.Simplify(e); });
    if (ir::Product(ir::Extents(stage.axes)) == 0) return {};
    Normalize(stage);
    return ScheduleVectorLoops(std::move(stage), workspace_, /*parallel=*/false).body;
  }

  // Stores `value` at `index(k)` for each point of the sum and of `line`, and zeros in the rest of
  // the unit's last step.
  loop::Stmts PackLines(const Expr& buffer, const Axis& line, const Expr& value,
                        absl::FunctionRef<Expr(const Expr& k)> index) {
    std::vector<Axis> axes = summed_;
    axes.insert(axes.begin(), line);
    const Axis spare = ir::MakeAxis("spare", ir::Simplify(steps_.extent * unit_.k - depth_));
    return loop::Sequence(
        {Assign({axes, buffer, index(k_), value}),
         Assign(
             {{line, spare}, buffer, index(depth_ + spare.var), ir::Constant(value.dtype(), 0)})});
  }

  loop::Stmts PackRows(const Expr& buffer, const Expr& top, const Axis& row) {
    return PackLines(buffer, row, Substitute(a_, {{row_.var, top + row.var}}),
                     [&](const Expr& k) { return row.var * pitch_ + k; });
  }

  // These two give the first element of a panel.
  Expr CopyPanel(const Expr& number, loop::Stmts& block) {
    const Expr buffer = workspace_.NewScratch("panel", b_.dtype(), most_steps_ * unit_.b.size());
    const Axis column = Within("column", roles_.column.extent - number * unit_.n, unit_.n);
    block = PackLines(
        buffer, column, Substitute(b_, {{roles_.column.var, number * unit_.n + column.var}}),
        [&](const Expr& k) {
          return (FloorDiv(k, word()) * unit_.n + column.var) * word() + FloorMod(k, word());
        });
    return loop::Load(buffer, 0);
  }

  Expr PackedWeights(const Expr& number) {
    const std::vector<Expr> loads = LoadsOf({&b_, 1});
    if (!roles_.constant || loads.size() != 1 || !depth_.AsInt()) return {};
    std::vector<Axis> axes = AxesIn(b_, roles_.batch);
    const Axis panel = BlocksOf(roles_.column.extent, unit_.n);
    const Axis group = ir::MakeAxis("group", ir::Simplify(steps_.extent * (unit_.k / word())));
    const Axis column = ir::MakeAxis("column", unit_.n);
    const Axis part = ir::MakeAxis("part", word());
    axes.insert(axes.end(), {panel, group, column, part});

    const Expr k = group.var * word() + part.var;
    ExprMap point = {{roles_.column.var, panel.var * unit_.n + column.var}};
    for (int i = 0; const Expr& index : ir::UnflattenIndex(k, ir::Extents(summed_)))
      point[summed_[i++].var] = index;
    const Expr value = ir::Simplifier(axes).Simplify(
        If(Lt(k, depth_), Substitute(b_, point), ir::Constant(b_.dtype(), 0)));
    const std::vector<Expr> moved = LoadsOf({&value, 1});
    const auto is_known = [&](const Expr& var) {
      const auto axis = std::ranges::find(axes, var, &Axis::var);
      return var == BufferOf(loads[0]) || (axis != axes.end() && axis->extent.AsInt());
    };
    if (moved.size() != 1 || Contains(value, ExprKind::kSymbol) ||
        !std::ranges::all_of(Collect(value, ExprKind::kVar), is_known) ||
        AxesIn(value, std::array{group, column, part}).size() < 3) {
      return {};
    }
    return Substitute(workspace_.Pack(value, axes),
                      {{panel.var, number}, {group.var, 0}, {column.var, 0}, {part.var, 0}});
  }

  // Each step of each tile fetches its share of the weights that come next.
  loop::Stmts PrefetchNextPanel(const Expr& packed, const Axis& tile, int64_t tiles) const {
    const int64_t line = kCacheLineBytes / ByteSize(packed.dtype(), 1);
    const int64_t share = CeilDiv(unit_.b.size() / line, std::max<int64_t>(tiles, 2));
    const Expr first = IndexOf(packed) + steps_.extent * unit_.b.size() +
                       (tile.var * steps_.extent + steps_.var) * (share * line);
    loop::Stmts block;
    for (int64_t i = 0; i < share; ++i)
      block.emplace_back(loop::Prefetch{BufferOf(packed), ir::Simplify(first + i * line)});
    return block;
  }

  // Applies the epilogue to the unit's sums, which start at this row and column.
  loop::Stmts Finish(const Expr& top, const Expr& left) {
    const Expr sums = workspace_.NewScratch("sums", unit_.sums.dtype, unit_.sums.size());
    const Axis row = Within("row", row_.extent - top, unit_.m);
    const Axis column = Within("column", roles_.column.extent - left, unit_.n);
    Expr sum = loop::Load(sums, row.var * unit_.n + column.var);
    for (const Expr& initial : stage_.reduction->initial) sum = initial + sum;
    Stage epilogue = {.axes = {row, column},
                      .buffer = stage_.buffer,
                      .index = stage_.index,
                      .value = Substitute(stage_.value, {{stage_.reduced, sum}}),
                      .exists = stage_.exists};
    epilogue.Substitute({{row_.var, top + row.var}, {roles_.column.var, left + column.var}});
    return loop::Sequence({{loop::Async{loop::Async::kDrainSums, {loop::Load(sums, 0)}}},
                           Assign(std::move(epilogue))});
  }

  Stage stage_;
  const Roles& roles_;
  const loop::MatrixUnit& unit_;
  Workspace& workspace_;
  Axis row_;
  Expr a_;  // In the unit's types.
  Expr b_;
  std::vector<Axis> summed_;
  Expr k_;  // The position among their points.
  Expr depth_;
  Axis steps_;  // Of the unit.
  Expr most_steps_;
  Expr pitch_;  // Between packed rows.
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> ScheduleOnTileUnit(const Stage& stage, const Roles& roles,
                                       Workspace& workspace) {
  for (const loop::MatrixUnit* unit : workspace.machine().tile_units) {
    // With a quarter of its rows, and half of its columns and steps, it still beats vectors.
    const bool is_filled = 4 * EstimatePoints(roles.rows) >= unit->m &&
                           2 * ir::Estimate(roles.column.extent) >= unit->n &&
                           2 * ir::Estimate(stage.Depth()) >= unit->k;
    if (is_filled && unit->sums.dtype == roles.a.dtype() &&
        te::Operand::Of(roles.a).Narrowed(unit->a.dtype) &&
        te::Operand::Of(roles.b).Narrowed(unit->b.dtype)) {
      return TileProduct(stage, roles, *unit, workspace).Schedule();
    }
  }
  return std::nullopt;
}

}  // namespace heddle::cpu
