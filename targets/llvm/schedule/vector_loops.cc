#include "targets/llvm/schedule/vector_loops.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "targets/llvm/schedule/access.h"
#include "targets/llvm/schedule/padding.h"
#include "targets/llvm/schedule/prefetch.h"
#include "targets/schedule/tile.h"
#include "targets/schedule/vectorize.h"

namespace heddle::cpu {
namespace {

// Roughly the least work, in evaluations of a body, that is worth handing to another thread.
constexpr int64_t kTaskSize = 16 << 10;
// Independent accumulators hide the latency of combining into one.
constexpr int kVectorsInFlight = 4;
constexpr int kMostRows = 8;
// A sweep of no more rows than this finds the next strip's lines still in the cache.
constexpr int64_t kLongestSweep = 32;
constexpr size_t kMostCases = 36;
constexpr int64_t kLargeWindow = 16;
// A longer sum of floats is taken in parts, since terms lose their low bits to a large total.
constexpr int64_t kLongestSum = 256;

// A stage that has only narrow values fills whole vectors with them, if its rows are such vectors.
int LanesFor(const Stage& stage, const Machine& machine) {
  int lanes = machine.Lanes(stage.HotExpressions()[0].dtype());
  if (stage.reduction || stage.axes.empty()) return lanes;
  const Axis& inner = stage.axes.back();
  int bits = BitWidth(stage.value.dtype());
  for (const Expr& e : ir::PostOrder(stage.value)) {
    if (!e.node().touches_data || !Contains(e, inner.var)) continue;
    if (IsFloat(e.dtype()) || (e.is(ExprKind::kLoad) && ir::Stride(IndexOf(e), inner.var) != 1))
      return lanes;
    bits = std::max(bits, BitWidth(e.dtype()));
  }
  while (bits >= 8 && lanes * bits < machine.vector_bytes * 8 &&
         ir::Stride(stage.index, inner.var) == 1 &&
         ir::CanProve(Eq(FloorMod(inner.extent, 2 * lanes), 0))) {
    lanes *= 2;
  }
  return lanes;
}

class VectorLoops {
 public:
  VectorLoops(Stage stage, Workspace& workspace)
      : stage_(std::move(stage)),
        workspace_(workspace),
        lanes_(LanesFor(stage_, workspace.machine())) {}

  Nest Schedule(bool parallel) && {
    UnrollCases();
    ChooseVectorAxis();
    if (vector_axis_ && !along_reduction_) {
      if (stage_.reduction) PackConstants();
      if (const std::optional<Axis> sweep = SweepAxis(stage_, vector_axis_, lanes_)) {
        sweep_axis_ = sweep->var;
      } else if (cases_.size() == 1) {
        ChooseRows();
      }
    }
    Nest nest;
    if (parallel) nest.tasks = SplitOffTasks();
    for (const Axis& axis : nest.tasks) ranges_.Bind(axis);
    std::vector<Axis> outer = stage_.axes;
    std::erase_if(outer, [&](const Axis& axis) {
      return axis.var == vector_axis_ || axis.var == row_axis_ || axis.var == sweep_axis_;
    });
    if (const auto swept = std::ranges::find(stage_.axes, sweep_axis_, &Axis::var);
        swept != stage_.axes.end()) {
      Restrict(stage_, static_cast<int>(swept - stage_.axes.begin()),
               outer.emplace_back(BlocksOf(swept->extent, kLongestSweep)), kLongestSweep);
      sweep_ = {*swept};
    }
    for (const Axis& axis : outer) ranges_.Bind(axis);
    nest.body = Loops(outer, along_reduction_ ? ReduceAcrossLanes() : CoverRows());
    return nest;
  }

 private:
  std::vector<Axis> AllAxes() const {
    std::vector<Axis> axes = stage_.axes;
    for (const Axis& axis : stage_.reduction_axes()) axes.push_back(axis);
    return axes;
  }

  Axis AxisOf(const Expr& var) const {
    const std::vector<Axis> axes = AllAxes();
    return *std::ranges::find(axes, var, &Axis::var);
  }

  // A short axis that picks among formulas becomes the rows of one tile. Then each row has only its
  // own formula, and the rows share what they have in common.
  void UnrollCases() {
    std::vector<Expr> roots = stage_.reduction ? stage_.reduction->initial : std::vector<Expr>();
    roots.push_back(stage_.value);
    for (const Expr& e : ir::PostOrder(roots)) {
      if (!e.is(ExprKind::kSelect) || !e.operand(0).is(ExprKind::kEq)) continue;
      const Expr& test = e.operand(0);
      const auto axis = std::ranges::find(stage_.axes, test.operand(0), &Axis::var);
      if (axis == stage_.axes.end() || !test.operand(1).AsInt() || stage_.RangesDependOn(axis->var))
        continue;
      const int64_t extent = axis->extent.AsInt().value_or(0);
      if (extent < 1 || extent > kMostRows || extent * cases_.size() > kMostCases) continue;
      for (const ExprMap& others : std::exchange(cases_, {})) {
        for (int64_t i = 0; i < extent; ++i) cases_.emplace_back(others)[axis->var] = i;
      }
      stage_.axes.erase(axis);
    }
  }

  // The cost per point of vectorising along `axis`, or of not vectorising if that is null.
  double Cost(const Axis* axis, bool along_reduction) const {
    const Expr var = axis ? axis->var : ir::Var("none");
    // Lanes that a table or a formula picks are nearly always close together.
    constexpr double kPermuting = 3;
    const bool sweeps = axis && !along_reduction && SweepAxis(stage_, var, lanes_);
    constexpr double kTurning = 4;
    const auto turns = [&](const Expr& load) {
      return axis && std::ranges::any_of(stage_.axes, [&](const Axis& row) {
               return ir::Estimate(row.extent) >= lanes_ &&
                      std::ranges::count(TurnedLoads(stage_, row.var, var, lanes_), load) > 0;
             });
    };
    const auto load_cost = [&](const Expr& load) {
      if (LoadCost(load, var, lanes_) > kTurning && turns(load)) return kTurning;
      return sweeps && workspace_.machine().Permutes(load.dtype()) && IsGather(load, var, lanes_)
                 ? kPermuting
                 : LoadCost(load, var, lanes_);
    };
    const auto cost_of = [&](std::span<const Expr> exprs, bool packs) {
      double cost = 0;
      for (const Expr& e : ir::PostOrder(exprs)) {
        if (e.is(ExprKind::kLoad)) {
          cost += packs && workspace_.CanPack(e, AllAxes()) ? 1 : load_cost(e);
        } else if (e.node().touches_data) {
          cost += ir::IsMathFunction(e.kind()) ? 8 : 0.5;
        }
      }
      return cost;
    };
    const double extent =
        axis ? static_cast<double>(std::max<int64_t>(ir::Estimate(axis->extent), 1)) : 1;
    const double vectors_per_point = axis ? std::ceil(extent / lanes_) / extent : 1;
    const double once = cost_of({&stage_.value, 1}, false) + StoreCost(stage_.index, var, lanes_);
    if (!stage_.reduction) return once * vectors_per_point;
    const double inner = (1 + cost_of(stage_.HotExpressions(), !along_reduction)) *
                         static_cast<double>(ir::Estimate(stage_.Depth()));
    constexpr double kCombiningLanes = 8;
    return along_reduction ? inner * vectors_per_point + once + kCombiningLanes
                           : (inner + once) * vectors_per_point;
  }

  void ChooseVectorAxis() {
    double best = Cost(nullptr, false);
    for (size_t i = 0; const Axis& axis : AllAxes()) {
      const bool along_reduction = i++ >= stage_.axes.size();
      if (stage_.RangesDependOn(axis.var) || axis.extent.node().touches_data ||
          (along_reduction && cases_.size() > 1)) {
        continue;
      }
      if (const double cost = Cost(&axis, along_reduction); cost <= best) {
        best = cost;
        vector_axis_ = axis.var;
        along_reduction_ = along_reduction;
      }
    }
  }

  // Lays out the constants that the reduction reads so that their vectors are contiguous.
  void PackConstants() {
    std::vector<Axis> order = AllAxes();
    std::ranges::stable_partition(order,
                                  [&](const Axis& axis) { return axis.var != vector_axis_; });
    ExprMap packed;
    for (const Expr& load : LoadsOf(stage_.HotExpressions())) {
      if (LoadCost(load, vector_axis_, lanes_) > 1 && workspace_.CanPack(load, order)) {
        packed[load] = workspace_.Pack(load, order);
      }
    }
    stage_.Substitute(packed);
  }

  // Neighbouring windows share loads, so a tile holds several.
  Expr WindowAxis() const {
    Expr last;
    for (const Axis& axis : stage_.axes) {
      if (axis.var != vector_axis_ && !stage_.RangesDependOn(axis.var)) last = axis.var;
    }
    return last;
  }

  // In a transpose, each lane touches a cache line of its own. Rows along the axis that is
  // contiguous there use the rest of those lines.
  Expr TransposedAxis() const {
    std::vector<Expr> indices;
    if (StoreCost(stage_.index, vector_axis_, lanes_) >= lanes_) indices.push_back(stage_.index);
    for (const Expr& load : LoadsOf({&stage_.value, 1})) {
      if (LoadCost(load, vector_axis_, lanes_) >= lanes_) indices.push_back(IndexOf(load));
    }
    for (const Expr& index : indices) {
      for (const Axis& axis : stage_.axes) {
        if (axis.var != vector_axis_ && ir::Stride(index, axis.var) == 1) return axis.var;
      }
    }
    return {};
  }

  // Makes innermost the axis that slides along the rows, since it is there that they share loads.
  void SlideLast() {
    std::vector<Axis>& axes = stage_.reduction->axes;
    if (!ir::IsSizeExpr(stage_.Depth())) return;
    for (const Expr& load : LoadsOf(stage_.reduction->sources)) {
      const std::optional<Expr> step = ir::Stride(IndexOf(load), row_axis_);
      const auto slides = [&](const Axis& axis) {
        const std::optional<Expr> stride = ir::Stride(IndexOf(load), axis.var);
        return stride && step && *step != 0 &&
               (*stride == *step || ir::Simplify(*stride * 2) == *step);
      };
      if (const auto axis = std::ranges::find_if(axes, slides); axis != axes.end())
        std::rotate(axis, axis + 1, axes.end());
    }
  }

  void ChooseRows() {
    row_axis_ = stage_.reduction ? WindowAxis() : TransposedAxis();
    if (!row_axis_) return;
    if (stage_.reduction) SlideLast();
    const int most =
        std::max<int>(kMostRows / (stage_.reduction ? stage_.reduction->sources.size() : 1), 1);
    const int64_t extent = std::max<int64_t>(ir::Estimate(AxisOf(row_axis_).extent), 1);
    const bool turns =
        extent >= lanes_ && !TurnedLoads(stage_, row_axis_, vector_axis_, lanes_).empty();
    rows_ = turns ? lanes_ : static_cast<int>(EvenBlockSize(extent, most));
  }

  // How many vectors of each of `rows` a tile has. A long reduction down columns takes more, since
  // memory is slow to give short runs.
  int Width(size_t rows) const {
    constexpr int64_t kLongReduction = 128;
    // Rows that alternate in memory are stored together if they follow one another.
    if (sweep_axis_ || (row_axis_ && ir::Stride(stage_.index, vector_axis_) == rows)) return 1;
    const bool is_long =
        stage_.reduction && stage_.reduction->axes.size() == 1 && rows <= 2 &&
        stage_.reduction->sources.size() == 1 &&
        ir::Estimate(stage_.Depth()) >= kLongReduction / 2 &&
        (!stage_.Depth().AsInt() || ir::Estimate(stage_.Depth()) >= kLongReduction);
    return std::max<int>((is_long ? workspace_.machine().registers / 2 : kVectorsInFlight) / rows,
                         1);
  }

  // Takes the outer axes, and blocks of the one where the work gets small enough, for tasks.
  std::vector<Axis> SplitOffTasks() {
    std::vector<Axis> tasks;
    while (!stage_.axes.empty()) {
      const Axis axis = stage_.axes.front();
      const ir::Shape inner = ir::Extents(std::span(stage_.axes).subspan(1));
      const int64_t work =
          std::max<int64_t>(ir::Estimate(ir::Product(inner) * stage_.Depth() * cases_.size()), 1);
      const int64_t unit = axis.var == vector_axis_
                               ? lanes_ * std::max(Width(rows_), kVectorsInFlight)
                           : axis.var == row_axis_   ? rows_
                           : axis.var == sweep_axis_ ? kLongestSweep
                                                     : 1;
      const int64_t block = std::max<int64_t>(kTaskSize / work / unit, 1) * unit;
      if (block > 1 || axis.var == row_axis_) {
        if (axis.extent.AsInt() && *axis.extent.AsInt() <= block) break;
        Restrict(stage_, 0, tasks.emplace_back(BlocksOf(axis.extent, block)), block);
        break;
      }
      tasks.push_back(axis);
      stage_.axes.erase(stage_.axes.begin());
    }
    return tasks;
  }

  // Covers `extent` points with pieces of `size`, and leaves the rest to `remainder`. A piece gets
  // its first point; the remainder gets that and its count.
  loop::Stmts Cover(const Expr& extent, int size, absl::FunctionRef<loop::Stmts(const Expr&)> piece,
                    absl::FunctionRef<loop::Stmts(const Expr&, const Expr&)> remainder) {
    const Axis pieces = ir::MakeAxis("piece", ranges_.Simplify(FloorDiv(Max(extent, 0), size)));
    const Expr done = pieces.extent * size;
    ranges_.Bind(pieces);
    loop::Stmts block;
    if (pieces.extent != 0) block = Loops({&pieces, 1}, piece(pieces.var * size));
    if (const Expr left = ranges_.Simplify(extent - done); left != 0)
      loop::Append(block, remainder(done, left));
    return block;
  }

  // Covers the vector axis with strips of `vectors`, then ever narrower ones, then a masked one.
  using UseStrip = absl::FunctionRef<loop::Stmts(const Strip&)>;
  loop::Stmts CoverVectorAxis(int vectors, UseStrip use) {
    return CoverWithStrips(0, AxisOf(vector_axis_).extent, vectors, use);
  }

  loop::Stmts CoverWithStrips(const Expr& from, const Expr& extent, int vectors, UseStrip use) {
    return Cover(
        extent, vectors * lanes_,
        [&](const Expr& first) { return use({vector_axis_, from + first, vectors, lanes_}); },
        [&](const Expr& done, const Expr& left) {
          if (!left.AsInt() && vectors > 1)
            return CoverWithStrips(from + done, left, std::max(vectors / kVectorsInFlight, 1), use);
          const auto count = static_cast<int>(CeilDiv(left.AsInt().value_or(1), lanes_));
          return loop::Branch(Lt(0, left), use({vector_axis_, from + done, count, lanes_, left}));
        });
  }

  loop::Stmts CoverRows() {
    if (!row_axis_) return CoverColumns(cases_);
    const auto rows = [&](const Expr& first, int64_t count) {
      std::vector<ExprMap> bindings(count);
      for (int64_t i = 0; i < count; ++i) bindings[i][row_axis_] = first + i;
      return CoverColumns(bindings);
    };
    const auto singly = [&](const Expr& first, const Expr& count) {
      const Axis row = ir::MakeAxis("row", count);
      return Loops({&row, 1}, rows(first + row.var, 1));
    };
    const auto cover = [&](int64_t from, const Expr& extent) {
      return Cover(
          extent, rows_, [&](const Expr& first) { return rows(from + first, rows_); },
          [&](const Expr& done, const Expr& left) {
            if (left.AsInt()) return rows(from + done, *left.AsInt());
            // One row of a large window would wait for each of its steps in turn.
            constexpr int kFewRows = 3;
            if (rows_ <= kFewRows || stage_.Depth().AsInt() < kLargeWindow)
              return singly(from + done, left);
            return Cover(
                left, kFewRows, [&](const Expr& at) { return rows(from + done + at, kFewRows); },
                [&](const Expr& at, const Expr& rest) { return singly(from + done + at, rest); });
          });
    };
    const Expr extent = AxisOf(row_axis_).extent;
    if (!extent.AsInt() || *extent.AsInt() <= rows_ || !TestsRows()) return cover(0, extent);
    // The first and last tiles get code of their own, which settles every tile's tests.
    const int64_t last = (*extent.AsInt() - 1) / rows_ * rows_;
    loop::Stmts block = rows(0, rows_);
    loop::Append(block, cover(rows_, last - rows_));
    loop::Append(block, rows(last, *extent.AsInt() - last));
    return block;
  }

  // Whether the reduction has padding at the ends of the rows.
  bool TestsRows() const {
    const auto tests = [&](const Expr& e) {
      return e.dtype() == DType::kBool && !e.node().touches_data && Contains(e, row_axis_);
    };
    return stage_.reduction && std::ranges::any_of(ir::PostOrder(stage_.HotExpressions()), tests);
  }

  loop::Stmts CoverColumns(const std::vector<ExprMap>& rows) {
    const auto compute = [&](const Stage& stage, const Strip& strip) {
      if (row_axis_ && std::ssize(rows) == lanes_) {
        if (auto square = TurnSquare(stage, row_axis_, rows[0].at(row_axis_), strip, ranges_))
          return *std::move(square);
      }
      Tile tile(stage, rows, strip, ranges_);
      loop::Stmts block;
      if (stage_.reduction) {
        if (row_axis_) {
          // A window is too short to hide a fetch, so each tile fetches for the next.
          std::vector<ExprMap> next = rows;
          for (ExprMap& row : next) row[row_axis_] = row[row_axis_] + rows_;
          block = PrefetchEpilogue(stage_, next, strip, workspace_, ranges_);
        }
        block.emplace_back(tile.Start());
        const std::vector<Expr> tests = TestsOfWholeTile(rows[0]);
        const auto reduce = [&](const te::Reduction& r) {
          return IsLongSum(r) ? SumInParts(tile, Tile(stage_, rows, strip, ranges_), r, strip)
                              : Reduce(tile, r, strip, AllOf(tests));
        };
        loop::Append(block, tile.AvoidingGuards(Assuming(*stage_.reduction, tests), reduce));
      }
      loop::Append(block, tile.Finish());
      return Loops(sweep_, std::move(block));
    };
    if (!vector_axis_) return compute(stage_, {});
    return CoverVectorAxis(
        row_axis_ && std::ssize(rows) == lanes_ ? 1 : Width(rows.size()), [&](const Strip& strip) {
          const std::optional<Interior> interior = InteriorOf(stage_, strip, sweep_axis_);
          if (!interior || cases_.size() > 1 || row_axis_) return compute(stage_, strip);
          return loop::Branch(ranges_.Simplify(interior->condition),
                              compute(interior->stage, strip), compute(stage_, strip));
        });
  }

  // The tests for padding that let a tile skip an innermost loop. `row` is any of its rows.
  std::vector<Expr> TestsOfWholeTile(const ExprMap& row) const {
    const te::Reduction& reduction = *stage_.reduction;
    if (reduction.axes.empty() || IsLongSum(reduction)) return {};
    std::vector<Expr> varying = {reduction.axes.back().var};
    if (vector_axis_) varying.push_back(vector_axis_);
    for (const auto& [var, value] : row) varying.push_back(var);
    return NeededTests(reduction, workspace_, varying);
  }

  // The innermost loop runs only where `needed` holds.
  static loop::Stmts Reduce(Tile& tile, const te::Reduction& reduction, const Strip& strip,
                            const Expr& needed) {
    if (reduction.axes.empty()) return {tile.Update(reduction, strip)};
    const Axis& inner = reduction.axes.back();
    // A window's last axis is unrolled, so that rows find the loads that they share.
    constexpr int kLongestWindow = 7;
    const int64_t extent = inner.extent.AsInt().value_or(kLongestWindow + 1);
    loop::Stmts steps =
        Unrolled(inner, extent <= kLongestWindow ? kLongestWindow : 1, [&](const Expr& value, int) {
          return loop::Stmts{tile.Update(reduction, strip, {{inner.var, value}})};
        });
    return Loops(std::span(reduction.axes).first(reduction.axes.size() - 1),
                 loop::Branch(tile.InRow(needed, 0), std::move(steps)));
  }

  static bool IsLongSum(const te::Reduction& reduction) {
    if (reduction.axes.empty() || reduction.combiner.AsSimple() != ExprKind::kAdd) return false;
    const Expr& extent = reduction.axes.back().extent;
    return IsFloat(reduction.sources[0].dtype()) && ir::IsSizeExpr(extent) &&
           !ir::CanProve(Le(extent, kLongestSum));
  }

  static loop::Stmts SumInParts(Tile& total, Tile part, const te::Reduction& reduction,
                                const Strip& strip) {
    const Axis& inner = reduction.axes.back();
    std::vector<Axis> outer = reduction.axes;
    outer.back() = BlocksOf(inner.extent, kLongestSum);
    const Expr first = outer.back().var * kLongestSum;
    const Axis term = ir::MakeAxis("term", Min(kLongestSum, inner.extent - first));
    loop::Stmts block = {part.StartLanes()};
    loop::Append(
        block, Loops({&term, 1}, {part.Update(reduction, strip, {{inner.var, first + term.var}})}));
    block.emplace_back(total.Absorb(part));
    return Loops(outer, std::move(block));
  }

  loop::Stmts ReduceAcrossLanes() {
    const te::Reduction& reduction = *stage_.reduction;
    const int64_t whole_vectors = ir::Estimate(AxisOf(vector_axis_).extent) / lanes_;
    const int vectors = static_cast<int>(std::clamp<int64_t>(whole_vectors, 1, kVectorsInFlight));
    Tile tile(stage_, {{}}, {vector_axis_, 0, vectors, lanes_}, ranges_);
    std::vector<Axis> outer = reduction.axes;
    std::erase_if(outer, [&](const Axis& axis) { return axis.var == vector_axis_; });
    loop::Stmts block = {tile.StartLanes()};
    loop::Append(block, Loops(outer, CoverVectorAxis(vectors, [&](const Strip& strip) {
                                return loop::Stmts{tile.Update(reduction, strip)};
                              })));
    loop::Append(block, tile.FinishLanes());
    return block;
  }

  Stage stage_;
  Workspace& workspace_;
  int lanes_;
  Expr vector_axis_;  // Undefined if scalar code is best.
  bool along_reduction_ = false;
  Expr row_axis_;  // Undefined if a tile has one row.
  int rows_ = 1;
  Expr sweep_axis_;                    // Defined if each strip goes down many rows in a loop.
  std::vector<Axis> sweep_;            // That loop, unless tasks have taken it.
  std::vector<ExprMap> cases_ = {{}};  // The rows, if there is no such axis.
  ir::Simplifier ranges_;
};

}  // namespace

Nest ScheduleVectorLoops(Stage stage, Workspace& workspace, bool parallel) {
  return VectorLoops(std::move(stage), workspace).Schedule(parallel);
}

}  // namespace heddle::cpu
