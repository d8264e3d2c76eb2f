#include "ir/kernel/loop.h"

#include <iterator>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/tensor.h"

namespace heddle::loop {
namespace {

using ir::ExprKind;

std::string List(const std::vector<Expr>& exprs) {
  return absl::StrJoin(exprs, ", ",
                       [](std::string* out, const Expr& e) { *out += ir::ToString(e); });
}

std::string Element(const Expr& buffer, const Expr& index) {
  return absl::StrCat(ir::ToString(buffer), "[", ir::ToString(index), "]");
}

void Print(const Stmts& block, const std::string& indent, std::string& out) {
  const auto line = [&](const auto&... parts) { absl::StrAppend(&out, indent, parts..., "\n"); };
  const auto nested = [&](const Stmts& inner) { Print(inner, indent + "  ", out); };
  const absl::Overload print{
      [&](const For& s) {
        line("for ", ir::ToString(s.var), " in [", List({s.begin, s.end}), "):");
        nested(s.body);
      },
      [&](const If& s) {
        line("if ", ir::ToString(s.condition), ":");
        nested(s.then);
        if (!s.otherwise.empty()) line("else:");
        nested(s.otherwise);
      },
      [&](const Let& s) { line("let ", ir::ToString(s.var), " = ", ir::ToString(s.value)); },
      [&](const Barrier&) { line("barrier"); },
      [&](const Shuffle& s) {
        line(ir::ToString(s.var), " = exchange(", List({s.value, s.distance}), ")");
      },
      [&](const Assign& s) { line(List(s.vars), " = ", List(s.values)); },
      [&](const Store& s) {
        line(Element(s.buffer, s.index), " = ", ir::ToString(s.value),
             s.predicate == ir::Bool(true) ? "" : " where " + ir::ToString(s.predicate));
      },
      [&](const View& s) {
        line("view ", ir::ToString(s.view), " = ", Element(s.buffer, s.offset), " if ",
             ir::ToString(s.valid));
      },
      [&](const VectorMma& s) {
        line(ir::ToString(s.sums), " += dot(", List(std::vector{s.a, s.b}), ")");
      },
      [&](const Mma& s) {
        line(List(s.sums), " += warp_product(", List(s.a), "; ", List(s.b), ")");
      },
      [&](const Prefetch& s) { line("prefetch ", Element(s.buffer, s.index)); }};
  for (const Stmt& stmt : block) std::visit(print, stmt.node);
}

}  // namespace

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

Expr Any(const Expr& mask) {
  if (mask.lanes() == 1) return mask;
  if (mask.is(ExprKind::kBroadcast)) return mask.operand(0);
  return Expr::Intern({.kind = ExprKind::kAny, .dtype = DType::kBool, .operands = {mask}});
}

Expr FailIf(const Expr& fail, const Expr& condition) { return WithOperands(fail, {condition}); }

void Append(Stmts& block, Stmts more) { std::ranges::move(more, std::back_inserter(block)); }

Stmts Branch(const Expr& condition, Stmts then, Stmts otherwise) {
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
      [&](const Shuffle& s) { add({s.value}); },
      [&](const Assign& s) { add(s.values); },
      [&](const Store& s) { add({s.buffer, s.index, s.value, s.predicate}); },
      [&](const View& s) { add({s.buffer, s.offset, s.valid}); },
      [&](const VectorMma& s) { add({s.a, s.b}); },
      [&](const Mma& s) {
        add(s.a);
        add(s.b);
      },
      [&](const Prefetch& s) { add({s.buffer, s.index}); }};
  for (const Stmt& stmt : block) std::visit(collect, stmt.node);
  return all;
}

std::string ToString(const Function& function) {
  std::string out =
      absl::StrCat(function.name, "(", List(function.buffers), "; ", List(function.symbols), "), ",
                   ir::ToString(function.tasks), " tasks:\n");
  Print(function.body, "  ", out);
  return out;
}

}  // namespace heddle::loop
