// The rules of the index simplifier.

#include <algorithm>
#include <numeric>

#include "ir/analysis/polynomial.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "ir/te.h"

namespace heddle::ir {

using enum ExprKind;
using Poly = Polynomial;

namespace {

// What depends on no axis is the same for every simplifier, and a model's sizes come up again and
// again. `compute` must be a function of the key alone, or results would depend on the thread.
template <typename Key, typename Value>
Value Remembered(const Key& key, absl::FunctionRef<Value()> compute) {
  constexpr size_t kMostEntries = 1 << 13;
  thread_local absl::flat_hash_map<Key, Value> known;
  if (const auto it = known.find(key); it != known.end()) return it->second;
  Value value = compute();
  if (known.size() == kMostEntries) known.clear();
  return known[key] = std::move(value);
}

}  // namespace

// Every polynomial that these rules take or give has simplified atoms.
class IndexRules {
 public:
  explicit IndexRules(Simplifier& simplifier) : simplifier_(simplifier) {}

  // Simplifies `e`, whose operands have been.
  Expr Apply(const Expr& e) {
    if (e.lanes() > 1) return e;
    if (e.is(kVar)) {
      const Axis* axis = AxisOf(e);
      return axis && axis->extent == 1 ? axis->min : e;
    }
    if (!ArithmeticArity(e.kind()) || e.operands().back().dtype() != DType::kI64) return e;
    const Expr& a = e.operands().front();
    const Expr& b = e.operands().back();
    switch (e.kind()) {
      case kNeg:
      case kAdd:
      case kSub:
      case kMul:
        return Recombine(Poly::Of(e)).ToExpr();
      case kFloorDiv:
        return Divide(Poly::Of(a), Poly::Of(b)).quotient.ToExpr();
      case kFloorMod:
        return Divide(Poly::Of(a), Poly::Of(b)).remainder.ToExpr();
      default:
        return e.node().touches_data ? e : ApplyOrder(e, a, b);
    }
  }

 private:
  enum class Side : uint8_t { kLower, kUpper };
  static Side Opposite(Side side) { return side == Side::kLower ? Side::kUpper : Side::kLower; }

  // Proofs can take exponential time. They fail once there have been far more than real indices
  // need, which leaves an expression right, but not as simple as it could be.
  bool HasGivenUp() { return --steps_left_ < 0; }

  const Axis* AxisOf(const Expr& var) const {
    const auto it = simplifier_.axes_.find(var);
    return it == simplifier_.axes_.end() ? nullptr : &it->second;
  }

  // The rules that rest on comparing `a` with `b`, and so on neither having overflowed.
  Expr ApplyOrder(const Expr& e, const Expr& a, const Expr& b) {
    const Poly gap = Poly::Of(b) - Poly::Of(a);
    switch (e.kind()) {  // clang-format off
      case kMin: return NonNegative(gap) ? a : NonNegative(-gap) ? b : Ordered(e);
      case kMax: return NonNegative(gap) ? b : NonNegative(-gap) ? a : Ordered(e);
      case kLe: return NonNegative(gap) ? Bool(true) : NonNegative(-gap - 1) ? Bool(false) : e;
      case kLt: return NonNegative(gap - 1) ? Bool(true) : NonNegative(-gap) ? Bool(false) : e;
      case kAbs: return NonNegative(Poly::Of(a)) ? a : e;
      // clang-format on
      case kEq:
        if (gap == 0) return Bool(true);
        return NonNegative(gap - 1) || NonNegative(-gap - 1) ? Bool(false) : e;
      case kDiv:
      case kRem:
        if (!NonNegative(Poly::Of(a)) || !NonNegative(Poly::Of(b) - 1)) return e;
        return Apply(e.is(kDiv) ? FloorDiv(a, b) : FloorMod(a, b));
      default:
        return e;
    }
  }

  static Expr Ordered(const Expr& e) {
    if (Precedes(e.operand(1), e.operand(0))) return e;
    return WithOperands(e, {e.operand(1), e.operand(0)});
  }

  // Returns x // d and x % d.
  Poly::Division Divide(const Poly& x, const Poly& d) {
    const auto opaque = [&](const Poly& whole, const Poly& rest) -> Poly::Division {
      if (rest == 0) return {whole, 0};
      return {whole + Poly::Of(FloorDiv(rest.ToExpr(), d.ToExpr())),
              Poly::Of(FloorMod(rest.ToExpr(), d.ToExpr()))};
    };
    if (d == 0 || d.terms().begin()->second < 0 || HasGivenUp()) return opaque(0, x);

    // (q*d + r) // d  =>  q + r // d
    const auto& [leading, coefficient] = *d.terms().begin();
    Poly q = x.DivideBy(leading, coefficient).quotient;
    if ((x - q * d).terms().size() > x.terms().size()) q = 0;
    Poly r = x - q * d;
    const std::optional<int64_t> divisor = d.AsInt();
    if (divisor && r.terms().contains({})) {
      const int64_t whole = *FloorDiv(r.terms().at({}), *divisor).AsInt();
      // The constant stays where it is if it brings r into range, as in (7 - i) // 4 for 3 < i.
      if (!InRange(r, d)) {
        q += whole;
        r = r - d * whole;
      }
    }
    if (InRange(r, d)) return {q, r};
    if (r == -1 || InRange(r + d, d)) return {q - 1, r + d};

    // (g*high + low) // (g*e)  =>  high // e,  if 0 <= low < g
    if (d.terms().size() == 1) {
      for (const auto& [atoms, multiple] : r.terms()) {
        Poly::Monomial common;
        std::ranges::set_intersection(atoms, leading, std::back_inserter(common), Precedes);
        const int64_t factor = std::gcd(multiple % coefficient, coefficient);
        const Poly g(common, factor);
        const auto [high, low] = r.DivideBy(common, factor);
        if (g == 1 || !InRange(low, g)) continue;
        const auto [quotient, remainder] = Divide(high, d.DivideBy(common, factor).quotient);
        return {q + quotient, remainder * g + low};
      }
    }

    Poly::Division result = opaque(q, r);
    const int64_t offset = r.terms().contains({}) ? r.terms().at({}) : 0;
    if (const Expr inner = (r - offset).ToExpr(); inner.is(kFloorDiv)) {
      // (y // e + c) // d  =>  (y + c*e) // (e*d),  so a chain of strided windows divides once.
      const Poly e = Poly::Of(inner.operand(1));
      result.quotient = q + Divide(Poly::Of(inner.operand(0)) + e * offset, e * d).quotient;
    } else if (inner.is(kFloorMod) && offset == 0) {
      // (y % (k*d)) % d  =>  y % d,  and  (y % (k*d)) // d  =>  (y // d) % k
      const auto [k, rest] = Poly::Of(inner.operand(1)).DivideBy(leading, coefficient);
      if (d.terms().size() == 1 && rest == 0) {
        const auto [quotient, remainder] = Divide(Poly::Of(inner.operand(0)), d);
        result = {q + Divide(quotient, k).remainder, remainder};
      }
    }
    return result;
  }

  // (x // d)*d + x % d  =>  x,  wherever that leaves fewer divisions.
  Poly Recombine(Poly p) {
    for (bool changed = true; changed;) {
      changed = false;
      const std::vector<Expr> divisions = Divisions(p);
      if (divisions.size() < 2) break;
      for (const Expr& mod : divisions) {
        if (!mod.is(kFloorMod)) continue;
        const Poly x = Poly::Of(mod.operand(0));
        const Poly d = Poly::Of(mod.operand(1));
        const auto [multiple, rest] = p.DivideBy({mod});
        const Poly expanded = rest + multiple * (x - d * Divide(x, d).quotient);
        if (CostOf(Divisions(expanded)) < CostOf(divisions)) {
          p = expanded;
          changed = true;
          break;
        }
      }
    }
    return p;
  }

  // Those of sizes are done once, outside all loops.
  static std::pair<int64_t, size_t> CostOf(const std::vector<Expr>& divisions) {
    return {std::ssize(divisions) - std::ranges::count_if(divisions, IsSizeExpr), divisions.size()};
  }

  static std::vector<Expr> Divisions(const Poly& p) {
    std::vector<Expr> found;
    for (const auto& [atoms, coefficient] : p.terms()) {
      for (const Expr& atom : atoms) {
        if (atom.is(kFloorDiv) || atom.is(kFloorMod)) found.push_back(atom);
      }
    }
    return found;
  }

  bool InRange(const Poly& p, const Poly& extent) {
    return NonNegative(p) && NonNegative(extent - 1 - p);
  }

  bool NonNegative(const Poly& p) {
    const std::optional<Poly> lowest = Bound(p, Side::kLower);
    if (!lowest) return false;
    if (const std::optional<int64_t> value = lowest->AsInt()) return *value >= 0;
    if (steps_left_ < 0) return NonNegativeSize(*lowest, /*depth=*/0);
    const auto [holds, steps] = Remembered<Poly::Terms, std::pair<bool, int>>(lowest->terms(), [&] {
      IndexRules fresh(simplifier_);
      const bool proved = fresh.NonNegativeSize(*lowest, /*depth=*/4);
      return std::pair(proved, kSteps - fresh.steps_left_);
    });
    steps_left_ -= steps;
    return holds;
  }

  // A bound on `p` that mentions no axis.
  std::optional<Poly> Bound(const Poly& p, Side side) {
    Poly sum;
    for (const auto& [atoms, coefficient] : p.terms()) {
      Poly product = coefficient;
      for (const Expr& atom : atoms) {
        const std::optional<Poly> bound = Bound(atom, coefficient > 0 ? side : Opposite(side));
        if (!bound || (atoms.size() > 1 && !NonNegative(Poly::Of(atom)))) return std::nullopt;
        product = product * *bound;
        if (product.IsLarge()) return std::nullopt;
      }
      sum += product;
    }
    return sum;
  }

  std::optional<Poly> Bound(const Expr& atom, Side side) {
    if (HasGivenUp()) return std::nullopt;
    if (const Axis* axis = AxisOf(atom)) {
      const Poly min = Poly::Of(axis->min);
      return Bound(side == Side::kLower ? min : min + Poly::Of(axis->extent) - 1, side);
    }
    if (IsSizeExpr(atom)) return Poly::Of(atom);
    if (!ArithmeticArity(atom.kind()) || atom.operands().size() < 2) return std::nullopt;
    const Poly a = Poly::Of(atom.operands().end()[-2]);
    const Poly b = Poly::Of(atom.operands().back());
    if (atom.is(kFloorMod)) return side == Side::kLower ? Poly(0) : Bound(b - 1, side);
    std::optional<Poly> first = Bound(a, side);
    if (atom.is(kFloorDiv)) {
      if (!first || !IsSizeExpr(atom.operand(1))) return std::nullopt;
      return Divide(*first, b).quotient;
    }
    const ExprKind tightest = side == Side::kLower ? kMax : kMin;
    const ExprKind loosest = side == Side::kLower ? kMin : kMax;
    if (!atom.is(kMin) && !atom.is(kMax) && !atom.is(kSelect) && !atom.is(kIf)) return std::nullopt;
    std::optional<Poly> second = Bound(b, side);
    if (first && second) {
      const ExprKind kind = atom.is(tightest) ? tightest : loosest;
      return Poly::Of(Apply(Make(kind, {first->ToExpr(), second->ToExpr()})));
    }
    return !atom.is(tightest) ? std::nullopt : first ? first : second;
  }

  // Proves p >= 0 over symbols, by replacing up to `depth` compound atoms with their bounds.
  bool NonNegativeSize(const Poly& p, int depth) {
    const Expr* compound = nullptr;
    bool plain = true;
    for (const auto& [atoms, coefficient] : p.terms()) {
      plain &= coefficient > 0;
      for (const Expr& atom : atoms) {
        plain = plain && IsNonNegativeAtom(atom, depth);
        if (!compound && atom.operands().size() > 1) compound = &atom;
      }
    }
    if (plain) return true;
    if (!compound || depth == 0 || HasGivenUp()) return false;

    const auto [multiple, rest] = p.DivideBy({*compound});
    const bool rises = NonNegativeSize(multiple, depth - 1);
    if (!rises && !NonNegativeSize(-multiple, depth - 1)) return false;
    const auto holds_at = [&](const Poly& value) {
      return NonNegativeSize(multiple * value + rest, depth - 1);
    };
    const Poly a = Poly::Of(compound->operands().end()[-2]);
    const Poly b = Poly::Of(compound->operands().back());
    switch (compound->kind()) {
      case kMin:
      case kMax:
        if (rises == compound->is(kMax)) return holds_at(a) || holds_at(b);
        [[fallthrough]];
      case kSelect:
      case kIf:
        return holds_at(a) && holds_at(b);
      case kFloorMod:
        return holds_at(rises ? 0 : b - 1);
      case kFloorDiv:
        // a - b < b * (a // b) <= a, and an integer p is non-negative if b*p > -b.
        return NonNegativeSize(multiple * (rises ? a - b + 1 : a) + b * rest + b - 1, depth - 1);
      default:
        return false;
    }
  }

  // Remembers its answers, or nested atoms would take exponential time.
  bool IsNonNegativeAtom(const Expr& atom, int depth) {
    if (atom.operands().empty()) return ProveAtomNonNegative(atom, depth);
    const std::pair key(atom, depth);
    if (const auto it = non_negative_.find(key); it != non_negative_.end()) return it->second;
    const bool proved = ProveAtomNonNegative(atom, depth);
    return non_negative_[key] = proved;
  }

  bool ProveAtomNonNegative(const Expr& atom, int depth) {
    const auto operand = [&](int from_end) {
      return NonNegativeSize(Poly::Of(atom.operands().end()[-from_end]), depth);
    };
    switch (atom.kind()) {  // clang-format off
      case kInt: return *atom.AsInt() >= 0;
      case kSymbol: return !IsSignedSymbol(atom);
      case kCast: return atom.operand(0).dtype() == DType::kBool;
      case kAbs: case kFloorMod: return true;
      case kFloorDiv: return operand(2);
      case kMax: return operand(1) || operand(2);
      case kMin: case kSelect: case kIf: return operand(1) && operand(2);
      default: return false;
    }  // clang-format on
  }

  Simplifier& simplifier_;
  static constexpr int kSteps = 2000;
  int steps_left_ = kSteps;
  absl::flat_hash_map<std::pair<Expr, int>, bool> non_negative_;
};

Simplifier::Simplifier(std::span<const Axis> axes) {
  for (const Axis& axis : axes) Bind(axis);
}

void Simplifier::Bind(const Axis& axis) {
  Axis simplified = axis;
  simplified.extent = Simplify(axis.extent);
  simplified.min = Simplify(axis.min);
  axes_.insert_or_assign(axis.var, std::move(simplified));
  simplified_.clear();
}

Expr Simplifier::Simplify(const Expr& e) {
  if (const auto it = simplified_.find(e); it != simplified_.end()) return it->second;
  Expr result;
  const auto from_operands = [&] {
    std::vector<Expr> operands;
    operands.reserve(e.operands().size());
    for (const Expr& operand : e.operands()) operands.push_back(Simplify(operand));
    return IndexRules(*this).Apply(WithOperands(e, std::move(operands)));
  };
  if (IsSizeExpr(e)) {
    result = e.operands().empty() ? e : Remembered<Expr, Expr>(e, from_operands);
  } else if (e.is(kReduce)) {
    Simplifier inner = *this;
    te::Reduction reduction = te::Reduction::Of(e);
    for (Axis& axis : reduction.axes) {
      inner.Bind(axis);
      axis = inner.axes_.at(axis.var);
    }
    for (Expr& source : reduction.sources) source = inner.Simplify(source);
    for (Expr& initial : reduction.initial) initial = Simplify(initial);
    reduction.condition = inner.Simplify(reduction.condition);
    result = reduction.Component(te::Reduction::ComponentOf(e));
  } else {
    result = from_operands();
  }
  simplified_.emplace(e, result);
  return result;
}

}  // namespace heddle::ir
