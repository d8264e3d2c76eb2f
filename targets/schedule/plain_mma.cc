#include "targets/schedule/plain_mma.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/index.h"
#include "targets/schedule/tile.h"
#include "targets/schedule/vectorize.h"

namespace heddle::schedule {
namespace {

using loop::Fragment;
using loop::FragmentLayout;

class Expander {
 public:
  explicit Expander(loop::Function& function)
      : function_(function),
        threads_(std::max(function.threads, 1)),
        thread_(function.thread ? function.thread : 0) {}

  void Run() {
    holder_ = loop::UnitThatHoldsSums(function_.body);
    Expand(function_.body);
    if (holder_) function_.body = loop::Sequence({Drain({}), std::move(function_.body)});
  }

 private:
  void Expand(loop::Stmts& block) {
    for (loop::Stmt& stmt : std::exchange(block, {})) {
      if (const auto* mma = std::get_if<loop::Mma>(&stmt.node)) {
        loop::Append(block, mma->unit->holds_sums ? AddToHeld(*mma) : MeaningOf(*mma));
        continue;
      }
      if (const auto* async = std::get_if<loop::Async>(&stmt.node)) {
        loop::Append(block, MeaningOf(*async));
        continue;
      }
      if (auto* loop = std::get_if<loop::For>(&stmt.node)) Expand(loop->body);
      if (auto* branch = std::get_if<loop::If>(&stmt.node)) {
        Expand(branch->then);
        Expand(branch->otherwise);
      }
      block.push_back(std::move(stmt));
    }
  }

  // The fragments of all threads, end to end.
  Expr BufferFor(const Fragment& fragment) {
    Expr& buffer = buffers_[&fragment];
    if (!buffer) {
      buffer = ir::Var("fragments", fragment.dtype);
      function_.scratch.push_back({buffer, threads_ * fragment.size()});
    }
    return buffer;
  }

  void Publish(const Fragment& fragment, const std::vector<Expr>& parts, loop::Stmts& block) {
    for (Expr next = thread_ * fragment.size(); const Expr& part : parts) {
      block.emplace_back(loop::Store{BufferFor(fragment), loop::Ramp(next, 1, part.lanes()), part});
      next = next + part.lanes();
    }
  }

  // An element of an operand, from whichever thread of this one's group has it.
  Expr Element(const loop::MatrixUnit& unit, const Fragment& fragment,
               const std::vector<Expr>& parts, const FragmentLayout::Position& position) {
    const Expr place = FragmentLayout::Number(fragment.layout.places, position);
    if (unit.reads_memory()) {
      const int run = fragment.size() / fragment.layout.places.back().base;
      return Cast(unit.sums.dtype,
                  After(parts[0], FloorDiv(place, run) * parts[1] + FloorMod(place, run)));
    }
    const Expr holder = FloorDiv(thread_, unit.threads()) * unit.threads() +
                        FragmentLayout::Number(fragment.layout.threads, position);
    return Cast(unit.sums.dtype, loop::Load(BufferFor(fragment), holder * fragment.size() + place));
  }

  static Expr After(const Expr& place, const Expr& offset, const Expr& predicate = ir::Bool(true)) {
    return loop::Load(BufferOf(place), IndexOf(place) + offset, predicate);
  }

  Expr Held(const Expr& index) { return loop::Load(BufferFor(holder_->sums), index); }

  // Without a `place`, the sums are dropped.
  loop::Stmts Drain(const Expr& place) {
    const Axis i = ir::MakeAxis("i", holder_->sums.size());
    loop::Stmts step;
    if (place) step.emplace_back(loop::Store{BufferOf(place), IndexOf(place) + i.var, Held(i.var)});
    step.emplace_back(
        loop::Store{BufferFor(holder_->sums), i.var, ir::Constant(holder_->sums.dtype, 0)});
    return Loops({&i, 1}, std::move(step));
  }

  loop::Stmts AddToHeld(const loop::Mma& mma) {
    const loop::MatrixUnit& unit = *mma.unit;
    const std::array axes = {ir::MakeAxis("row", unit.m), ir::MakeAxis("k", unit.k),
                             ir::MakeAxis("column", unit.n)};
    const auto& [row, k, column] = axes;
    const Expr index = row.var * unit.n + column.var;
    const Expr sum = Held(index) + Element(unit, unit.a, mma.a, {row.var, k.var}) *
                                       Element(unit, unit.b, mma.b, {k.var, column.var});
    return Loops(
        axes, {loop::Store{BufferFor(holder_->sums), index, ir::Simplifier(axes).Simplify(sum)}});
  }

  loop::Stmts MeaningOf(const loop::Async& async) {
    if (async.kind == loop::Async::kDrainSums) return Drain(async.operands[0]);
    const bool is_bulk = async.kind == loop::Async::kCopyInBulk;
    if (!is_bulk && async.kind != loop::Async::kCopy) return {};
    const Expr& to = async.operands[0];
    const Axis i =
        ir::MakeAxis("i", (is_bulk ? *async.operands[2].AsInt() : 16) / ByteSize(to.dtype(), 1));
    const Expr element =
        After(async.operands[1], i.var, is_bulk ? ir::Bool(true) : async.operands[2]);
    return Loops({&i, 1}, {loop::Store{BufferOf(to), IndexOf(to) + i.var, element}});
  }

  loop::Stmts MeaningOf(const loop::Mma& mma) {
    const loop::MatrixUnit& unit = *mma.unit;
    loop::Stmts block;
    if (!unit.reads_shared) {
      Publish(unit.a, mma.a, block);
      Publish(unit.b, mma.b, block);
    }

    const Axis k = ir::MakeAxis("k", unit.k / unit.slices());
    loop::Stmts step;
    for (int first = 0; const Expr& part : mma.sums) {
      const Axis lane = ir::MakeAxis("lane", part.lanes());
      const auto [row, column] = unit.sums.layout.PositionOf(thread_, first + lane.var);
      const Expr depth = FloorMod(first + lane.var, unit.slices()) * k.extent + k.var;
      const Expr product = ir::Simplifier(std::array{k, lane})
                               .Simplify(Element(unit, unit.a, mma.a, {row, depth}) *
                                         Element(unit, unit.b, mma.b, {depth, column}));
      const Expr& var = loop::VariableOf(part);
      Expr next = var + Vectorizer(lane.var, part.lanes(), ir::Bool(true)).Vectorize(product);
      if (part != var)
        next = Select(Eq(loop::Ramp(0, 1, var.lanes()), part.node().payload), next, var);
      step.emplace_back(loop::Assign{{var}, {next}});
      first += part.lanes();
    }
    const loop::Stmts barrier(unit.threads() > 1 ? 1 : 0, loop::Barrier{});
    return loop::Sequence({block, barrier, Loops({&k, 1}, std::move(step)), barrier});
  }

  loop::Function& function_;
  int threads_;
  Expr thread_;
  const loop::MatrixUnit* holder_ = nullptr;
  absl::flat_hash_map<const Fragment*, Expr> buffers_;
};

}  // namespace

void UsePlainMma(loop::Function& function) { Expander(function).Run(); }

int64_t PlainMmaBytes(const loop::MatrixUnit& unit, int threads) {
  if (unit.reads_shared) return 0;
  return threads * (ByteSize(unit.a.dtype, unit.a.size()) + ByteSize(unit.b.dtype, unit.b.size()));
}

}  // namespace heddle::schedule
