#include "targets/llvm/schedule/contraction.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "targets/llvm/schedule/tile_shape.h"
#include "targets/schedule/tile.h"

namespace heddle::cpu {
namespace {

constexpr int kUnroll = 4;
// With fewer accumulators than this, each multiply-add waits for the one before.
constexpr int kSumsInFlight = 8;

// One way to see a stage as a contraction.
struct Roles {
  Expr a;
  Expr b;
  Axis column;
  std::vector<Axis> rows;   // The axes that `b` does not depend on.
  std::vector<Axis> batch;  // The rest.
  bool constant = false;    // Whether `b` can be packed when compiling.
};

Roles AssignRoles(const Stage& stage, const Workspace& workspace, int b_side, const Axis& column) {
  const Expr& product = stage.reduction->sources[0];
  Roles roles = {product.operand(1 - b_side), product.operand(b_side), column};
  std::vector<Axis> all = stage.reduction->axes;
  for (const Axis& axis : stage.axes) {
    all.push_back(axis);
    if (axis.var != column.var)
      (Contains(roles.b, axis.var) ? roles.batch : roles.rows).push_back(axis);
  }
  roles.constant = column.extent.AsInt() && !Contains(roles.b, ExprKind::kFail) &&
                   std::ranges::all_of(LoadsOf({&roles.b, 1}), [&](const Expr& load) {
                     return workspace.CanPack(load, all);
                   });
  return roles;
}

double Size(std::span<const Axis> axes) { return static_cast<double>(EstimatePoints(axes)); }

// The time per useful vector multiply-add, where 1 is the machine's peak.
double Cost(const Stage& stage, const Roles& roles, int lanes) {
  const auto per_vector = [&](const Expr& index) {
    return ir::Stride(index, roles.column.var) == 1 ? 2 : 3 * lanes;
  };
  double cost = 1 + per_vector(stage.index) / Size(stage.reduction->axes);
  if (!roles.constant) {
    for (const Expr& load : LoadsOf({&roles.b, 1}))
      cost += per_vector(IndexOf(load)) / Size(roles.rows);
  }
  const double columns = Size({&roles.column, 1});
  return cost * std::ceil(columns / lanes) * lanes / columns;
}

std::optional<Roles> Match(const Stage& stage, const Workspace& workspace) {
  if (!SumsProducts(stage)) return std::nullopt;
  const int lanes = workspace.machine().Lanes(stage.reduced.dtype());
  std::optional<Roles> best;
  for (const int b_side : {1, 0}) {
    for (const Axis& column : stage.axes) {
      const Roles roles = AssignRoles(stage, workspace, b_side, column);
      // Packing on every run pays only if several rows use the panel.
      if (Contains(roles.a, column.var) || !Contains(roles.b, column.var) ||
          (!roles.constant && Size(roles.rows) < 3)) {
        continue;
      }
      if (!best || Cost(stage, roles, lanes) < Cost(stage, *best, lanes)) best = roles;
    }
  }
  // Gathering the panel and scattering the tile can make this slower than scalar code.
  if (best && Cost(stage, *best, lanes) > lanes) return std::nullopt;
  return best;
}

// A task computes one panel's columns for one block of rows, a tile at a time.
class Contraction {
 public:
  Contraction(const Stage& stage, const Roles& roles, Workspace& workspace)
      : stage_(stage), roles_(roles), workspace_(workspace) {
    const DType dtype = roles.b.dtype();
    const int lanes = workspace.machine().Lanes(dtype);
    row_ = Flatten("row", roles.rows, renamed_);
    shape_ = ChooseTileShape(workspace.machine(), dtype, ir::Estimate(row_.extent),
                             ir::Estimate(roles.column.extent));
    width_ = shape_.vectors * lanes;
    strip_ = {ir::Var("column"), 0, shape_.vectors, lanes};
    panel_ = BlocksOf(roles.column.extent, width_);
    tiles_ = ir::Simplify(CeilDiv(row_.extent, shape_.rows));
    tiles_per_block_ = ChooseTilesPerBlock();
    block_ = BlocksOf(tiles_, tiles_per_block_);
  }

  Nest Schedule() && {
    RenameAxes();
    if (roles_.constant) {
      HoistGuardOfWeights();
      PackWhenCompiling();
    }
    Nest nest = {.tasks = roles_.batch};
    nest.tasks.insert(nest.tasks.end(), {block_, panel_});
    ranges_ = ir::Simplifier(nest.tasks);

    const Expr left = ranges_.Simplify(roles_.column.extent - panel_.var * width_);
    const Expr is_whole = ranges_.Simplify(Le(width_, left));
    Strip partial = strip_;
    partial.count = left;
    if (const auto columns = roles_.column.extent.AsInt()) {
      partial.count = *columns % width_;
      partial.vectors = static_cast<int>(CeilDiv(*columns % width_, strip_.lanes));
    }
    if (!roles_.constant) {
      panel_buffer_ = workspace_.NewScratch("panel", roles_.b.dtype(), stage_.Depth() * width_);
    }
    nest.body = loop::Branch(is_whole, is_whole == ir::Bool(false) ? loop::Block{} : Panel(strip_),
                             is_whole == ir::Bool(true) ? loop::Block{} : Panel(partial));
    return nest;
  }

 private:
  te::Reduction& reduction() { return *stage_.reduction; }
  const Expr& a() { return reduction().sources[0].operand(0); }
  const Expr& b() { return reduction().sources[0].operand(1); }

  int64_t EstimateTiles() const { return CeilDiv(EstimatePoints({&row_, 1}), shape_.rows); }

  // A block of rows is read once per panel, and all of `b` once per block. Whichever of the two is
  // read again should still be in the second-level cache.
  int64_t ChooseTilesPerBlock() const {
    const Machine& machine = workspace_.machine();
    const int64_t depth_bytes =
        std::max<int64_t>(ByteSize(roles_.b.dtype(), ir::Estimate(stage_.Depth())), 1);
    const int64_t tiles = EstimateTiles();
    const bool b_stays =
        roles_.constant && depth_bytes * ir::Estimate(roles_.column.extent) <= machine.l2_bytes / 2;
    const int64_t most =
        b_stays ? std::clamp<int64_t>(machine.l1_bytes / 2 / (depth_bytes * shape_.rows), 4, 16)
                : std::max<int64_t>(machine.l2_bytes / 2 / (depth_bytes * shape_.rows),
                                    256 / shape_.rows);
    return tiles_.AsInt() ? EvenBlockSize(tiles, most) : most;
  }

  // Restates the stage over `row_`, `panel_` and the column within the panel.
  void RenameAxes() {
    reduction().sources = {roles_.a * roles_.b};
    renamed_[roles_.column.var] = panel_.var * width_ + strip_.axis;
    stage_.axes = roles_.batch;
    stage_.axes.push_back(row_);
    stage_.Substitute(renamed_);
  }

  // The axes of a panel, in the order of use.
  std::vector<Axis> PanelAxes() {
    std::vector<Axis> axes = reduction().axes;
    axes.push_back({strip_.axis, width_});
    return axes;
  }

  // In a strided convolution's gradient, whole taps have no weights. Those are skipped.
  void HoistGuardOfWeights() {
    if (!b().is(ExprKind::kIf) || b().operand(2) != ir::Constant(b().dtype(), 0)) return;
    const Expr guard = b().operand(0);
    if (Contains(guard, strip_.axis) || Contains(guard, reduction().axes.back().var)) return;
    has_weights_ = guard;
    reduction().sources = {a() * b().operand(1)};
  }

  void PackWhenCompiling() {
    std::vector<Axis> order = roles_.batch;
    order.push_back(panel_);
    for (const Axis& axis : PanelAxes()) order.push_back(axis);
    ExprMap packed;
    for (const Expr& load : LoadsOf({&b(), 1})) {
      if (!Contains(load, strip_.axis)) continue;
      packed[load] = workspace_.Pack(load, order);
      if (!streamed_ || Contains(load, reduction().axes.back().var)) streamed_ = packed[load];
    }
    reduction().sources = {a() * Substitute(b(), packed)};
  }

  loop::Block Panel(const Strip& strip) {
    loop::Block block;
    Stage stage = stage_;
    if (!roles_.constant) {
      const std::vector<Axis> axes = PanelAxes();
      const Stage copy = {.buffer = panel_buffer_,
                          .index = ir::FlattenIndex(ir::Vars(axes), ir::Extents(axes)),
                          .value = b()};
      // Lanes past the last column are cleared, since stale bits could be slow denormals.
      if (strip.count) {
        Stage clear = copy;
        clear.value = ir::Constant(b().dtype(), 0);
        block = Tile(clear, {{}}, strip_, ranges_).Finish();
      }
      loop::Append(block, Tile(copy, {{}}, strip, ranges_).Finish());
      block = Loops(reduction().axes, std::move(block));
      stage.reduction->sources = {a() * loop::Load(panel_buffer_, copy.index)};
    }

    const Expr whole_tiles = ir::Simplify(FloorDiv(row_.extent, shape_.rows));
    const Expr first = ranges_.Simplify(block_.var * tiles_per_block_);
    const Axis tile =
        ir::MakeAxis("tile", ranges_.Simplify(Min(tiles_per_block_, whole_tiles - first)));
    if (whole_tiles != 0) {
      loop::Append(block, Loops({&tile, 1}, Rows(stage, strip, tile.var,
                                                 (first + tile.var) * shape_.rows, shape_.rows)));
    }
    if (const Expr left = ir::Simplify(FloorMod(row_.extent, shape_.rows)); left != 0) {
      const Expr is_last = And(Eq(block_.var, block_.extent - 1), Lt(0, left));
      const auto rest = [&](const Expr& count) {
        return Rows(stage, strip, whole_tiles - first, whole_tiles * shape_.rows, count);
      };
      loop::Block last = rest(left);
      // A step of a decoder or a recurrent layer has few rows, and repeats would be most of its
      // work. Each further case would lengthen compiling for less.
      for (const int count : {2, 1}) {
        if (!left.AsInt() && count < shape_.rows - 1)
          last = loop::Branch(Eq(left, count), rest(count), std::move(last));
      }
      loop::Append(block, loop::Branch(ranges_.Simplify(is_last), std::move(last)));
    }
    return block;
  }

  // Computes `count` rows from `first` on, as tile number `place` of the block.
  loop::Block Rows(Stage stage, const Strip& strip, const Expr& place, const Expr& first,
                   const Expr& count) {
    // If the count is not known, the tile repeats its last row as often as needed.
    std::vector<ExprMap> rows(count.AsInt().value_or(std::max(shape_.rows - 1, 1)));
    for (int i = 0; i < std::ssize(rows); ++i) rows[i][row_.var] = first + Min(i, count - 1);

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

    const auto reduce = [&](const te::Reduction& r) {
      loop::Block block;
      for (int i = 0; view && i < std::ssize(rows); ++i) {
        block.emplace_back(loop::View{rows[i].at(view->view), view->buffer,
                                      tile.InRow(view->offset, i), tile.InRow(view->valid, i),
                                      view->extent});
      }
      loop::Append(block, Unrolled(inner, kUnroll, [&](const Expr& k, int repeat) {
                     loop::Block step = repeat == 0 ? PrefetchNextPanel(place, k) : loop::Block{};
                     step.emplace_back(sums[repeat % copies].Update(r, unmasked, {{inner.var, k}}));
                     return step;
                   }));
      return Loops(std::span(r.axes).first(r.axes.size() - 1),
                   loop::Branch(tile.InRow(has_weights_, 0), std::move(block)));
    };
    loop::Block block = {tile.Start()};
    for (int i = 1; i < copies; ++i) block.emplace_back(sums[i].StartLanes());
    loop::Append(block, tile.AvoidingGuards(reduce));
    for (int i = 1; i < copies; ++i) block.emplace_back(tile.Absorb(sums[i]));
    loop::Append(block, tile.Finish());
    return block;
  }

  // If `a` is a load that is padded with zeros, and a whole inner loop is padding or not, rewrites
  // `reduction` to read through a view, and returns that.
  static std::optional<loop::View> ViewOfPadded(te::Reduction& reduction) {
    const Expr padded = reduction.sources[0].operand(0);
    const Axis& inner = reduction.axes.back();
    if (!padded.is(ExprKind::kIf) || !padded.operand(1).is(ExprKind::kLoad) ||
        padded.operand(2) != ir::Constant(padded.dtype(), 0) ||
        Contains(padded.operand(0), inner.var)) {
      return std::nullopt;
    }
    const Expr& load = padded.operand(1);
    if (ir::Stride(IndexOf(load), inner.var) != 1 || !inner.extent.AsInt() ||
        IndexOf(load).node().touches_data) {
      return std::nullopt;
    }
    const Expr view = ir::Var("view", load.dtype());
    reduction.sources = {loop::Load(view, inner.var) * reduction.sources[0].operand(1)};
    return loop::View{view, BufferOf(load), Substitute(IndexOf(load), {{inner.var, 0}}),
                      padded.operand(0), *inner.extent.AsInt()};
  }

  // Weights come from memory, so each tile fetches its share of the panel that is used next. After
  // the last panel that is the next kernel's first, since weights are stored in order of use.
  loop::Block PrefetchNextPanel(const Expr& place, const Expr& k) {
    const std::optional<int64_t> depth = stage_.Depth().AsInt();
    if (!streamed_ || !depth) return {};
    std::vector<Expr> point = ir::Vars(reduction().axes);
    ExprMap origin = {{strip_.axis, 0}, {panel_.var, panel_.var + 1}};
    for (const Expr& var : point) origin[var] = 0;
    point.back() = k;
    const Expr step = place * *depth + ir::FlattenIndex(point, ir::Extents(reduction().axes));
    const int64_t tiles = std::min(tiles_per_block_, EstimateTiles());
    const Expr index = Substitute(IndexOf(streamed_), origin) + step * CeilDiv(width_, tiles);
    return {loop::Prefetch{BufferOf(streamed_), ranges_.Simplify(index)}};
  }

  Stage stage_;
  Roles roles_;
  Workspace& workspace_;
  TileShape shape_;
  int width_;
  Strip strip_;
  ExprMap renamed_;  // The stage's own axes, in terms of those below.
  Axis row_;
  Axis panel_;
  Axis block_;
  Expr tiles_;
  int64_t tiles_per_block_;
  Expr has_weights_ = ir::Bool(true);  // Whether `b` is nonzero in an innermost loop.
  Expr streamed_;                      // The load of packed weights, if there is one.
  Expr panel_buffer_;                  // Otherwise, where each task packs its panel.
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> ScheduleContraction(const Stage& stage, Workspace& workspace) {
  const std::optional<Roles> roles = Match(stage, workspace);
  if (!roles) return std::nullopt;
  return Contraction(stage, *roles, workspace).Schedule();
}

}  // namespace heddle::cpu
