#include "ir/op.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"
#include "base/limits.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::ir {
namespace {

absl::Status CheckSignature(const Node& node) {
  const OpDef& op = *node.op;
  const auto error = [&](const auto&... parts) { return Invalid(op.name, parts...); };
  if (const auto count = std::ssize(node.operands); count < op.arity.min || count > op.arity.max) {
    return error(" takes ", op.arity.max == op.arity.min ? "" : "at least ", op.arity.min,
                 " operands, not ", count);
  }
  if (std::ssize(node.blocks) != op.blocks) {
    return error(" takes ", op.blocks, " blocks, not ", node.blocks.size());
  }
  for (const auto& [name, value] : node.attrs) {
    const auto def = std::ranges::find(op.attrs, name, &AttrDef::name);
    if (def == op.attrs.end()) return error(" has no attribute \"", name, "\"");
    if (def->kind != KindOf(value)) return error("'s attribute \"", name, "\" has the wrong kind");
    if (const auto* exprs = std::get_if<Exprs>(&value)) {
      const auto is_deep = [](const Expr& e) { return e.node().depth > kMaxExprDepth; };
      if (std::ranges::any_of(*exprs, is_deep)) {
        return error("'s attribute \"", name, "\" is more than ", kMaxExprDepth, " deep");
      }
      const auto is_size = [&](const Expr& e) {
        return IsSizeExpr(e) && (e.dtype() == DType::kI64) != (&op == &ops::kRequire);
      };
      if (const auto bad = std::ranges::find_if_not(*exprs, is_size); bad != exprs->end()) {
        return error("'s attribute \"", name, "\" cannot hold ", ToString(*bad));
      }
    }
  }
  for (const AttrDef& def : op.attrs) {
    if (!node.attrs.contains(def.name)) return error(" needs the attribute \"", def.name, "\"");
  }
  return absl::OkStatus();
}

absl::Status CheckLimits(const te::Tensor& compute) {
  ABSL_RETURN_IF_ERROR(CheckType({compute.dtype(), compute.shape()}));
  if (!compute.is_reduction()) return absl::OkStatus();
  double terms = 1;
  for (const Shape& box : {compute.shape(), Extents(te::Reduction::Of(compute.body()).axes)}) {
    for (const Expr& extent : box) terms *= std::max<double>(extent.AsInt().value_or(1), 1);
  }
  if (terms <= kMaxElements) return absl::OkStatus();
  return Invalid("a reduction has ", terms, " terms in all, but the limit is ", kMaxElements);
}

}  // namespace

absl::Status OpContext::Require(const Expr& condition, std::string message) {
  const Expr simplified = Simplify(condition);
  if (simplified == Bool(false)) return absl::InvalidArgumentError(message);
  if (simplified != Bool(true)) requirements_.push_back({simplified, std::move(message)});
  return absl::OkStatus();
}

absl::StatusOr<te::Program> Define(absl::FunctionRef<Tensors(OpContext&)> define,
                                   std::span<Value* const> operands, const Attrs& attrs) {
  std::vector<te::Tensor> inputs;
  for (const Value* operand : operands) {
    inputs.push_back(te::Placeholder(absl::StrCat("x", inputs.size()), operand->type.dtype,
                                     operand->type.shape));
  }
  OpContext context(inputs, attrs);
  ABSL_ASSIGN_OR_RETURN(std::vector<te::Tensor> outputs, define(context));
  return te::Program{std::move(inputs), te::DistinctComputes(std::move(outputs)),
                     context.requirements()};
}

absl::StatusOr<std::vector<Type>> InferTypes(const Node& node) {
  ABSL_RETURN_IF_ERROR(CheckSignature(node));
  if (node.op->infer) {
    ABSL_ASSIGN_OR_RETURN(std::vector<Type> types, node.op->infer(node));
    for (const Type& type : types) ABSL_RETURN_IF_ERROR(CheckType(type));
    return types;
  }
  ABSL_ASSIGN_OR_RETURN(const te::Program program,
                        Define(node.op->define, node.operands, node.attrs));
  for (const te::Tensor& compute : te::Computes(program.outputs))
    ABSL_RETURN_IF_ERROR(CheckLimits(compute));
  std::vector<Type> types;
  for (const te::Tensor& output : program.outputs)
    types.push_back({output.dtype(), output.shape()});
  return types;
}

}  // namespace heddle::ir
