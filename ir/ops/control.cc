#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

absl::Status CheckCondition(const Value* condition) {
  if (condition->type.dtype == DType::kBool && condition->type.size() == 1) return absl::OkStatus();
  return Invalid("a condition must be one bool, not ", ToString(condition->type));
}

absl::Status CheckAlike(const Type& a, const Type& b) {
  if (a.dtype == b.dtype && a.rank() == b.rank()) return absl::OkStatus();
  return Invalid("a value is ", ToString(a), " on one path and ", ToString(b),
                 " on another, but its element type and rank cannot vary");
}

// The types of values that are either `a` or `b`, with the node's symbols where those differ.
absl::StatusOr<Types> Merge(const Node& node, std::span<Value* const> a,
                            std::span<Value* const> b) {
  const auto& symbols = node.attrs.Get<Exprs>("symbols");
  size_t needed = 0;
  std::vector<Type> types;
  for (size_t i = 0; i < a.size(); ++i) {
    ABSL_RETURN_IF_ERROR(CheckAlike(a[i]->type, b[i]->type));
    Type& type = types.emplace_back(a[i]->type);
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (type.shape[axis] == b[i]->type.shape[axis] || ++needed > symbols.size()) continue;
      type.shape[axis] = symbols[needed - 1];
      if (!type.shape[axis].is(ExprKind::kSymbol)) {
        return Invalid(ToString(type.shape[axis]), " is not a symbol");
      }
    }
  }
  ABSL_RETURN_IF_ERROR(CheckLength("symbols", symbols.size(), needed));
  return types;
}

absl::StatusOr<Types> InferIf(const Node& node) {
  const Block& then = node.blocks[0];
  const Block& otherwise = node.blocks[1];
  ABSL_RETURN_IF_ERROR(CheckCondition(node.operands[0]));
  if (!then.params.empty() || !otherwise.params.empty())
    return Invalid("a branch takes no parameters");
  if (then.results.size() != otherwise.results.size()) {
    return Invalid("the branches give ", then.results.size(), " and ", otherwise.results.size(),
                   " results");
  }
  return Merge(node, then.results, otherwise.results);
}

absl::StatusOr<Types> InferLoop(const Node& node) {
  const Block& body = node.blocks[0];
  const std::span<Value* const> initial = std::span(node.operands).subspan(1);
  if (body.params.size() != initial.size() || body.results.size() != node.operands.size()) {
    return Invalid("the body must take the ", initial.size(),
                   " carried values, and give a condition and their next values");
  }
  ABSL_RETURN_IF_ERROR(CheckCondition(node.operands[0]));
  ABSL_RETURN_IF_ERROR(CheckCondition(body.results[0]));
  std::vector<Value*> params;
  for (size_t i = 0; i < initial.size(); ++i) {
    const Type& param = params.emplace_back(body.params[i].get())->type;
    const Type& next = body.results[i + 1]->type;
    ABSL_RETURN_IF_ERROR(CheckAlike(param, initial[i]->type));
    ABSL_RETURN_IF_ERROR(CheckAlike(param, next));
    for (int axis = 0; axis < param.rank(); ++axis) {
      const Expr& dim = param.shape[axis];
      if (dim == initial[i]->type.shape[axis] ? dim == next.shape[axis] : dim.is(ExprKind::kSymbol))
        continue;
      return Invalid("a carried value starts as ", ToString(initial[i]->type), " and becomes ",
                     ToString(next), ", so axis ", axis, " of its parameter ", ToString(param),
                     " must be a fresh symbol");
    }
  }
  return Merge(node, initial, params);
}

}  // namespace

const OpDef kIf = {
    .name = "if",
    .description = "Runs one of two blocks.",
    .arity = {1},
    .attrs = {{"symbols", AttrKind::kExprs}},
    .blocks = 2,
    .infer = InferIf,
};

const OpDef kLoop = {
    .name = "loop",
    .description = "Runs a block over carried values while a condition holds.",
    .arity = {1, Arity::kAny},
    .attrs = {{"symbols", AttrKind::kExprs}},
    .blocks = 1,
    .infer = InferLoop,
};

}  // namespace heddle::ir::ops
