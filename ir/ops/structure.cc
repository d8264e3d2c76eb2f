#include <algorithm>

#include "ir/ops/common.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::ir::ops {
namespace {

Tensors DefineCompute(OpContext& context) {
  const te::Program& program = *context.attr<TeProgram>("te");
  if (program.inputs.size() != context.inputs().size()) {
    return Invalid("the tensor expression has ", program.inputs.size(),
                   " inputs, but the node has ", context.inputs().size(), " operands");
  }
  te::TensorMap operands;
  for (int i = 0; i < std::ssize(program.inputs); ++i) {
    const te::Tensor& input = program.inputs[i];
    if (input.dtype() != context.input(i).dtype() || input.shape() != context.input(i).shape()) {
      return Invalid("operand ", i, " must be ", TypeName(input), ", not ",
                     TypeName(context.input(i)));
    }
    operands[input] = context.input(i);
  }
  for (const auto& [condition, message] : program.requirements) {
    ABSL_RETURN_IF_ERROR(context.Require(condition, message));
  }
  return te::Rebuild(program.outputs, std::move(operands));
}

absl::StatusOr<Types> InferFused(const Node& node) {
  constexpr size_t kMostNodes = 1000;  // A kernel is lowered and compiled whole.
  const Block& body = node.blocks[0];
  if (body.nodes.size() > kMostNodes) {
    return Invalid("the body has ", body.nodes.size(), " nodes, but the limit is ", kMostNodes);
  }
  if (!std::ranges::equal(body.params, node.operands, {}, &Value::type, &Value::type)) {
    return Invalid("the body's parameters must have the operands' types");
  }
  std::vector<Type> types;
  for (const Value* result : body.results) types.push_back(result->type);
  return types;
}

absl::StatusOr<Types> InferRequire(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckLength("condition", node.attrs.Get<Exprs>("condition").size(), 1));
  return Types{};
}

absl::StatusOr<Types> InferGuard(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckLength("value", node.attrs.Get<Exprs>("value").size(), 1));
  return Types{};
}

absl::StatusOr<Types> InferReadSizes(const Node& node) {
  const Type& type = node.operands[0]->type;
  const auto& symbols = node.attrs.Get<Exprs>("symbols");
  const std::optional<int64_t> count = type.size().AsInt();
  if (!(IsInteger(type.dtype) || type.dtype == DType::kBool) || IsNarrow(type.dtype) || !count) {
    return Invalid("sizes are read from integers of a fixed shape, not from ", ToString(type));
  }
  ABSL_RETURN_IF_ERROR(CheckLength("symbols", symbols.size(), *count));
  for (const Expr& symbol : symbols) {
    if (!symbol.is(ExprKind::kSymbol)) return Invalid(ToString(symbol), " is not a symbol");
  }
  return Types{};
}

absl::StatusOr<Types> InferAppend(const Node& node) {
  ABSL_ASSIGN_OR_RETURN(const te::Program concat,
                        Define(kConcat.define, node.operands, {{"axis", int64_t{0}}}));
  const te::Tensor& result = concat.outputs[0];
  if (!concat.requirements.empty() || BitWidth(result.dtype()) < 8) {
    return Invalid("rows of ", ToString(node.operands[1]->type), " cannot be appended to ",
                   ToString(node.operands[0]->type), ": they must be alike, and of whole bytes");
  }
  return Types{{result.dtype(), result.shape()}};
}

}  // namespace

const OpDef kConstant = {
    .name = "constant",
    .description = "A tensor that is known when compiling.",
    .attrs = {{"value", AttrKind::kTensor}},
    .infer = [](const Node& node) -> absl::StatusOr<Types> {
      return std::vector{TypeOf(node.attrs.Get<Tensor>("value"))};
    },
};

const OpDef kCompute = {
    .name = "compute",
    .description = "Any tensor expression.",
    .arity = {0, Arity::kAny},
    .attrs = {{"te", AttrKind::kTe}},
    .fusion = FusionKind::kInjective,
    .define = DefineCompute,
};

const OpDef kFused = {
    .name = "fused",
    .description = "Nodes that are compiled together.",
    .arity = {0, Arity::kAny},
    .blocks = 1,
    .infer = InferFused,
};

const OpDef kRequire = {
    .name = "require",
    .description = "Fails the run unless a condition on sizes holds.",
    .attrs = {{"condition", AttrKind::kExprs}, {"message", AttrKind::kString}},
    .stateful = true,
    .infer = InferRequire,
};

const OpDef kGuard = {
    .name = "guard",
    .description = "Leaves the run to another variant of the model unless a size is as assumed.",
    .attrs = {{"choice", AttrKind::kString},
              {"value", AttrKind::kExprs},
              {"assumed", AttrKind::kInt},
              {"likely_values", AttrKind::kInt}},
    .stateful = true,
    .infer = InferGuard,
};

const OpDef kReadSizes = {
    .name = "read_sizes",
    .description = "Defines a symbol as each element of a tensor.",
    .arity = {1},
    .attrs = {{"symbols", AttrKind::kExprs}},
    .stateful = true,
    .infer = InferReadSizes,
};

const OpDef kAppend = {
    .name = "append",
    .description = "Adds rows to a tensor, in place if it can.",
    .arity = {2},
    .infer = InferAppend,
};

}  // namespace heddle::ir::ops
