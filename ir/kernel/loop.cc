#include "ir/kernel/loop.h"

#include <cstdlib>
#include <iterator>

#include "absl/functional/overload.h"
#include "base/tensor.h"

namespace heddle::loop {

using ir::ExprKind;

Expr Load(const Expr& buffer, const Expr& index, const Expr& predicate) {
  return Expr::Intern({.kind = ExprKind::kLoad,
                       .dtype = buffer.dtype(),
                       .lanes = index.lanes(),
                       .operands = {buffer, index, predicate}});
}

Expr Ramp(const Expr& base, const Expr& stride, int lanes) {
  if (lanes == 1) return base;
  return Expr::Intern(
      {.kind = ExprKind::kRamp, .dtype = base.dtype(), .lanes = lanes, .operands = {base, stride}});
}

Expr Lanes(const Expr& vector, int first, int count) {
  return Expr::Intern({.kind = ExprKind::kLanes,
                       .dtype = vector.dtype(),
                       .lanes = count,
                       .operands = {vector},
                       .payload = first});
}

Expr Zip(const Expr& a, const Expr& b, int run, bool odd) {
  return Expr::Intern({.kind = ExprKind::kZip,
                       .dtype = a.dtype(),
                       .lanes = a.lanes(),
                       .operands = {a, b},
                       .payload = odd ? -run : run});
}

std::pair<int, int> SourceInZip(const Expr& zip, int lane) {
  const int run = std::abs(static_cast<int>(zip.node().payload));
  const int operand = lane / run % 2;
  return {operand, lane - operand * run + (zip.node().payload < 0 ? run : 0)};
}

Expr Any(const Expr& mask) {
  if (mask.lanes() == 1) return mask;
  if (mask.is(ExprKind::kBroadcast)) return mask.operand(0);
  return Expr::Intern({.kind = ExprKind::kAny, .dtype = DType::kBool, .operands = {mask}});
}

Expr FailIf(const Expr& fail, const Expr& condition) { return WithOperands(fail, {condition}); }

std::span<const Async::Signature> Async::Signatures() {
  static constexpr Signature kAll[] = {
      {"copy_async", "ppb"},    {"commit_copies", ""},  {"await_copies", "c"}, {"init_signal", "p"},
      {"copy_in_bulk", "ppcp"}, {"await_signal", "pi"}, {"fence_async", ""},   {"start_mmas", ""},
      {"commit_mmas", ""},      {"await_mmas", "c"},    {"claim_sums", "v"},   {"drain_sums", "p"}};
  static_assert(std::size(kAll) == kDrainSums + 1);
  return kAll;
}

const MatrixUnit* UnitThatHoldsSums(const Stmts& block) {
  for (const Stmt& stmt : block) {
    const MatrixUnit* unit = nullptr;
    if (const auto* mma = std::get_if<Mma>(&stmt.node)) unit = mma->unit;
    if (const auto* loop = std::get_if<For>(&stmt.node)) unit = UnitThatHoldsSums(loop->body);
    if (const auto* branch = std::get_if<If>(&stmt.node)) {
      unit = UnitThatHoldsSums(branch->then);
      if (!unit) unit = UnitThatHoldsSums(branch->otherwise);
    }
    if (unit && unit->holds_sums) return unit;
  }
  return nullptr;
}

void Append(Stmts& block, Stmts more) { std::ranges::move(more, std::back_inserter(block)); }

Stmts Sequence(std::initializer_list<Stmts> blocks) {
  Stmts all;
  for (const Stmts& block : blocks) Append(all, block);
  return all;
}

Stmts Branch(const Expr& condition, Stmts then, Stmts otherwise) {
  if (then.empty() && otherwise.empty()) return {};
  if (condition == ir::Bool(true)) return then;
  if (condition == ir::Bool(false)) return otherwise;
  return {If{condition, std::move(then), std::move(otherwise)}};
}

Expr Function::ScratchOffset(size_t index) const {
  Expr offset = 0;
  for (const auto& [buffer, elements] : std::span(scratch).first(index)) {
    offset =
        offset + CeilDiv(elements * ByteSize(buffer.dtype(), 1), kCacheLineBytes) * kCacheLineBytes;
  }
  return offset;
}

std::vector<Expr> Expressions(const Stmts& block) {
  std::vector<Expr> all;
  const auto add = [&](const std::vector<Expr>& more) {
    all.insert(all.end(), more.begin(), more.end());
  };
  const absl::Overload collect{
      [&](const For& s) {
        add({s.begin, s.end});
        add(Expressions(s.body));
      },
      [&](const If& s) {
        add({s.condition});
        add(Expressions(s.then));
        add(Expressions(s.otherwise));
      },
      [&](const Let& s) { add({s.value}); },
      [&](const Barrier&) {},
      [&](const Async& s) { add(s.operands); },
      [&](const Shuffle& s) { add({s.value}); },
      [&](const Assign& s) { add(s.values); },
      [&](const Store& s) { add({s.buffer, s.index, s.value, s.predicate}); },
      [&](const View& s) { add({s.buffer, s.offset, s.valid}); },
      [&](const Mma& s) {
        add(s.a);
        add(s.b);
      },
      [&](const Prefetch& s) { add({s.buffer, s.index}); }};
  for (const Stmt& stmt : block) std::visit(collect, stmt.node);
  return all;
}

}  // namespace heddle::loop
