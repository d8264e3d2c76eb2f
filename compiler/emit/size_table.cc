#include "compiler/emit/size_table.h"

#include <algorithm>

#include "glog/logging.h"
#include "ir/expr_walk.h"

namespace heddle {
namespace {

using ir::Expr;
using ir::ExprKind;
using Kind = runtime::Size::Kind;

std::optional<Kind> DirectKind(ExprKind kind) {
  switch (kind) {  // clang-format off
    case ExprKind::kAdd: return Kind::kAdd;
    case ExprKind::kSub: return Kind::kSub;
    case ExprKind::kMul: return Kind::kMul;
    case ExprKind::kDiv: return Kind::kDiv;
    case ExprKind::kFloorDiv: return Kind::kFloorDiv;
    case ExprKind::kFloorMod: return Kind::kFloorMod;
    case ExprKind::kMin: case ExprKind::kAnd: return Kind::kMin;
    case ExprKind::kMax: case ExprKind::kOr: return Kind::kMax;
    case ExprKind::kEq: return Kind::kEq;
    case ExprKind::kLt: return Kind::kLt;
    case ExprKind::kSelect: case ExprKind::kIf: return Kind::kSelect;
    default: return std::nullopt;
  }  // clang-format on
}

// Says `e` in terms that are closer to the runtime's.
Expr Restate(const Expr& e) {
  CHECK(!e.operands().empty()) << ir::ToString(e) << " is not defined here";
  const Expr& a = e.operands().front();
  const Expr& b = e.operands().back();
  switch (e.kind()) {  // clang-format off
    case ExprKind::kCast: return e.dtype() == DType::kBool ? Ne(a, 0) : a;
    case ExprKind::kNot: return Eq(a, ir::Bool(false));
    case ExprKind::kXor: return Ne(a, b);
    case ExprKind::kLe: return Not(Lt(b, a));
    case ExprKind::kNeg: return 0 - a;
    case ExprKind::kAbs: return Max(a, 0 - a);
    case ExprKind::kRem: return a - a / b * b;
    default: LOG(FATAL) << ir::ToString(e) << " is not a size";
  }  // clang-format on
}

}  // namespace

runtime::SizeId SizeTable::Append(runtime::Size size, bool late) {
  const auto id = static_cast<runtime::SizeId>(program_.sizes.size());
  program_.sizes.push_back(size);
  late_.push_back(late);
  if (late && size.kind != Kind::kVariable) {
    program_.instructions.emplace_back(runtime::ComputeSize{id});
  }
  return id;
}

runtime::SizeId SizeTable::NewVariable(bool late) {
  return Append({.kind = Kind::kVariable}, late);
}

runtime::SizeId SizeTable::Define(const Expr& symbol, bool late) {
  if (!ids_.contains(symbol)) BindIfFresh(symbol, NewVariable(late));
  return ids_.at(symbol);
}

void SizeTable::BindIfFresh(const Expr& size, runtime::SizeId variable) {
  if (size.is(ExprKind::kSymbol) && ids_.try_emplace(size, variable).second) {
    scopes_.back().push_back(size);
  }
}

bool SizeTable::Knows(const Expr& size) const {
  return std::ranges::all_of(ir::Collect(size, ExprKind::kSymbol),
                             [this](const Expr& symbol) { return ids_.contains(symbol); });
}

runtime::SizeId SizeTable::Of(const Expr& size) {
  if (const auto it = ids_.find(size); it != ids_.end()) return it->second;
  if (const auto value = size.AsInt()) return ids_[size] = Append({.value = *value}, false);
  const std::optional<Kind> kind = DirectKind(size.kind());
  if (!kind) return Of(Restate(size));

  runtime::Size entry = {.kind = *kind};
  bool late = false;
  for (size_t i = 0; i < size.operands().size(); ++i) {
    entry.operands[i] = Of(size.operands()[i]);
    late |= IsLate(entry.operands[i]);
  }
  if (late) scopes_.back().push_back(size);
  return ids_[size] = Append(entry, late);
}

runtime::SizeId SizeTable::Equal(runtime::SizeId a, runtime::SizeId b) {
  return Append({.kind = Kind::kEq, .operands = {a, b}}, /*late=*/true);
}

void SizeTable::StartFunction() {
  ids_.clear();
  scopes_.assign(1, {});
}

void SizeTable::LeaveScope() {
  for (const Expr& size : scopes_.back()) ids_.erase(size);
  scopes_.pop_back();
}

}  // namespace heddle
