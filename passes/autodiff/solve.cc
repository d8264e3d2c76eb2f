#include "passes/autodiff/solve.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <tuple>
#include <utility>

#include "passes/autodiff/linear.h"

namespace heddle::autodiff {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprMap;
using enum ir::ExprKind;

bool IsDivisionBySize(const Expr& e) {
  return (e.is(kFloorDiv) || e.is(kFloorMod)) && ir::IsSizeExpr(e.operand(1));
}

bool Divides(const Expr& divisor, const Expr& size) {
  return ir::Simplify(FloorMod(size, divisor)) == 0;
}

// Orders extents. A constant is taken to be less than any symbolic one.
std::tuple<bool, bool, int64_t> Magnitude(const Expr& extent) {
  return {!ir::IsSizeExpr(extent), !extent.AsInt(), ir::Estimate(extent)};
}

// A variable that is summed over, and has no range yet but for what the tests say.
struct Unknown {
  Expr var;
  Expr extent;  // Of the range that it came with.
  bool from_zero = false;
};

class Solver {
 public:
  Solver(std::span<const Axis> outer, const Term& term)
      : outer_(outer), solution_{.outer = {outer.begin(), outer.end()}} {
    for (const Axis& axis : term.axes) AddUnknown(axis);
    tests().insert(tests().end(), term.tests.begin(), term.tests.end());
    solution_.term.value = term.value;
    Replace({});
  }

  std::optional<Solution> Run() && {
    while (NameOneDivision()) {
    }
    // An equation that reads data could take the one variable that another needs.
    while (SolveOneEquation(/*with_data=*/false) || SolveOneEquation(/*with_data=*/true)) {
    }
    while (!unknowns_.empty() && !IsEmpty()) {
      if (!BoundOneUnknown()) return std::nullopt;
      SplitOuterAxes();
    }
    SplitOuterAxes();
    // Simplifying took these divisors not to be zero. If one is, nothing was summed.
    for (const Expr& extent : assumed_positive_) {
      const auto implies = [&](const Axis& axis) { return Divides(extent, axis.extent); };
      if (std::ranges::none_of(outer_, implies)) tests().push_back(Lt(0, extent));
    }
    return std::move(solution_);
  }

 private:
  std::vector<Expr>& tests() { return solution_.term.tests; }
  bool IsEmpty() { return std::ranges::count(tests(), ir::Bool(false)) > 0; }

  void AddUnknown(const Axis& axis) {
    unknowns_.push_back({axis.var, axis.extent, axis.min == 0});
    tests().insert(tests().end(), {Le(axis.min, axis.var), Lt(axis.var, axis.min + axis.extent)});
    if (ir::IsSizeExpr(axis.extent) && !axis.extent.AsInt() &&
        std::ranges::count(sizes_, axis.extent) == 0) {
      sizes_.push_back(axis.extent);
    }
  }

  void Eliminate(Expr var, const Expr& value) {
    std::erase_if(unknowns_, [&](const Unknown& unknown) { return unknown.var == var; });
    Replace({{var, value}});
  }

  // Substitutes everywhere, simplifies, and drops the tests that are implied.
  void Replace(const ExprMap& replacements) {
    Term& term = solution_.term;
    ir::Simplifier simplifier(solution_.outer);
    const auto update = [&](const Expr& e) {
      return simplifier.Simplify(Substitute(e, replacements));
    };
    for (Axis& axis : term.axes) {
      axis.extent = update(axis.extent);
      simplifier.Bind(axis);
    }
    term.value = update(term.value);
    for (const Expr& test : std::exchange(term.tests, {})) {
      for (const Expr& part : ir::Conjuncts(update(test))) {
        if (std::ranges::count(term.tests, part) == 0) term.tests.push_back(part);
      }
    }
  }

  // x // d and x % d in an equation  =>  q and r,  where x == q*d + r and 0 <= r < d
  bool NameOneDivision() {
    std::vector<Expr> equations = tests();
    std::erase_if(equations, [](const Expr& e) { return !e.is(kEq) || e.node().touches_data; });
    for (const Expr& e : ir::PostOrder(equations)) {
      if (!IsDivisionBySize(e)) continue;
      const Expr& x = e.operand(0);
      const Expr& d = e.operand(1);
      const Polynomial dividend = Polynomial::Of(x);
      const auto is_used = [&](const Unknown& u) { return Mentions(dividend, u.var); };
      const auto is_linear = [&](const Unknown& u) {
        return LinearIn(dividend, u.var).has_value();
      };
      if (std::ranges::none_of(unknowns_, is_used) || !std::ranges::all_of(unknowns_, is_linear))
        continue;
      const Expr quotient = ir::Var("q");
      const Axis remainder = ir::MakeAxis("r", d);
      unknowns_.push_back({quotient, 1});
      AddUnknown(remainder);
      tests().push_back(Eq(x, quotient * d + remainder.var));
      Replace({{FloorDiv(x, d), quotient}, {FloorMod(x, d), remainder.var}});
      return true;
    }
    return false;
  }

  // An unknown in which an equation is linear.
  struct Pivot : Unknown, Linear {};

  bool SolveOneEquation(bool with_data) {
    for (const Expr& test : std::vector(tests())) {
      const std::optional<Polynomial> equation = AsEquation(test);
      if (!equation || test.node().touches_data != with_data) continue;
      std::vector<Pivot> pivots;
      bool linear = true;
      for (const Unknown& unknown : unknowns_) {
        if (!Mentions(*equation, unknown.var)) continue;
        const std::optional<Linear> form = LinearIn(*equation, unknown.var);
        if (form) pivots.push_back({unknown, *form});
        linear &= form.has_value();
      }
      if (pivots.empty()) continue;
      if (SolveForUnit(pivots) || (linear && (Reduce(test, pivots) || Broadcast(test, pivots))))
        return true;
    }
    return false;
  }

  // v + rest == 0  =>  v = -rest. The longest axis goes, and its range becomes a test.
  bool SolveForUnit(std::vector<Pivot> pivots) {
    std::erase_if(pivots, [](const Pivot& p) { return p.coefficient != 1 && p.coefficient != -1; });
    if (pivots.empty()) return false;
    const Pivot longest =
        std::ranges::max(pivots, {}, [](const Pivot& p) { return Magnitude(p.extent); });
    Eliminate(longest.var, (-longest.rest * longest.coefficient).ToExpr());
    return true;
  }

  // One step of Euclid's algorithm on constant coefficients, by a change of variable.
  bool Reduce(const Expr& test, const std::vector<Pivot>& pivots) {
    if (!std::ranges::all_of(pivots, [](const Pivot& p) { return !!p.coefficient.AsInt(); }))
      return false;
    const auto size_of = [](const Pivot& p) { return std::abs(*p.coefficient.AsInt()); };
    const Pivot least = std::ranges::min(pivots, {}, size_of);
    const int64_t a = *least.coefficient.AsInt();
    if (pivots.size() == 1) {
      const Expr multiple = (a > 0 ? -least.rest : least.rest).ToExpr();
      std::ranges::replace(tests(), test, Eq(FloorMod(multiple, size_of(least)), 0));
      Eliminate(least.var, FloorDiv(multiple, size_of(least)));
      return true;
    }
    Expr value = unknowns_.emplace_back(ir::Var(least.var.text()), least.extent).var;
    for (const Pivot& other : pivots) {
      if (other.var != least.var) value = value - other.var * (*other.coefficient.AsInt() / a);
    }
    Eliminate(least.var, value);
    return true;
  }

  // v * select(c, 0, 1) == e, as where a dimension may be 1. Then v is e, or else it is anything.
  bool Broadcast(const Expr& test, const std::vector<Pivot>& pivots) {
    if (pivots.size() > 1 || !pivots[0].from_zero) return false;
    const Pivot& pivot = pivots[0];
    for (const int sign : {1, -1}) {
      const Expr stride = (pivot.coefficient * sign).ToExpr();
      if (!stride.is(kSelect) || stride.operand(1) != 0 || stride.operand(2) != 1) continue;
      const Expr& repeats = stride.operand(0);
      const Expr e = (-pivot.rest * sign).ToExpr();
      const Axis copy = ir::MakeAxis("copy", Select(repeats, pivot.extent, 1));
      std::ranges::replace(tests(), test, Or(Not(repeats), Eq(e, 0)));
      solution_.term.axes.push_back(copy);
      Eliminate(pivot.var, e * stride + copy.var);
      return true;
    }
    return false;
  }

  // Whether `p` is a positive number times some of `sizes_` from `first` on. Wherever the term has
  // any point, each of those is positive.
  bool IsPositive(const Polynomial& p, const Polynomial& product = 1, size_t first = 0) {
    if (p == 0) return false;
    const int64_t ratio = p.terms().begin()->second / product.terms().begin()->second;
    if (ratio > 0 && p == product * ratio) return true;
    if (product.terms().begin()->first.size() >= p.terms().begin()->first.size()) return false;
    for (size_t i = first; i < sizes_.size(); ++i) {
      if (!IsPositive(p, product * Polynomial::Of(sizes_[i]), i + 1)) continue;
      if (std::ranges::count(assumed_positive_, sizes_[i]) == 0)
        assumed_positive_.push_back(sizes_[i]);
      return true;
    }
    return false;
  }

  // Makes an axis of the unknown that has the narrowest range. Fails if none is bounded.
  bool BoundOneUnknown() {
    std::vector<Polynomial> inequalities;
    for (const Expr& test : tests()) {
      if (const auto p = AsInequality(test)) inequalities.push_back(*p);
      if (const auto p = AsEquation(test)) inequalities.insert(inequalities.end(), {*p, -*p});
    }
    Expr var;
    Range best;
    for (const Unknown& unknown : unknowns_) {
      std::vector<Expr> others;
      for (const Unknown& other : unknowns_) {
        if (other.var != unknown.var) others.push_back(other.var);
      }
      for (Range range : RangesOf(unknown.var, others, inequalities,
                                  [&](const Polynomial& p) { return IsPositive(p); })) {
        range.extent = ir::Simplify(range.extent);
        if (var && Magnitude(range.extent) >= Magnitude(best.extent)) continue;
        var = unknown.var;
        best = range;
      }
    }
    if (!var) return false;
    if (std::ranges::count(sizes_, best.extent) == 0) best.extent = Max(best.extent, 0);
    if (best.extent == 0) tests().push_back(ir::Bool(false));
    Expr offset = 0;
    if (best.extent != 1)
      offset = solution_.term.axes.emplace_back(ir::MakeAxis(var.text(), best.extent)).var;
    Eliminate(var, best.min + offset);
    return true;
  }

  // p  =>  q*d + r,  wherever a test divides an outer axis p by d. That settles most such tests.
  void SplitOuterAxes() {
    while (SplitOneOuterAxis()) {
    }
  }

  bool SplitOneOuterAxis() {
    for (const Expr& e : ir::PostOrder(tests())) {
      if (!IsDivisionBySize(e) || e.node().touches_data) continue;
      const Expr& d = e.operand(1);
      const auto axis = std::ranges::find_if(solution_.outer, [&](const Axis& axis) {
        const std::optional<Linear> form = LinearIn(Polynomial::Of(e.operand(0)), axis.var);
        // A split that does not come out even adds points, so it is made once, and by a constant.
        return form && form->coefficient != 0 && !ir::CanProve(Le(axis.extent, d)) &&
               (Divides(d, axis.extent) || (d.AsInt() && !solution_.origins.contains(axis.var)));
      });
      if (axis == solution_.outer.end()) continue;
      const Axis whole = std::exchange(*axis, ir::MakeAxis("r", d));
      const Expr remainder = axis->var;
      const bool exact = Divides(d, whole.extent);
      const Axis quotient = ir::MakeAxis(
          "q", ir::Simplify(exact ? FloorDiv(whole.extent, d) : CeilDiv(whole.extent, d)));
      solution_.outer.insert(axis, quotient);
      const Expr origin = Substitute(whole.var, solution_.origins);
      solution_.origins[quotient.var] = FloorDiv(origin, d);
      solution_.origins[remainder] = FloorMod(origin, d);
      if (!exact) tests().push_back(Lt(whole.var, whole.extent));
      Replace({{whole.var, quotient.var * d + remainder}});
      return true;
    }
    return false;
  }

  std::span<const Axis> outer_;
  Solution solution_;
  std::vector<Unknown> unknowns_;
  std::vector<Expr> sizes_;  // The unknowns' symbolic extents.
  std::vector<Expr> assumed_positive_;
};

}  // namespace

Solution Solve(std::span<const Axis> outer, const Term& term) {
  return Solver(outer, term).Run().value_or(Solution{{outer.begin(), outer.end()}, {}, term});
}

}  // namespace heddle::autodiff
