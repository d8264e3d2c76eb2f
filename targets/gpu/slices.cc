#include "targets/gpu/slices.h"

#include <algorithm>
#include <utility>

#include "targets/schedule/vectorize.h"

namespace heddle::gpu {
namespace {

using loop::Async;

// The load within a run that is either that or zeros, if it takes one aligned vector.
Expr PlainLoad(Expr run) {
  if (run.is(ExprKind::kSelect) && run.operand(1).is(ExprKind::kLoad) &&
      run.operand(2) == Broadcast(ir::Constant(run.dtype(), 0), run.lanes())) {
    run = run.operand(1);  // It has the same test as its predicate.
  }
  if (!run.is(ExprKind::kLoad) || run.operand(2).lanes() > 1) return {};
  const Expr& index = IndexOf(run);
  const bool is_vector = index.is(ExprKind::kRamp) && index.operand(1) == 1 &&
                         ir::Simplify(FloorMod(index.operand(0), run.lanes())) == 0;
  return is_vector ? run : Expr();
}

}  // namespace

Slices::Slices(Operand operand, int dimension, const Tiling& tiling, const Axis& slice,
               ThreadBlock& block, ir::Simplifier& ranges)
    : operand_(std::move(operand)),
      dimension_(dimension),
      tiling_(tiling),
      slice_(slice),
      thread_(block.thread().var),
      ranges_(ranges) {
  const DType dtype = operand_.value.dtype();
  // Within a cluster every stage asks for the same size, so that all share two buffers.
  Tiling largest = tiling;
  if (block.in_cluster()) largest.width[dimension] = 64;
  shared_ = block.Shared(dimension == kDown ? "left" : "right", dtype,
                         int64_t{tiling.stages} * largest.SliceElements(dimension));
  ranges.Bind({lane_, tiling.run});
  if (tiling.unit && block.may_pack()) Pack(block.plan());
  if (packed_ && tiling.reads_shared()) {
    way_ = Way::kInBulk;
    signals_ = block.plan().NewScratch("signals", DType::kU64, tiling.stages);
    return;
  }
  for (int i = 0; i < CeilDiv(width() * tiling.runs, kThreads); ++i)
    in_flight_.push_back(ir::Var("next", dtype, tiling.run));
  if (tiling.unit && tiling.stages > 1 && Has(block.hardware(), "copy_async") &&
      PlainLoad(RunAt(slice.var, PlaceOf(0))))
    way_ = Way::kAsynchronously;
}

Expr Slices::ElementAt(const Expr& slice, const Expr& run, const Expr& position,
                       const Expr& lane) const {
  const auto& [value, batch, side, block, depth, order] = operand_;
  const Expr first = slice * tiling_.depth() + run * tiling_.run;
  const Expr at = block.var * width() + order(position);
  // One test for a whole run lets it be one load.
  const bool whole_runs = ir::Simplify(FloorMod(depth.extent, tiling_.run)) == 0;
  return If(And(Lt(whole_runs ? first : first + lane, depth.extent), Lt(at, side.extent)),
            Substitute(value, {{depth.var, first + lane}, {side.var, at}}),
            ir::Constant(value.dtype(), 0));
}

// Weights that are decoded on the way stay as they are, and so narrow.
void Slices::Pack(PlanBuilder& plan) {
  const std::vector<Expr> loads = LoadsOf({&operand_.value, 1});
  const std::optional<PlanBuilder::Constant> constant =
      loads.size() == 1 ? plan.ConstantIn(BufferOf(loads[0])) : std::nullopt;
  if (!constant || BitWidth(loads[0].dtype()) < BitWidth(operand_.value.dtype())) return;

  std::vector<Axis> axes = AxesIn(operand_.value, operand_.batch);
  axes.push_back(operand_.block);
  const Expr tile = ir::FlattenIndex(ir::Vars(axes), ir::Extents(axes));
  const Axis run = ir::MakeAxis("run", tiling_.runs);
  const Axis position = ir::MakeAxis("position", width());
  const Axis lane = ir::MakeAxis("lane", tiling_.run);
  axes.insert(axes.end(), {slice_, run, position, lane});
  const Expr element = ElementAt(slice_.var, run.var, position.var, lane.var);
  const auto is_unknown = [&](const Expr& e) {
    return e.is(ExprKind::kSymbol) || e.is(ExprKind::kFail) ||
           (e.is(ExprKind::kVar) && e != BufferOf(loads[0]) &&
            std::ranges::count(axes, e, &Axis::var) == 0);
  };
  const std::optional<int64_t> size = ir::Simplify(ir::Product(ir::Extents(axes))).AsInt();
  if (!size || *size > 2 * constant->size ||
      std::ranges::any_of(ir::PostOrder(element), is_unknown))
    return;

  const te::Tensor flat = te::Placeholder("flat", loads[0].dtype(), {constant->size});
  const Expr body = Rewrite(
      element, [&](const Expr& e) { return e.is(ExprKind::kLoad) ? flat({IndexOf(e)}) : e; });
  packed_ = plan.AddPacked(
      {constant->input,
       {{flat}, te::Compute("packed", axes, {ir::Simplifier(axes).Simplify(body)})}});
  first_slice_ = tile * slice_.extent;
}

// Neighbouring threads take neighbours in the operand, as far as the banks allow.
Slices::Place Slices::PlaceOf(int i) const {
  const Expr n = thread_ + i * kThreads;
  const Expr exists = ranges_.Simplify(Lt(n, width() * tiling_.runs));
  // It takes several steps along k to move an index where elements share a byte.
  const auto is_along_k = [&](const Expr& load) {
    constexpr int kSteps = 8;
    const Expr& k = operand_.depth.var;
    const int64_t distance =
        ir::Simplify(Substitute(IndexOf(load), {{k, k + kSteps}}) - IndexOf(load))
            .AsInt()
            .value_or(0);
    return distance > 0 && distance <= kSteps;
  };
  if (packed_ || std::ranges::none_of(LoadsOf({&operand_.value, 1}), is_along_k))
    return {FloorDiv(n, width()), FloorMod(n, width()), exists};
  if (!tiling_.unit) return {FloorMod(n, tiling_.runs), FloorDiv(n, tiling_.runs), exists};
  // Thirty-two threads take four runs of eight positions.
  const Expr run = tiling_.padding == 0 ? FloorDiv(n, 8) : n;
  const Expr position = tiling_.padding == 0 ? n : FloorDiv(n, 4);
  return {FloorMod(run, 4) + FloorMod(FloorDiv(n, 32), tiling_.runs / 4) * 4,
          FloorMod(position, 8) + FloorDiv(n, 8 * tiling_.runs) * 8, exists};
}

Expr Slices::RunAt(const Expr& slice, const Place& place) const {
  const Expr lane = tiling_.run == 1 ? 0 : lane_;
  const Expr zero = ir::Constant(shared_.dtype(), 0);
  Expr element = ElementAt(slice, place.run, place.position, lane);
  if (packed_) {
    const Expr run = ((first_slice_ + slice) * tiling_.runs + place.run) * width() + place.position;
    element = If(Lt(slice, slice_.extent), loop::Load(packed_, run * tiling_.run + lane), zero);
  }
  // Tests that all lead to zero are one.
  Expr inside = place.exists;
  for (; element.is(ExprKind::kIf) && element.operand(2) == zero &&
         !element.operand(0).node().touches_data;
       element = element.operand(1))
    inside = And(inside, element.operand(0));
  return Broadcast(Vectorizer(lane_, tiling_.run, ir::Bool(true))
                       .Vectorize(ranges_.Simplify(If(inside, element, zero))),
                   tiling_.run);
}

Expr Slices::IndexOfRun(const Expr& slice, const Expr& run, const Expr& position) const {
  return ranges_.Simplify(FloorMod(slice, tiling_.stages) * tiling_.SliceElements(dimension_) +
                          (run * (width() + tiling_.padding) + position) * tiling_.run);
}

Expr Slices::LoadRun(const Expr& slice, const Expr& run, const Expr& position) const {
  return loop::Load(shared_, loop::Ramp(IndexOfRun(slice, run, position), 1, tiling_.run));
}

Expr Slices::Signal(const Expr& slice) const {
  return loop::Load(signals_, ranges_.Simplify(FloorMod(slice, tiling_.stages)));
}

loop::Stmts Slices::Prepare() const {
  if (way_ != Way::kInBulk) return {};
  loop::Stmts block;
  for (int i = 0; i < tiling_.stages; ++i)
    block.emplace_back(Async{Async::kInitSignal, {Signal(i)}});
  block.emplace_back(Async{Async::kFence});
  return loop::Branch(Eq(thread_, 0), std::move(block));
}

loop::Stmts Slices::Start(const Expr& slice) const {
  if (way_ == Way::kInBulk) {
    const int elements = tiling_.SliceElements(dimension_);
    const Async copy = {Async::kCopyInBulk,
                        {loop::Load(shared_, IndexOfRun(slice, 0, 0)),
                         loop::Load(packed_, ranges_.Simplify((first_slice_ + slice) * elements)),
                         ByteSize(shared_.dtype(), elements), Signal(slice)}};
    return loop::Branch(ranges_.Simplify(And(Eq(thread_, 0), Lt(slice, slice_.extent))), {copy});
  }
  loop::Stmts copies;
  loop::Assign fetch = {in_flight_};
  for (int i = 0; i < std::ssize(in_flight_); ++i) {
    const Place place = PlaceOf(i);
    const Expr& run = fetch.values.emplace_back(RunAt(slice, place));
    if (!is_asynchronous()) continue;
    const Expr first = IndexOfRun(slice, place.run, place.position);
    // A run that is known to lie outside has no load.
    if (const Expr load = PlainLoad(run)) {
      const Async copy = {Async::kCopy,
                          {loop::Load(shared_, first),
                           loop::Load(BufferOf(load), IndexOf(load).operand(0)), load.operand(2)}};
      loop::Append(copies, loop::Branch(place.exists, {copy}));
    } else {
      copies.emplace_back(
          loop::Store{shared_, loop::Ramp(first, 1, tiling_.run), run, place.exists});
    }
  }
  return is_asynchronous() ? copies : loop::Stmts{std::move(fetch)};
}

loop::Stmts Slices::Finish(const Expr& slice) const {
  loop::Stmts stores;
  for (int i = 0; way_ == Way::kByRegisters && i < std::ssize(in_flight_); ++i) {
    const auto [run, position, exists] = PlaceOf(i);
    stores.emplace_back(
        loop::Store{shared_, IndexOf(LoadRun(slice, run, position)), in_flight_[i], exists});
  }
  return stores;
}

loop::Stmts Slices::Await(const Expr& slice) const {
  if (way_ != Way::kInBulk) return {};
  return {Async{Async::kAwaitSignal,
                {Signal(slice), ranges_.Simplify(FloorMod(FloorDiv(slice, tiling_.stages), 2))}}};
}

}  // namespace heddle::gpu
