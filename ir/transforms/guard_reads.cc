#include "ir/transforms/guard_reads.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::ir {
namespace {

using enum ExprKind;

using Tests = std::vector<Expr>;

// The index that `test` says is not negative, if it compares two that read no data.
std::optional<Expr> Slack(const Expr& test) {
  const Expr& order = test.is(kNot) ? test.operand(0) : test;
  if ((!order.is(kLt) && !order.is(kLe)) || order.operand(0).dtype() != DType::kI64 ||
      order.node().touches_data) {
    return std::nullopt;
  }
  const Expr gap = order.operand(1) - order.operand(0) - (order.is(kLt) ? 1 : 0);
  return test.is(kNot) ? -gap - 1 : gap;
}

// Guards the reads of one compute.
class Guard {
 public:
  Guard(std::span<const Axis> axes, const te::Program& program) : ranges_(axes) {
    for (const te::Requirement& requirement : program.requirements)
      required_ = With(required_, requirement.condition);
  }

  Expr OfBody(const Expr& body) {
    if (!body.is(kReduce)) return Of(body);
    te::Reduction r = te::Reduction::Of(body);
    for (auto* list : {&r.initial, &r.combiner.identities, &r.combiner.results}) {
      for (Expr& e : *list) e = Of(e);
    }
    for (Axis& axis : r.axes) {
      axis.min = Of(axis.min);
      axis.extent = Of(axis.extent);
      ranges_.Bind(axis);
    }
    for (Expr& source : r.sources) source = Of(source, r.condition);
    r.condition = Of(r.condition);
    return r.Component(te::Reduction::ComponentOf(body));
  }

 private:
  Tests With(Tests passed, const Expr& condition) {
    for (const Expr& test : Conjuncts(ranges_.Simplify(condition))) {
      passed.push_back(test);
      if (!test.is(kEq) || test.operand(0).dtype() != DType::kI64) continue;
      passed.push_back(Le(test.operand(0), test.operand(1)));
      passed.push_back(Le(test.operand(1), test.operand(0)));
    }
    return passed;
  }

  bool Follows(const Expr& goal, const Tests& passed) {
    const Expr test = ranges_.Simplify(goal);
    if (test == Bool(true)) return true;
    const std::optional<Expr> needed = Slack(test);
    return std::ranges::any_of(passed, [&](const Expr& known) {
      const std::optional<Expr> slack = Slack(known);
      return known == test || (needed && slack && ranges_.CanProve(Le(*slack, *needed)));
    });
  }

  // Guards `root`, which is evaluated only where `condition` holds.
  Expr Of(const Expr& root, const Expr& condition = Bool(true)) {
    // What is known of a shared part is what is known on every path to it.
    const std::vector<Expr> parts = PostOrder(root);
    absl::flat_hash_map<Expr, Tests> known = {{root, With(required_, condition)}};
    for (const Expr& e : std::views::reverse(parts)) {
      for (int i = 0; i < std::ssize(e.operands()); ++i) {
        Tests passed = known.at(e);
        if (e.is(kIf) && i > 0) passed = With(passed, i == 1 ? e.operand(0) : Not(e.operand(0)));
        const auto is_missing = [&](const Expr& test) { return !std::ranges::count(passed, test); };
        const auto [it, first] = known.try_emplace(e.operand(i), passed);
        if (!first) std::erase_if(it->second, is_missing);
      }
    }
    ExprMap guarded;
    for (const Expr& e : parts) {
      std::vector<Expr> operands;
      for (const Expr& operand : e.operands()) operands.push_back(guarded.at(operand));
      const Expr copy = WithOperands(e, std::move(operands));
      guarded[e] = e.is(kRead) ? OfRead(e, copy, known.at(e)) : copy;
    }
    return guarded.at(root);
  }

  // `copy` is `read` with the reads in its indices guarded.
  Expr OfRead(const Expr& read, const Expr& copy, const Tests& passed) {
    const te::Tensor tensor = te::Tensor::ReadBy(read);
    Expr inside = Bool(true);
    for (int i = 0; i < tensor.rank(); ++i) {
      const Expr& extent = tensor.shape()[i];
      if (!Follows(Le(0, read.operand(i)), passed)) inside = And(inside, Le(0, copy.operand(i)));
      if (!Follows(Lt(read.operand(i), extent), passed))
        inside = And(inside, Lt(copy.operand(i), extent));
    }
    return If(inside, copy,
              Fail(read.dtype(), absl::StrCat("an index is out of range for ", tensor.name())));
  }

  Simplifier ranges_;
  Tests required_;
};

TeProgram Guarded(const TeProgram& program) {
  const auto guard = [&](const te::Tensor&, const te::Tensor& tensor) {
    return te::TransformBody(tensor, [&](const Expr& body, std::span<const Axis> axes) {
      return Guard(axes, *program).OfBody(body);
    });
  };
  return std::make_shared<const te::Program>(te::Program{
      program->inputs, te::Rebuild(program->outputs, {}, guard), program->requirements});
}

}  // namespace

void GuardReads(Module& module) {
  for (Function& function : module.functions) {
    Walk(function.body, [](Node& node) {
      for (auto& [name, attr] : node.attrs) {
        if (auto* program = std::get_if<TeProgram>(&attr)) *program = Guarded(*program);
      }
    });
  }
}

}  // namespace heddle::ir
