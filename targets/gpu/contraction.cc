#include <algorithm>
#include <array>
#include <deque>

#include "targets/gpu/fragments.h"
#include "targets/gpu/narrow_operands.h"
#include "targets/schedule/tile.h"

namespace heddle::gpu {
namespace {

using loop::Async;
using loop::Sequence;
using loop::Stmts;

// With fewer rows or columns than this, most of a tile would be padding.
constexpr int64_t kFewest = 4;

// One operand, and the side of the result that it alone varies along.
struct Side {
  Expr operand;
  std::vector<Axis> own_axes;
  Axis axis;   // Those axes as one.
  Axis block;  // Its tiles.
  Expr zero;   // What is to be taken from each element of the operand.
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
    ChooseTiling();
    Nest nest = {batch_};
    for (const int dimension : {kDown, kAcross})
      nest.tasks.push_back(sides_[dimension].block =
                               BlocksOf(sides_[dimension].axis.extent, tiling_.width[dimension]));
    slice_ = BlocksOf(depth_.extent, tiling_.depth());
    ranges_ = ir::Simplifier(nest.tasks);
    ranges_.Bind(block_.thread());
    ranges_.Bind(slice_);

    if (tiling_.unit)
      fragments_.emplace(tiling_, stage_.buffer.dtype(), block_.thread().var, ranges_);
    for (const int dimension : {kDown, kAcross}) {
      const Side& side = sides_[dimension];
      Slices::Operand operand = {side.operand, batch_, side.axis, side.block, depth_};
      if (fragments_ && dimension == kAcross)
        operand.order = std::bind_front(&Fragments::ColumnAt, &*fragments_);
      slices_.emplace_back(std::move(operand), dimension, tiling_, slice_, block_, ranges_);
    }
    const Stmts start = MakeTiles();
    nest.body = Sequence({start, Pipeline(), StoreTiles()});
    return nest;
  }

 private:
  Side& rows() { return sides_[kDown]; }
  Side& columns() { return sides_[kAcross]; }
  DType dtype() const { return stage_.reduced.dtype(); }
  Expr First(int dimension) const { return sides_[dimension].block.var * tiling_.width[dimension]; }
  bool HasZero(int dimension) const { return sides_[dimension].zero != ir::Constant(dtype(), 0); }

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
  void ChooseTiling() {
    const Expr none = ir::Constant(dtype(), 0);
    const std::array operands = {rows().operand, columns().operand};
    const NarrowOperands narrow = NarrowOperands::Of(operands, depth_, block_)
                                      .value_or(NarrowOperands{operands, {none, none}});
    for (const int dimension : {kDown, kAcross}) {
      sides_[dimension].operand = narrow.stored[dimension];
      sides_[dimension].zero = narrow.zero[dimension];
    }
    tiling_ = Tiling::Choose(
        {EstimatePoints({&rows().axis, 1}), EstimatePoints({&columns().axis, 1})},
        EstimatePoints(batch_), depth_.extent, rows().operand.dtype(), narrow.units, block_);
  }

  // Makes a register tile for each vector of this thread's columns, and starts their sums.
  //
  // With zeros p and q, the sum of (a - p)(b - q) is that of ab, less p times that of b, less q
  // times that of a - p. The unit sums a and b too, by multiplying them with ones.
  Stmts MakeTiles() {
    const Expr& thread = block_.thread().var;
    const int lanes = fragments_ ? fragments_->lanes() : tiling_.Repeats(kAcross);
    const int vectors = fragments_ ? fragments_->vectors() : 1;
    const Expr row_sum = ir::Var("row_sum", dtype());
    const Expr centred = row_sum - rows().zero * Cast(dtype(), depth_.extent);
    if (HasZero(kAcross))
      stage_.value =
          Substitute(stage_.value, {{stage_.reduced, stage_.reduced - columns().zero * centred}});

    loop::Assign clear;
    const auto new_sums = [&](std::vector<Expr>& all, int count) {
      for (int i = 0; i < count; ++i) {
        clear.vars.push_back(all.emplace_back(ir::Var("sums", dtype(), lanes)));
        clear.values.push_back(Broadcast(ir::Constant(dtype(), 0), lanes));
      }
    };
    std::vector<ExprMap> own_rows(fragments_ ? fragments_->rows() : tiling_.Repeats(kDown));
    if (HasZero(kAcross)) new_sums(row_sums_, static_cast<int>(own_rows.size()));
    if (HasZero(kDown)) new_sums(column_sums_, vectors * fragments_->PerInstruction(kDown));
    for (int i = 0; ExprMap& row : own_rows) {
      row[rows().axis.var] =
          First(kDown) +
          (fragments_ ? fragments_->Row(i)
                      : FloorDiv(thread, tiling_.groups[kAcross]) * std::ssize(own_rows) + i);
      if (HasZero(kAcross)) row[row_sum] = loop::Lanes(row_sums_[i], 0, 1);
      ++i;
    }

    Stmts block;
    if (!clear.vars.empty()) block.emplace_back(std::move(clear));
    for (int vector = 0; vector < vectors; ++vector) {
      const Expr first =
          First(kAcross) + (fragments_ ? fragments_->Column(vector)
                                       : FloorMod(thread, tiling_.groups[kAcross]) * lanes);
      Strip stored =
          strips_.emplace_back(Strip{.axis = columns().axis.var, .first = first, .lanes = lanes});
      if (ir::Simplify(FloorMod(columns().axis.extent, lanes)) != 0)
        stored.count = columns().axis.extent - first;
      block.emplace_back(tiles_.emplace_back(stage_, own_rows, stored, ranges_).StartLanes());
    }
    return block;
  }

  // Adds the product of the slices in shared memory to the tile, each thread on its own.
  Stmts MultiplyByThreads() {
    const Axis k = ir::MakeAxis("k", tiling_.depth());
    const auto element = [&](int dimension) {
      return slices_[dimension].LoadRun(slice_.var, k.var,
                                        sides_[dimension].axis.var - First(dimension));
    };
    te::Reduction from_shared = *stage_.reduction;
    from_shared.sources = {element(kDown) * element(kAcross)};
    return Loops({&k, 1}, {tiles_[0].Update(from_shared, strips_[0])});
  }

  Stmts Multiply() {
    if (!fragments_) return MultiplyByThreads();
    const Slices* left = &slices_[kDown];
    const Slices* right = &slices_[kAcross];
    Stmts block = fragments_->Multiply(slice_.var, left, right, [&](int row, int vector) {
      return tiles_[vector].Accumulators(row, 0)[0];
    });
    if (HasZero(kAcross))
      loop::Append(block, fragments_->Multiply(slice_.var, left, nullptr,
                                               [&](int row, int) { return row_sums_[row]; }));
    if (HasZero(kDown)) {
      loop::Append(block,
                   fragments_->Multiply(slice_.var, nullptr, right, [&](int row, int vector) {
                     return column_sums_[row * tiles_.size() + vector];
                   }));
    }
    if (!tiling_.reads_shared()) return block;
    return Sequence({{Async{Async::kStartMmas}},
                     block,
                     {Async{Async::kCommitMmas}, Async{Async::kAwaitMmas, {1}}}});
  }

  // Later slices are on their way from device memory while one is multiplied. With several stages,
  // a turn's one barrier shows both that its slice is there and that an earlier one's room is free.
  Stmts Pipeline() {
    const auto both = [&](Stmts (Slices::*step)(const Expr&) const, const Expr& slice) {
      return Sequence({(slices_[kDown].*step)(slice), (slices_[kAcross].*step)(slice)});
    };
    const auto only_if = [](bool wanted, const loop::Stmt& stmt) {
      return Stmts(wanted ? 1 : 0, stmt);
    };
    const bool copies = std::ranges::any_of(slices_, &Slices::is_asynchronous);
    const Stmts commit = only_if(copies, Async{Async::kCommitCopies});
    const int ahead = tiling_.ahead();

    Stmts body = Sequence({slices_[kDown].Prepare(), slices_[kAcross].Prepare()});
    loop::Append(body, only_if(!body.empty(), loop::Barrier{}));
    for (int i = 0; i < ahead; ++i)
      loop::Append(body, Sequence({both(&Slices::Start, i), commit, both(&Slices::Finish, i)}));
    const Stmts turn = Sequence({only_if(copies, Async{Async::kAwaitCopies, {ahead - 1}}),
                                 only_if(tiling_.reads_shared(), Async{Async::kFence}),
                                 {loop::Barrier{}},
                                 both(&Slices::Start, slice_.var + ahead),
                                 commit,
                                 both(&Slices::Await, slice_.var),
                                 Multiply(),
                                 only_if(tiling_.stages == 1, loop::Barrier{}),
                                 both(&Slices::Finish, slice_.var + ahead)});
    return Sequence({body, Loops({&slice_, 1}, turn),
                     only_if(tiling_.reads_shared(), Async{Async::kAwaitMmas, {0}})});
  }

  Stmts StoreTiles() {
    Stmts block;
    for (int vector = 0; Tile& tile : tiles_) {
      const Expr exists = And(Lt(rows().axis.var, rows().axis.extent),
                              Lt(strips_[vector].first, columns().axis.extent));
      for (int row = 0; loop::Stmt& store : tile.Finish()) {
        const Expr& sums = tile.Accumulators(row, 0)[0];
        if (tiling_.reads_shared()) block.emplace_back(Async{Async::kClaimSums, {sums}});
        Stmts finish;
        if (HasZero(kDown))
          finish.emplace_back(
              loop::Assign{{sums}, {sums - tile.InRow(rows().zero, row) * column_sums_[vector]}});
        finish.push_back(std::move(store));
        loop::Append(block, loop::Branch(tile.InRow(exists, row++), std::move(finish)));
      }
      ++vector;
    }
    return block;
  }

  Stage stage_;
  std::array<Side, 2> sides_;
  std::vector<Axis> batch_;
  ThreadBlock& block_;
  Axis depth_;
  Axis slice_;
  Tiling tiling_;
  ir::Simplifier ranges_;
  std::optional<Fragments> fragments_;  // If a matrix unit multiplies.
  std::vector<Slices> slices_;          // By dimension.
  std::vector<Strip> strips_;           // By vector of this thread's columns, as are the tiles.
  std::deque<Tile> tiles_;
  std::vector<Expr> row_sums_;
  std::vector<Expr> column_sums_;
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
