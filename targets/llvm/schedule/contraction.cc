#include "targets/llvm/schedule/contraction.h"

#include <algorithm>
#include <deque>

#include "targets/llvm/schedule/padding.h"
#include "targets/llvm/schedule/panel.h"
#include "targets/llvm/schedule/prefetch.h"
#include "targets/llvm/schedule/roles.h"
#include "targets/llvm/schedule/rows.h"
#include "targets/llvm/schedule/tile_shape.h"
#include "targets/llvm/schedule/tile_unit.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

constexpr int kUnroll = 4;
// A tile with no more rows than this reads weights as fast as memory gives them, and prefetching
// only gets in the way of the hardware's own.
constexpr size_t kMostStreamingRows = 2;
// With fewer accumulators than this, each multiply-add waits for the one before.
constexpr int kSumsInFlight = 8;
// With fewer rows than this, a task waits for its weights to come from memory.
constexpr int kFewestRowsInBlock = 48;
// A user who says that there are never more rows than this cares about few.
constexpr int kLongestShortRange = 4096;

// Loops over `axis` from several places at once. A core has more fetches in flight for a few
// streams than for one.
loop::Stmts InStreams(const Axis& axis, absl::FunctionRef<loop::Stmts(const Expr&, int)> step) {
  constexpr int64_t kShortestStream = 32;
  constexpr int kStreams = 2;
  const int64_t extent = axis.extent.AsInt().value_or(0);
  const int64_t length = extent / kStreams;
  if (length < kShortestStream) return Unrolled(axis, kUnroll, step);
  const Axis along = ir::MakeAxis("along", length);
  loop::Stmts turns;
  for (int i = 0; i < kStreams; ++i) loop::Append(turns, step(along.var + i * length, i));
  loop::Stmts block = Loops({&along, 1}, std::move(turns));
  for (int64_t k = kStreams * length; k < extent; ++k) loop::Append(block, step(k, 0));
  return block;
}

// A task computes one panel's columns for one block of rows, a tile at a time.
class Contraction {
 public:
  Contraction(const Stage& stage, const Roles& roles, Workspace& workspace, const ExprMap& next)
      : stage_(stage), roles_(roles), workspace_(workspace), next_(next) {
    const DType dtype = roles.b.dtype();
    Machine machine = workspace.machine();
    // Products may need a register on their way to the sums.
    if (roles.unit && !roles.unit->accumulates) --machine.registers;
    if (roles.unit) machine.registers -= machine.registers_beside_units;
    const int lanes = machine.Lanes(dtype);
    row_ = Flatten("row", roles.rows, renamed_);
    shape_ = ChooseTileShape(machine, dtype, ir::Estimate(row_.extent),
                             ir::Estimate(roles.column.extent), roles.rows_at_once());
    width_ = shape_.vectors * lanes;
    strip_ = {ir::Var("column"), 0, shape_.vectors, lanes};
    panels_ = BlocksOf(roles.column.extent, width_);
    const Expr tiles = ir::Simplify(CeilDiv(row_.extent, shape_.rows));
    const Expr tiles_per_block = ChooseTilesPerBlock(tiles);
    block_ = ir::MakeAxis("block", ir::Simplify(CeilDiv(tiles, tiles_per_block)));
    tiles_per_block_ = tiles_per_block.AsInt() ? tiles_per_block : ir::Var("tiles_per_block");
    if (!tiles_per_block.AsInt()) head_ = {loop::Let{tiles_per_block_, tiles_per_block}};
  }

  Nest Schedule() && {
    RenameAxes();
    if (roles_.constant) HoistGuardOfWeights();
    is_inside_ = AllOf(
        NeededTests(reduction(), workspace_, std::array{reduction().axes.back().var, strip_.axis}));
    MakePanel();
    Nest nest = {roles_.Tasks(block_, panels_)};
    ranges_ = ir::Simplifier(nest.tasks);

    const Expr left = ranges_.Simplify(roles_.column.extent - panels_.var * width_);
    const Expr is_whole = ranges_.Simplify(Le(width_, left));
    Strip partial = strip_;
    partial.count = left;
    if (const auto columns = roles_.column.extent.AsInt()) {
      partial.count = *columns % width_;
      partial.vectors = static_cast<int>(CeilDiv(*columns % width_, strip_.lanes));
    }
    nest.body = head_;
    loop::Append(nest.body,
                 loop::Branch(is_whole, is_whole == ir::Bool(false) ? loop::Stmts{} : Task(strip_),
                              is_whole == ir::Bool(true) ? loop::Stmts{} : Task(partial)));
    return nest;
  }

 private:
  te::Reduction& reduction() { return *stage_.reduction; }
  const Expr& a() { return reduction().sources[0].operand(0); }
  const Expr& b() { return reduction().sources[0].operand(1); }

  // A block of rows is read once per panel, and all of `b` once per block. Whichever of the two is
  // read again should still be in the second-level cache.
  Expr ChooseTilesPerBlock(const Expr& tiles) const {
    const Machine& machine = workspace_.machine();
    const int64_t depth_bytes = std::max<int64_t>(
        ByteSize(roles_.b.dtype(), ir::Estimate(stage_.Depth())) / roles_.group(), 1);
    const bool b_stays =
        roles_.constant && depth_bytes * ir::Estimate(roles_.column.extent) <= machine.l2_bytes / 2;
    const int64_t most =
        b_stays ? std::clamp<int64_t>(machine.l1_bytes / 2 / (depth_bytes * shape_.rows), 4, 16)
                : std::max<int64_t>(machine.l2_bytes / 2 / (depth_bytes * shape_.rows),
                                    256 / shape_.rows);
    if (!tiles.AsInt() && !roles_.constant) return most;
    Expr blocks = Max(CeilDiv(tiles, most), 1);
    // Threads that divide the rows in every layer find their input in their own caches.
    if (roles_.constant && (roles_.unit ? roles_.b.operand(0) : roles_.b).is(ExprKind::kLoad))
      blocks = Select(Lt(row_.extent, 2 * kFewestRowsInBlock), blocks, CeilDiv(blocks, 2) * 2);
    return ir::Simplify(Max(CeilDiv(tiles, blocks), 1));
  }

  // Restates the stage over `row_`, `panels_` and the column within the panel.
  void RenameAxes() {
    reduction().sources = {roles_.a * roles_.b};
    renamed_[roles_.column.var] = panels_.var * width_ + strip_.axis;
    stage_.axes = roles_.batch;
    stage_.axes.push_back(row_);
    stage_.Substitute(renamed_);
  }

  // In a strided convolution's gradient, whole taps have no weights. Those are skipped.
  void HoistGuardOfWeights() {
    if (!b().is(ExprKind::kIf) || b().operand(2) != ir::Constant(b().dtype(), 0)) return;
    const Expr guard = b().operand(0);
    if (Contains(guard, strip_.axis) || Contains(guard, reduction().axes.back().var)) return;
    has_weights_ = guard;
    reduction().sources = {a() * b().operand(1)};
  }

  // A dot product's step is a group of the reduction's, which lie side by side in each column.
  void MakePanel() {
    const int group = roles_.group();
    Expr value = b();
    if (group > 1) {
      Axis& inner = reduction().axes.back();
      inner.extent = ir::Simplify(FloorDiv(inner.extent, group));
      const Expr& place = strip_.axis;
      value = Substitute(b().operand(0), {{inner.var, inner.var * group + FloorMod(place, group)},
                                          {place, FloorDiv(place, group)}});
      reduction().sources = {Substitute(a(), {{inner.var, inner.var * group}}) * b()};
    }
    panel_.emplace(value, reduction().axes, Axis{strip_.axis, width_ * group}, strip_.lanes * group,
                   workspace_);
    if (!roles_.constant) return;
    std::vector<Axis> panels = roles_.batch;
    panels.push_back(panels_);
    panel_->PackWhenCompiling(panels);
  }

  loop::Stmts Task(const Strip& strip) {
    const Expr& direct = panel_->value();
    // Weights that need unpacking get it in registers, unless many tiles would repeat that.
    const Expr few =
        ir::Simplify(Lt(row_.extent, row_.extent.AsInt() ? 2 * shape_.rows : shape_.rows));
    if (roles_.constant && (direct.is(ExprKind::kLoad) || few == ir::Bool(true)))
      return Tiles(direct, strip, /*small_cases=*/true);

    loop::Stmts block =
        panel_->Copy(strip.vectors, strip.count ? strip.count * roles_.group() : Expr(), ranges_);
    loop::Append(block, Tiles(panel_->copied(), strip, /*small_cases=*/!roles_.constant));
    if (!roles_.constant || few == ir::Bool(false)) return block;
    return loop::Branch(few, LastTile(direct, strip, 0, 0, row_.extent, /*small_cases=*/true),
                        std::move(block));
  }

  // Computes the block's rows. `vectors` reads the panel.
  loop::Stmts Tiles(const Expr& vectors, const Strip& strip, bool small_cases) {
    const Expr whole_tiles = ir::Simplify(FloorDiv(row_.extent, shape_.rows));
    const Expr first = ranges_.Simplify(block_.var * tiles_per_block_);
    const Axis tile =
        ir::MakeAxis("tile", ranges_.Simplify(Min(tiles_per_block_, whole_tiles - first)));
    loop::Stmts block;
    if (whole_tiles != 0) {
      block = Loops({&tile, 1}, Rows(vectors, strip, tile.var, (first + tile.var) * shape_.rows,
                                     shape_.rows, shape_.rows));
    }
    const Expr left = ir::Simplify(FloorMod(row_.extent, shape_.rows));
    if (left == 0) return block;
    const Expr is_last = ranges_.Simplify(Eq(block_.var, block_.extent - 1));
    loop::Append(block,
                 loop::Branch(is_last, LastTile(vectors, strip, whole_tiles - first,
                                                whole_tiles * shape_.rows, left, small_cases)));
    return block;
  }

  // The same as Rows, for fewer than a tile has. With `small_cases`, some counts get code of their
  // own. Each lengthens compiling, so they are those that the range of the rows makes worth it.
  loop::Stmts LastTile(const Expr& vectors, const Strip& strip, const Expr& place,
                       const Expr& first, const Expr& count, bool small_cases) {
    const ir::SizeHint range = ir::EstimateRange(row_.extent);
    std::vector<int> heights;
    for (int small = 1; small_cases && range.least < kFewestRowsInBlock && small < shape_.rows - 1;
         ++small) {
      // A step of a decoder or a recurrent layer has one or two.
      if (small <= 2 || range.most <= kLongestShortRange) heights.push_back(small);
    }
    heights.push_back(shape_.rows - 1);
    return LastRows(count, heights, ranges_, [&](const Expr& some, int height) {
      return Rows(vectors, strip, place, first, some, height);
    });
  }

  // Computes `count` rows from `first` on, as tile number `place` of the block.
  loop::Stmts Rows(const Expr& vectors, const Strip& strip, const Expr& place, const Expr& first,
                   const Expr& count, int height) {
    Stage stage = stage_;
    stage.reduction->sources = {a() * Cast(a().dtype(), vectors)};
    const int unit_rows = roles_.rows_at_once();
    std::vector<ExprMap> rows =
        RowsOfTile(row_, first, count, static_cast<int>(CeilDiv(height, unit_rows) * unit_rows));

    const Axis inner = stage.reduction->axes.back();
    const std::optional<loop::View> view = ViewOfPadded(*stage.reduction);
    for (ExprMap& row : rows) {
      if (view) row[view->view] = ir::Var("view", view->view.dtype());
    }
    // A small tile has several copies, which take turns along the reduction.
    const int copies =
        std::clamp<int>(kSumsInFlight / std::max<int>(rows.size() * strip.vectors, 1), 1, kUnroll);
    std::deque<Tile> sums;
    for (int i = 0; i < copies; ++i) sums.emplace_back(stage, rows, strip, ranges_);
    Tile& tile = sums.front();
    Strip unmasked = strip;  // Panels are padded to their full width.
    unmasked.count = {};

    // An innermost loop is skipped if it has only padding in every row.
    Expr needed = ir::Bool(false);
    for (int i = 0; i < std::ssize(rows); ++i) needed = Or(needed, tile.InRow(is_inside_, i));
    needed = And(tile.InRow(has_weights_, 0), view ? needed : ir::Bool(true));

    const int unroll = kUnroll / (roles_.unit ? 2 : 1);
    const auto reduce = [&](const te::Reduction& r) {
      loop::Stmts block;
      for (int i = 0; view && i < std::ssize(rows); ++i) {
        block.emplace_back(loop::View{rows[i].at(view->view), view->buffer,
                                      tile.InRow(view->offset, i), tile.InRow(view->valid, i),
                                      view->extent});
      }
      const auto one_step = [&](const Expr& k, int repeat) {
        loop::Stmts step;
        if (repeat == 0 && rows.size() > kMostStreamingRows) {
          step = panel_->is_packed() ? panel_->PrefetchNext(place, tiles_per_block_, k)
                                     : panel_->PrefetchSource(next_, place, k, unroll);
        }
        Tile& part = sums[repeat % copies];
        const ExprMap point = {{inner.var, k}};
        loop::Append(step, roles_.unit ? part.Multiply(r, *roles_.unit, point)
                                       : loop::Stmts{part.Update(r, unmasked, point)});
        return step;
      };
      loop::Append(block, rows.size() <= kMostStreamingRows && panel_->is_packed()
                              ? InStreams(inner, one_step)
                              : Unrolled(inner, unroll, one_step));
      return Loops(std::span(r.axes).first(r.axes.size() - 1),
                   loop::Branch(needed, std::move(block)));
    };
    // A stream's tiles are too short to hide a fetch, so they fetch for the next block.
    Stage later = stage;
    if (!next_.empty()) later.value = Substitute(later.value, next_);
    loop::Stmts block = PrefetchEpilogue(later, rows, strip, workspace_, ranges_);
    block.emplace_back(tile.Start());
    if (roles_.rows_at_once() == 2) block.emplace_back(tile.Pair());
    for (int i = 1; i < copies; ++i) block.emplace_back(sums[i].StartLanes());
    loop::Append(block, tile.AvoidingGuards(*stage.reduction, reduce));
    for (int i = 1; i < copies; ++i) block.emplace_back(tile.Absorb(sums[i]));
    if (roles_.rows_at_once() == 2) block.emplace_back(tile.Pair());
    loop::Append(block, tile.Finish());
    return block;
  }

  // If `a` is a load that is padded with zeros, and a whole inner loop is padding or not, rewrites
  // `reduction` to read through a view, and returns that.
  static std::optional<loop::View> ViewOfPadded(te::Reduction& reduction) {
    const auto [inside, load, padding] = te::Operand::Of(reduction.sources[0].operand(0));
    const Axis& inner = reduction.axes.back();
    if (inside == ir::Bool(true) || !load.is(ExprKind::kLoad) || Contains(inside, inner.var))
      return std::nullopt;
    if (ir::Stride(IndexOf(load), inner.var) != 1 || !inner.extent.AsInt() ||
        IndexOf(load).node().touches_data) {
      return std::nullopt;
    }
    const Expr view = ir::Var("view", load.dtype());
    reduction.sources = {loop::Load(view, inner.var) * reduction.sources[0].operand(1)};
    return loop::View{view, BufferOf(load), Substitute(IndexOf(load), {{inner.var, 0}}), inside,
                      *inner.extent.AsInt()};
  }

  Stage stage_;
  Roles roles_;
  Workspace& workspace_;
  const ExprMap& next_;
  TileShape shape_;
  int width_;
  Strip strip_;
  ExprMap renamed_;  // The stage's own axes, in terms of those below.
  Axis row_;
  Axis panels_;
  Axis block_;
  Expr tiles_per_block_;
  loop::Stmts head_;                   // Gives that its value, unless it is a constant.
  Expr has_weights_ = ir::Bool(true);  // Whether `b` is nonzero in an innermost loop.
  Expr is_inside_;                     // Whether `a` is more than padding there.
  std::optional<Panel> panel_;
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> ScheduleContraction(const Stage& stage, Workspace& workspace,
                                        const ExprMap& next) {
  const std::optional<Roles> roles = ChooseRoles(stage, workspace);
  if (!roles) return std::nullopt;
  if (std::optional<Nest> nest = ScheduleOnTileUnit(stage, *roles, workspace)) return nest;
  return Contraction(stage, *roles, workspace, next).Schedule();
}

}  // namespace heddle::cpu
