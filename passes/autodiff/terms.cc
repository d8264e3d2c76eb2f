#include "passes/autodiff/terms.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/expr_walk.h"
#include "passes/common/lists.h"

namespace heddle::autodiff {
namespace {

using ir::Expr;
using enum ir::ExprKind;
using Terms = std::vector<Term>;
using passes::Concat;

// A zero here stands for no dependence at all, so it wins over an infinity or NaN.
bool IsZero(const Expr& e) {
  return e.AsFloat() == 0 || (e.is(kMul) && std::ranges::any_of(e.operands(), IsZero));
}

class Splitter {
 public:
  Splitter(const Expr& root, std::span<const ir::Axis> outer) {
    for (const ir::Axis& axis : outer) dependent_.insert(axis.var);
    for (const Expr& e : ir::PostOrder(root)) {
      if (std::ranges::any_of(e.operands(), [&](const Expr& x) { return Depends(x); }))
        dependent_.insert(e);
    }
  }

  Terms Split(const Expr& e) {
    if (const auto it = done_.find(e); it != done_.end()) return it->second;
    const Terms terms = SplitAnew(e);
    return done_[e] = terms;
  }

 private:
  bool Depends(const Expr& e) const { return dependent_.contains(e); }

  Terms SplitAnew(const Expr& e) {
    if (IsZero(e)) return {};
    if (!Depends(e) && !Contains(e, kReduce)) return {{.value = e}};
    switch (e.kind()) {
      case kAdd:
        return Add(Split(e.operand(0)), Split(e.operand(1)));
      case kMul:
        return Multiply(Split(e.operand(0)), Split(e.operand(1)));
      case kCast: {
        if (!IsFloat(e.operand(0).dtype())) break;
        Terms terms = Split(e.operand(0));
        for (Term& term : terms) term.value = Cast(e.dtype(), term.value);
        return terms;
      }
      case kSelect:
      case kIf:
        return Add(Where(e.operand(0), Split(e.operand(1))),
                   Where(Not(e.operand(0)), Split(e.operand(2))));
      case kReduce: {
        const te::Reduction sum = te::Reduction::Of(e);
        Terms terms = Where(sum.condition, Split(sum.sources[0]));
        for (Term& term : terms) term.axes = Concat(sum.axes, term.axes);
        return Add(std::move(terms), Split(sum.start()[0]));
      }
      default:
        break;
    }
    return {{.value = e}};
  }

  static Terms Where(const Expr& condition, Terms terms) {
    for (Term& term : terms) term.tests = Concat(ir::Conjuncts(condition), term.tests);
    return terms;
  }

  Terms Multiply(const Terms& left, const Terms& right) const {
    Terms products;
    for (const Term& a : left) {
      for (const Term& b : right) {
        products = Add(std::move(products),
                       {{Concat(a.axes, b.axes), Concat(a.tests, b.tests), a.value * b.value}});
      }
    }
    return products;
  }

  // Terms that test the outer axes alike become one, or else there would be one for each path.
  Terms Add(Terms terms, const Terms& more) const {
    const auto outer_tests = [&](const Term& term) {
      return term.tests | std::views::filter([&](const Expr& test) { return Depends(test); });
    };
    for (const Term& term : more) {
      const auto alike = std::ranges::find_if(terms, [&](const Term& other) {
        return ir::Vars(other.axes) == ir::Vars(term.axes) &&
               std::ranges::equal(outer_tests(other), outer_tests(term));
      });
      if (alike == terms.end()) {
        terms.push_back(term);
        continue;
      }
      alike->value = Guarded(*alike, term) + Guarded(term, *alike);
      std::erase_if(alike->tests, [&](const Expr& test) { return !Has(term, test); });
    }
    return terms;
  }

  static bool Has(const Term& term, const Expr& test) {
    return std::ranges::count(term.tests, test) > 0;
  }

  // The value of `term`, behind those of its tests that `other` lacks.
  static Expr Guarded(const Term& term, const Term& other) {
    Expr value = term.value;
    for (const Expr& test : std::views::reverse(term.tests)) {
      if (!Has(other, test)) value = If(test, value, ir::Float(value.dtype(), 0));
    }
    return value;
  }

  absl::flat_hash_set<Expr> dependent_;
  absl::flat_hash_map<Expr, Terms> done_;
};

}  // namespace

Terms SplitIntoTerms(const Expr& e, std::span<const ir::Axis> outer) {
  return Splitter(e, outer).Split(e);
}

}  // namespace heddle::autodiff
