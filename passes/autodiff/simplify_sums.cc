#include "passes/autodiff/simplify_sums.h"

#include <algorithm>
#include <vector>

#include "ir/transforms/te_rewrite.h"
#include "passes/autodiff/linear.h"
#include "passes/autodiff/solve.h"
#include "passes/autodiff/terms.h"

namespace heddle::autodiff {
namespace {

using ir::Axis;
using ir::Expr;
using enum ir::ExprKind;
using Exprs = std::vector<Expr>;

// How far in from each end of an axis to look for the first point that passes its tests.
constexpr int64_t kLongestScan = 1024;

Expr ZeroLike(const Expr& e) { return ir::Constant(e.dtype(), 0); }

Expr All(std::span<const Expr> tests) {
  Expr all = ir::Bool(true);
  for (const Expr& test : tests) all = And(all, test);
  return all;
}

// The tests that keep `read` in bounds, but for those that always hold.
Exprs BoundsOf(const Expr& read, ir::Simplifier& ranges) {
  Expr inside = ir::Bool(true);
  for (int i = 0; const Expr& extent : te::Tensor::ReadBy(read).shape())
    inside = And(inside, InRange(read.operand(i++), extent));
  return ir::Conjuncts(ranges.Simplify(inside));
}

// Makes `e` safe to evaluate at every point of `ranges`: where it would read out of bounds or
// fail, it gets zero.
Expr Total(const Expr& e, ir::Simplifier& ranges) {
  return Rewrite(e, [&](const Expr& part) {
    if (part.is(kFail)) return ZeroLike(part);
    return part.is(kRead) ? If(All(BoundsOf(part, ranges)), part, ZeroLike(part)) : part;
  });
}

// Whether every variable of `test` is one of `e`'s.
bool Covers(const Expr& e, const Expr& test) {
  return std::ranges::all_of(Collect(test, kVar), [&](const Expr& v) { return Contains(e, v); });
}

// Moves a product's tests of indices into its factors.
void GuardFactors(Term& term, ir::Simplifier& ranges) {
  Exprs factors = term.value.operands();
  for (Expr& factor : factors) {
    const Expr& read = factor.is(kCast) ? factor.operand(0) : factor;
    for (const Expr& bound : read.is(kRead) ? BoundsOf(read, ranges) : Exprs()) {
      const std::optional<Polynomial> slack = AsInequality(bound);
      std::erase_if(term.tests, [&](const Expr& t) { return slack && AsInequality(t) == slack; });
    }
    factor = Total(factor, ranges);
  }
  std::erase_if(term.tests, [&](const Expr& test) {
    const auto factor = std::ranges::find_if(factors, [&](auto& f) { return Covers(f, test); });
    if (factor == factors.end() || test.node().touches_data) return false;
    *factor = If(test, *factor, ZeroLike(*factor));
    return true;
  });
  term.value = factors[0] * factors[1];
}

// The body of a compute over `outer` that equals `term`. If `unguarded`, there are points of
// `outer` at which the result is not used and the term's reads may be out of bounds.
Expr BodyOf(Term term, std::span<const Axis> outer, bool unguarded) {
  ir::Simplifier ranges(outer);
  for (Axis& axis : term.axes) {
    axis.extent = Total(axis.extent, ranges);
    ranges.Bind(axis);
  }
  const auto reads = [](const Expr& e) { return e.node().touches_data; };
  if (!term.axes.empty() && !term.tests.empty() && term.value.is(kMul) &&
      std::ranges::all_of(term.value.operands(), reads)) {
    GuardFactors(term, ranges);
  } else if (unguarded) {
    term.value = Total(term.value, ranges);
  }
  const Expr condition = Total(All(term.tests), ranges);
  if (!term.axes.empty()) return te::Reduce(kAdd, term.value, term.axes, condition);
  // A guard that protects nothing would keep this from being the epilogue of what it reads.
  const bool is_total = Total(term.value, ranges) == term.value;
  return Make(is_total ? kSelect : kIf, {condition, term.value, ZeroLike(term.value)});
}

// `axis` without the points at either end that fail a test of that axis alone.
Axis Narrowed(Axis axis, Exprs tests) {
  std::erase_if(tests, [&](const Expr& test) { return !Contains(test, axis.var); });
  if (tests.empty() || !axis.extent.AsInt()) return axis;
  const auto fails = [&, all = All(tests)](int64_t point) {
    return Substitute(all, {{axis.var, point}}) == ir::Bool(false);
  };
  int64_t first = 0;
  int64_t last = *axis.extent.AsInt() - 1;
  for (int64_t i = 0; i < kLongestScan && first < last && fails(first); ++i) ++first;
  for (int64_t i = 0; i < kLongestScan && first < last && fails(last); ++i) --last;
  return {axis.var, last - first + 1, first};
}

class SumBuilder {
 public:
  explicit SumBuilder(std::span<const Axis> axes) : axes_(axes), ranges_(axes) {}

  void Add(const Term& term) {
    const Solution solution = Solve(axes_, term);
    if (All(solution.term.tests) == ir::Bool(false)) return;
    Term rest = Extract(solution);
    const auto restore = [&](Expr& e) { e = ranges_.Simplify(Substitute(e, solution.origins)); };
    restore(rest.value);
    std::ranges::for_each(rest.tests, restore);
    const Expr value = BodyOf(std::move(rest), axes_, /*unguarded=*/false);
    sum_ = sum_ ? sum_ + value : value;
  }

  te::Tensor Finish(te::Label label, DType dtype) const {
    const Expr body = sum_ ? sum_ : ir::Float(dtype, 0);
    const te::Tensor result = te::BuildTensor(std::move(label), axes_, body).value();
    const bool is_copy =
        body == last_extracted_ &&
        std::ranges::all_of(body.operands(), [](auto& i) { return i.is(kVar); }) &&
        std::ranges::count(result.shape(), 1) + std::ssize(body.operands()) == result.rank();
    return is_copy ? te::InlineTail(result) : result;
  }

 private:
  // Returns a term with no axes that equals the solution's. Its sum, or a costly value that has
  // far fewer points than the result, has become a tensor.
  Term Extract(const Solution& solution) {
    Term inner = {solution.term.axes, {}, solution.term.value};
    Term rest;
    for (const Expr& test : solution.term.tests) {
      const auto is_tested = [&](const Axis& axis) { return Contains(test, axis.var); };
      (std::ranges::any_of(inner.axes, is_tested) ? inner : rest).tests.push_back(test);
    }
    Exprs roots = ir::Extents(inner.axes);
    roots.insert(roots.end(), {inner.value, All(inner.tests)});
    const Exprs parts = ir::PostOrder(roots);

    std::vector<Axis> box;
    Exprs indices;
    ir::ExprMap shifts;
    for (const Axis& axis : solution.outer) {
      if (std::ranges::count(parts, axis.var) == 0) continue;
      const Axis narrow = Narrowed(axis, rest.tests);
      shifts[axis.var] = narrow.min + (narrow.extent == 1 ? 0 : axis.var);
      if (narrow.extent == 1) continue;
      box.push_back({axis.var, narrow.extent});
      indices.push_back(axis.var - narrow.min);
    }
    const bool is_costly = std::ranges::any_of(parts, ir::IsMathFunction, &Expr::kind);
    if (inner.axes.empty() && (!is_costly || EstimatePoints(box) > EstimatePoints(axes_) / 2))
      return solution.term;

    for (Axis& axis : inner.axes) axis.extent = Substitute(axis.extent, shifts);
    for (Expr& test : inner.tests) test = Substitute(test, shifts);
    inner.value = Substitute(inner.value, shifts);
    const Expr body = BodyOf(std::move(inner), box, /*unguarded=*/!rest.tests.empty());
    rest.value = last_extracted_ = te::BuildTensor("sum", box, body).value()(indices);
    return rest;
  }

  std::span<const Axis> axes_;
  ir::Simplifier ranges_;
  Expr sum_;
  Expr last_extracted_;
};

}  // namespace

te::Tensor SimplifySums(te::Label label, std::span<const Axis> axes, const Expr& body) {
  SumBuilder builder(axes);
  for (const Term& term : SplitIntoTerms(body, axes)) builder.Add(term);
  return builder.Finish(std::move(label), body.dtype());
}

}  // namespace heddle::autodiff
