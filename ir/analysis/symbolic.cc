#include "ir/analysis/symbolic.h"

#include <algorithm>

#include "base/limits.h"
#include "ir/expr_walk.h"
#include "ir/op.h"

namespace heddle::ir {
namespace {

using Elements = std::optional<std::vector<Expr>>;

constexpr int64_t kMostElements = 256;

bool IsSmall(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return true;
  double size = 1;
  for (const Expr& dim : shape) {
    if (dim.AsInt().value_or(-1) < 0) return false;
    size *= static_cast<double>(*dim.AsInt());
  }
  return size <= kMostElements;
}

// Calls `visit` with each point of a small, static box of axes.
void ForEachPoint(std::span<const Axis> axes, absl::FunctionRef<void(const ExprMap&)> visit) {
  const Shape shape = Extents(axes);
  for (int64_t n = 0; n < Product(shape).AsInt(); ++n) {
    const std::vector<Expr> point = UnflattenIndex(n, shape);
    ExprMap values;
    for (size_t i = 0; i < axes.size(); ++i) values[axes[i].var] = axes[i].min + point[i];
    visit(values);
  }
}

// Spells out a reduction over a few points. Any other expression is returned as it is.
Expr Unroll(const Expr& e) {
  if (!e.is(ExprKind::kReduce)) return e;
  const te::Reduction reduction = te::Reduction::Of(e);
  if (!IsSmall(Extents(reduction.axes)) || reduction.sources.size() > 1) return e;
  Expr state = reduction.start()[0];
  ForEachPoint(reduction.axes, [&](const ExprMap& point) {
    const Expr source = Substitute(reduction.sources[0], point);
    state = If(Substitute(reduction.condition, point),
               reduction.combiner.Apply({&state, 1}, {&source, 1})[0], state);
  });
  return state;
}

// Returns the elements of each result of `node`. One that is not known still holds a read.
std::vector<Elements> Run(const Node& node, std::span<const Elements> operands) {
  const absl::StatusOr<te::Program> program = Define(node.op->define, node.operands, node.attrs);
  if (!program.ok()) return std::vector<Elements>(node.results.size());
  absl::flat_hash_map<te::Tensor, Elements> known;
  for (size_t i = 0; i < operands.size(); ++i) known[program->inputs[i]] = operands[i];
  const auto resolve = [&](const Expr& e) {
    if (!e.is(ExprKind::kRead)) return e;
    const te::Tensor tensor = te::Tensor::ReadBy(e);
    const Elements& elements = known[tensor];
    const int64_t position = FlattenIndex(e.operands(), tensor.shape()).AsInt().value_or(-1);
    return elements && position >= 0 && position < std::ssize(*elements) ? (*elements)[position]
                                                                         : e;
  };
  for (const te::Tensor& compute : te::Computes(program->outputs)) {
    if (!IsSmall(compute.shape())) continue;
    std::vector<Expr> elements;
    ForEachPoint(compute.axes(), [&](const ExprMap& point) {
      elements.push_back(Simplify(Rewrite(Unroll(Substitute(compute.body(), point)), resolve)));
    });
    known[compute] = std::move(elements);
  }
  std::vector<Elements> results;
  for (const te::Tensor& output : program->outputs) results.push_back(known[output]);
  return results;
}

Elements OfConstant(const Tensor& tensor) {
  std::vector<Expr> elements;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    elements.push_back(ElementOf(tensor, i));
  }
  return elements;
}

// Whether the runtime could work out every element by itself, and a dimension could be made of it.
bool AreSizes(const std::vector<Expr>& elements) {
  return std::ranges::all_of(elements, [](const Expr& e) {
    return e.is(ExprKind::kInt) || e.is(ExprKind::kFloat) ||
           (e.node().depth <= kMaxExprDepth / 2 && IsSizeExpr(e));
  });
}

}  // namespace

Elements SymbolicEvaluator::Elements(const Value* value) {
  for (std::vector<const Value*> stack = {value}; !stack.empty();) {
    const Value* top = stack.back();
    const Node* node = top->node;
    if (known_.contains(top)) {
      stack.pop_back();
    } else if (!node || !IsSmall(top->type.shape)) {
      known_[top] = std::nullopt;
    } else if (const Tensor* constant = AsConstant(top)) {
      known_[top] = OfConstant(*constant);
    } else if (!node->op->is_pure()) {
      known_[top] = std::nullopt;
    } else {
      std::vector<ir::Elements> operands;
      for (const Value* operand : node->operands) {
        const auto it = known_.find(operand);
        it == known_.end() ? stack.push_back(operand) : operands.push_back(it->second);
      }
      if (operands.size() < node->operands.size()) continue;
      const bool hopeless =
          !operands.empty() && std::ranges::none_of(operands, &ir::Elements::has_value);
      std::vector<ir::Elements> results =
          hopeless ? std::vector<ir::Elements>(node->results.size()) : Run(*node, operands);
      for (size_t i = 0; i < results.size(); ++i) {
        if (results[i] && !AreSizes(*results[i])) results[i].reset();
        known_[node->results[i].get()] = std::move(results[i]);
      }
    }
  }
  return known_.at(value);
}

}  // namespace heddle::ir
