#include <algorithm>
#include <array>

#include "targets/gpu/thread_block.h"
#include "targets/schedule/tile.h"
#include "targets/schedule/vectorize.h"

namespace heddle::gpu {
namespace {

constexpr int kSide = 16;  // A block's threads form a square this wide.
// About as many blocks as a large device runs at once, one to a multiprocessor.
constexpr int64_t kEnoughBlocks = 128;
// With fewer rows or columns than this, most of a tile would be padding.
constexpr int64_t kFewest = 4;
static_assert(kSide * kSide == kThreads);

// The part of the reduction that is in shared memory at once: `runs` runs of `run` neighbours, each
// of which a thread moves as one. It lies there as [runs][a tile's width + padding][run].
struct SliceShape {
  int runs;
  int run;
  int padding;

  int depth() const { return runs * run; }
};

// The padding keeps threads that store down a column in different banks, and vectors aligned.
constexpr SliceShape kThreadSlice = {.runs = 16, .run = 1, .padding = 4};
// A run is 16 bytes, so the banks serve eight threads at a time, whose runs must lie at different
// places modulo 8. Those take either eight positions in a row, or all four runs of two positions.
constexpr SliceShape kWarpSlice = {.runs = 4, .run = 8, .padding = 2};

using Layout = loop::FragmentLayout;
// The dimensions of a unit's matrices.
constexpr int kDown = 0;
constexpr int kAcross = 1;

// One operand, and the side of the result that it alone varies along.
struct Side {
  Expr operand;
  std::vector<Axis> own_axes;
  Axis axis;           // Those axes as one.
  int per_thread = 1;  // The register tile's extent.
  Axis block;
  Expr shared;                  // A slice.
  std::vector<Expr> in_flight;  // This thread's runs of the next slice.

  int width() const { return per_thread * kSide; }
  Expr first() const { return block.var * width(); }
};

struct Roles {
  std::array<Side, 2> sides;  // The rows, and the columns, along which the result is contiguous.
  std::vector<Axis> batch;
};

// Returns nothing unless the stage is a product with enough rows and columns.
std::optional<Roles> AssignRoles(const Stage& stage) {
  std::optional<te::Contraction> c = stage.AsContraction();
  if (!c || std::min(EstimatePoints(c->rows), EstimatePoints(c->columns)) < kFewest)
    return std::nullopt;
  const auto place = [&](const Axis& axis) {
    return std::ranges::find(stage.axes, axis.var, &Axis::var);
  };
  if (place(c->rows.back()) > place(c->columns.back())) c = c->Transposed();
  return Roles{{Side{c->a, c->rows}, Side{c->b, c->columns}}, c->batch};
}

class Contraction {
 public:
  Contraction(Stage stage, Roles roles, ThreadBlock& block)
      : stage_(std::move(stage)),
        sides_(std::move(roles.sides)),
        batch_(std::move(roles.batch)),
        block_(block) {}

  Nest Schedule() && {
    FlattenAxes();
    ChooseMultiplier();
    ChooseTile();
    Nest nest = {batch_};
    for (Side& side : sides_) {
      nest.tasks.push_back(side.block = BlocksOf(side.axis.extent, side.width()));
      // Within a cluster every stage asks for the same size, so that all share two buffers.
      const int width = block_.in_cluster() ? MostPerThread() * kSide : side.width();
      side.shared = block_.Shared(&side == &rows() ? "left" : "right", side.operand.dtype(),
                                  slice_.depth() * (width + slice_.padding));
      for (int i = 0; i < CeilDiv(side.width() * slice_.runs, kThreads); ++i)
        side.in_flight.push_back(ir::Var("next", side.operand.dtype(), slice_.run));
    }
    ranges_ = ir::Simplifier(nest.tasks);
    ranges_.Bind(block_.thread());
    ranges_.Bind({lane_, slice_.run});
    nest.body = Body();
    return nest;
  }

 private:
  Side& rows() { return sides_[0]; }
  Side& columns() { return sides_[1]; }
  DType dtype() const { return stage_.reduced.dtype(); }
  int MostPerThread() const { return block_.in_cluster() || BitWidth(dtype()) > 32 ? 4 : 8; }

  // Restates the stage over one row, one column and one reduction axis.
  void FlattenAxes() {
    ExprMap renamed;
    stage_.axes = batch_;
    stage_.axes.push_back(rows().axis = Flatten("row", rows().own_axes, renamed));
    stage_.axes.push_back(columns().axis = Flatten("column", columns().own_axes, renamed));
    depth_ = Flatten("k", stage_.reduction->axes, renamed);
    stage_.reduction->axes = {depth_};
    stage_.Substitute(renamed);
    ir::Simplifier simplifier(stage_.axes);
    simplifier.Bind(depth_);
    for (Side& side : sides_) side.operand = simplifier.Simplify(Substitute(side.operand, renamed));
  }

  // A matrix unit multiplies where one can, and the operands then stay narrow.
  void ChooseMultiplier() {
    for (const loop::MatrixUnit* unit : UnitsOf(block_.hardware())) {
      const Expr a = te::Operand::Of(rows().operand).Narrowed(unit->a.dtype);
      const Expr b = te::Operand::Of(columns().operand).Narrowed(unit->b.dtype);
      if (!a || !b || dtype() != unit->sums.dtype) continue;
      unit_ = unit;
      slice_ = kWarpSlice;
      rows().operand = a;
      columns().operand = b;
      rows().per_thread = OwnSums(kDown);
      columns().per_thread = OwnSums(kAcross);
      return;
    }
  }

  // A larger tile loads less per product, so it grows while that leaves enough blocks.
  void ChooseTile() {
    const auto blocks = [](const Side& side) {
      return CeilDiv(EstimatePoints({&side.axis, 1}), side.width());
    };
    for (bool grew = true; grew;) {
      grew = false;
      for (Side* side : {&columns(), &rows()}) {
        const int64_t total = EstimatePoints(batch_) * blocks(rows()) * blocks(columns());
        const bool affordable =
            block_.in_cluster() || side->per_thread == 1 || total >= 2 * kEnoughBlocks;
        if (affordable && blocks(*side) > 1 && side->per_thread < MostPerThread()) {
          side->per_thread *= 2;
          grew = true;
        }
      }
    }
  }

  // The elements of one run in shared memory.
  Expr SharedRun(const Side& side, const Expr& run, const Expr& position) {
    const Expr first = (run * (side.width() + slice_.padding) + position) * slice_.run;
    return loop::Ramp(ranges_.Simplify(first), 1, slice_.run);
  }

  // A run of a slice, by its number and its position along the side.
  struct Place {
    Expr run;
    Expr position;
    Expr exists;  // A narrow slice has fewer runs than there are threads.
  };

  // The `i`th run that this thread moves. Neighbouring threads take neighbours in the operand.
  Place PlaceOf(const Side& side, int i) {
    const Expr n = block_.thread().var + i * kThreads;
    const Expr exists = ranges_.Simplify(Lt(n, side.width() * slice_.runs));
    // It takes several steps along k to move an index where elements share a byte.
    const auto is_along_k = [&](const Expr& load) {
      constexpr int kSteps = 8;
      const Expr later = Substitute(IndexOf(load), {{depth_.var, depth_.var + kSteps}});
      const int64_t distance = ir::Simplify(later - IndexOf(load)).AsInt().value_or(0);
      return distance > 0 && distance <= kSteps;
    };
    if (std::ranges::any_of(LoadsOf({&side.operand, 1}), is_along_k))
      return {FloorMod(n, slice_.runs), FloorDiv(n, slice_.runs), exists};
    return {FloorDiv(n, side.width()), FloorMod(n, side.width()), exists};
  }

  // Loads slice number `slice` into registers. Whatever lies outside the operands is zero.
  loop::Assign Fetch(const Expr& slice) {
    // One test for a whole run lets it be one load.
    const bool whole_runs = ir::Simplify(FloorMod(depth_.extent, slice_.run)) == 0;
    loop::Assign fetch;
    for (const Side& side : sides_) {
      for (int i = 0; const Expr& var : side.in_flight) {
        const auto [run, position, exists] = PlaceOf(side, i++);
        const Expr first = slice * slice_.depth() + run * slice_.run;
        const Expr k = slice_.run == 1 ? first : first + lane_;
        const Expr at = side.first() + position;
        const Expr inside =
            And(exists, And(Lt(whole_runs ? first : k, depth_.extent), Lt(at, side.axis.extent)));
        const Expr element = Substitute(side.operand, {{depth_.var, k}, {side.axis.var, at}});
        const Expr value = ranges_.Simplify(If(inside, element, ir::Constant(var.dtype(), 0)));
        fetch.vars.push_back(var);
        fetch.values.push_back(
            Broadcast(Vectorizer(lane_, slice_.run, ir::Bool(true)).Vectorize(value), slice_.run));
      }
    }
    return fetch;
  }

  // Moves the slice from registers to shared memory.
  loop::Stmts Share() {
    loop::Stmts stores;
    for (const Side& side : sides_) {
      for (int i = 0; const Expr& var : side.in_flight) {
        const auto [run, position, exists] = PlaceOf(side, i++);
        stores.emplace_back(loop::Store{side.shared, SharedRun(side, run, position), var, exists});
      }
    }
    return stores;
  }

  // This thread's `i`th row within the block's tile, and the first of its columns, which adjoin.
  Expr RowOf(int i) {
    if (!unit_) return FloorDiv(block_.thread().var, kSide) * rows().per_thread + i;
    return i * kSide + PlaceInSquare(kDown, unit_->sums.layout.PositionOf(InWarp(), 0));
  }
  Expr FirstColumn() {
    if (!unit_) return FloorMod(block_.thread().var, kSide) * columns().per_thread;
    return PlaceInSquare(kAcross, unit_->sums.layout.PositionOf(InWarp(), 0)) *
           columns().per_thread;
  }

  Expr InWarp() const { return FloorMod(block_.thread().var, unit_->threads()); }
  // How many rows, or columns, of one instruction's sums a thread has.
  int OwnSums(int dimension) const { return Layout::Count(unit_->sums.layout.places, dimension); }

  // Each warp has a rectangle of the block's square. This is the row or column of that square whose
  // threads hold the sum at `position` of this warp's instruction.
  Expr PlaceInSquare(int dimension, const Layout::Position& position) const {
    const Layout::Digits& threads = unit_->sums.layout.threads;
    const Expr warp = FloorDiv(block_.thread().var, unit_->threads());
    const int across = kSide / Layout::Count(threads, kAcross);
    return (dimension == kDown ? FloorDiv(warp, across) : FloorMod(warp, across)) *
               Layout::Count(threads, dimension) +
           Layout::Number(threads, position, dimension);
  }

  // Adds the product of the shared slices to the tile, each thread on its own.
  loop::Stmts MultiplyByThreads(Tile& tile, const Strip& strip) {
    const Axis k = ir::MakeAxis("k", slice_.depth());
    const auto element = [&](const Side& side) {
      return loop::Load(side.shared, SharedRun(side, k.var, side.axis.var - side.first()));
    };
    te::Reduction from_shared = *stage_.reduction;
    from_shared.sources = {element(rows()) * element(columns())};
    return Loops({&k, 1}, {tile.Update(from_shared, strip)});
  }

  // The same, with the matrix unit. Which k, rows and columns of the tile those of an instruction
  // stand for is ours to choose. So a thread takes all its k from one run, in one load, and its
  // columns of all the instructions adjoin.
  loop::Stmts MultiplyByWarps(const Tile& tile) {
    const auto& [a, b, sums] = std::tie(unit_->a.layout, unit_->b.layout, unit_->sums.layout);
    const int own_k = Layout::Count(a.places, kAcross);
    loop::Assign loads;
    ExprMap runs;  // By load.
    const auto element = [&](const Side& side, const Expr& position, const Expr& k, int step) {
      const Expr load = loop::Load(
          side.shared, SharedRun(side, Layout::Number(a.threads, {0, k}, kAcross), position));
      if (!runs.contains(load)) {
        runs[load] = loads.vars.emplace_back(ir::Var("run", load.dtype(), slice_.run));
        loads.values.push_back(load);
      }
      const Expr place = ranges_.Simplify(Layout::Number(a.places, {0, k}, kAcross));
      return loop::Lanes(runs[load], step + static_cast<int>(place.AsInt().value()), 1);
    };
    const auto own = [&](int dimension, const Layout::Position& position) {
      return ranges_.Simplify(Layout::Number(sums.places, position, dimension));
    };

    loop::Stmts block;
    for (int step = 0; step < slice_.run; step += own_k) {
      for (int i = 0; i < rows().per_thread; i += OwnSums(kDown)) {
        for (int j = 0; j < columns().per_thread; j += OwnSums(kAcross)) {
          loop::Mma mma = {unit_};
          for (int place = 0; place < unit_->sums.size(); ++place) {
            const Layout::Position at = sums.PositionOf(0, place);
            mma.sums.push_back(loop::Lanes(tile.Accumulators(i + *own(kDown, at).AsInt(), 0)[0],
                                           j + *own(kAcross, at).AsInt(), 1));
          }
          for (int place = 0; place < unit_->a.size(); ++place) {
            const auto [row, k] = a.PositionOf(InWarp(), place);
            const Expr position =
                (i + own(kDown, {row, 0})) * kSide + PlaceInSquare(kDown, {row, 0});
            mma.a.push_back(element(rows(), position, k, step));
          }
          for (int place = 0; place < unit_->b.size(); ++place) {
            const auto [k, column] = b.PositionOf(InWarp(), place);
            const Expr position = PlaceInSquare(kAcross, {0, column}) * columns().per_thread + j +
                                  own(kAcross, {0, column});
            mma.b.push_back(element(columns(), position, k, step));
          }
          block.emplace_back(std::move(mma));
        }
      }
    }
    block.insert(block.begin(), std::move(loads));
    return block;
  }

  loop::Stmts Body() {
    const Axis slice = BlocksOf(depth_.extent, slice_.depth());
    ranges_.Bind(slice);

    std::vector<ExprMap> tile_rows;
    for (int i = 0; i < rows().per_thread; ++i)
      tile_rows.push_back({{rows().axis.var, rows().first() + RowOf(i)}});
    const Strip strip = {.axis = columns().axis.var,
                         .first = columns().first() + FirstColumn(),
                         .lanes = columns().per_thread};
    Strip stored = strip;
    if (ir::Simplify(FloorMod(columns().axis.extent, strip.lanes)) != 0)
      stored.count = columns().axis.extent - strip.first;
    Tile tile(stage_, tile_rows, stored, ranges_);

    // The next slice is on its way from device memory while this one is multiplied.
    loop::Stmts step = {loop::Barrier{}, Fetch(slice.var + 1)};
    loop::Append(step, unit_ ? MultiplyByWarps(tile) : MultiplyByThreads(tile, strip));
    step.emplace_back(loop::Barrier{});
    loop::Append(step, Share());

    loop::Stmts body = {tile.StartLanes(), Fetch(0)};
    loop::Append(body, Share());
    loop::Append(body, Loops({&slice, 1}, std::move(step)));
    const Expr exists =
        And(Lt(rows().axis.var, rows().axis.extent), Lt(strip.first, columns().axis.extent));
    for (int i = 0; loop::Stmt& store : tile.Finish())
      loop::Append(body, loop::Branch(tile.InRow(exists, i++), {std::move(store)}));
    return body;
  }

  Stage stage_;
  std::array<Side, 2> sides_;
  std::vector<Axis> batch_;
  ThreadBlock& block_;
  const loop::MatrixUnit* unit_ = nullptr;  // Null if each thread multiplies on its own.
  SliceShape slice_ = kThreadSlice;
  Axis depth_;
  Expr lane_ = ir::Var("lane");  // Within a run.
  ir::Simplifier ranges_;
};

}  // namespace

std::optional<Nest> ScheduleContraction(const Stage& original, ThreadBlock& block) {
  std::optional<Roles> roles = AssignRoles(original);
  if (!roles) return std::nullopt;
  Stage stage = original;
  // An initial value may read what only real rows have, so it moves to the epilogue.
  if (const std::vector<Expr> initial = std::exchange(stage.reduction->initial, {});
      !initial.empty()) {
    stage.value = Substitute(stage.value, {{stage.reduced, initial[0] + stage.reduced}});
  }
  return Contraction(std::move(stage), *std::move(roles), block).Schedule();
}

std::optional<FewRows> FindFewRows(const Stage& stage) {
  const std::optional<Roles> roles = AssignRoles(stage);
  if (!roles) return std::nullopt;
  for (const Side& side : roles->sides) {
    const Expr points = ir::Simplify(ir::Product(ir::Extents(side.own_axes)));
    if (ir::EstimateRange(points).least >= kFewest) continue;
    FewRows few = {Lt(points, kFewest), stage};
    for (Axis& axis : few.stage.axes) {
      if (std::ranges::count(side.own_axes, axis.var, &Axis::var) > 0)
        axis.extent = Min(axis.extent, kFewest - 1);
    }
    return few;
  }
  return std::nullopt;
}

}  // namespace heddle::gpu
