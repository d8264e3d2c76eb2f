#include "passes/state/last.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "base/invalid.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Value;

// A head is a product and a few element-wise nodes. Anything further up is needed whole anyway.
constexpr int kMostDepth = 6;

// `back` counts axes from the end, as broadcasting does.
ir::Result Last(Value* value, int back, int depth, ir::Builder& b) {
  const int rank = value->type.rank();
  ir::Shape shape = value->type.shape;
  if (back > rank || shape[rank - back] == 1) return value;
  const ir::Expr extent = shape[rank - back];
  const ir::Node* node = value->node;
  if (node && node->op == &ops::kMatmul && back == 2)
    return b.Emit(ops::kMatmul, {Last(node->operands[0], back, 0, b), node->operands[1]});

  const auto is_aligned = [&](const Value* operand) {
    const ir::Shape& own = operand->type.shape;
    return back > std::ssize(own) || own.end()[-back] == 1 || own.end()[-back] == extent;
  };
  if (node && depth > 0 && node->op->fusion == ir::FusionKind::kElementwise &&
      node->op->is_pure() && node->results.size() == 1 &&
      std::ranges::all_of(node->operands, is_aligned)) {
    std::vector<ir::Result> operands;
    for (Value* operand : node->operands) operands.push_back(Last(operand, back, depth - 1, b));
    return b.Emit(*node->op, operands, node->attrs);
  }
  ir::Exprs starts(rank, 0);
  starts[rank - back] = extent - 1;
  shape[rank - back] = 1;
  return b.Emit(ops::kSlice, {value},
                {{"starts", starts}, {"steps", ir::Exprs(rank, 1)}, {"shape", shape}});
}

}  // namespace

absl::Status KeepLastEntries(std::span<const std::string> requests, ir::Module& module) {
  ir::Function& function = module.functions.front();
  for (const std::string& text : requests) {
    const size_t equals = text.rfind('=');
    const auto output =
        std::ranges::find(function.outputs, text.substr(0, equals), &ir::Output::name);
    int axis = 0;
    if (equals == std::string::npos || !absl::SimpleAtoi(text.substr(equals + 1), &axis))
      return Invalid("--last ", text, ": write OUTPUT=AXIS");
    if (output == function.outputs.end() || output->role != Role::kTensor)
      return Invalid("--last ", text, ": the model has no such tensor as an output");
    Value*& result = function.body.results[output - function.outputs.begin()];
    const int rank = result->type.rank();
    if (axis < -rank || axis >= rank)
      return Invalid("--last ", text, ": the output is ", ToString(result->type));
    const int back = axis < 0 ? -axis : rank - axis;
    ir::Builder builder(function.body);
    if (result->node) builder.set_sources(result->node->sources);
    ABSL_RETURN_IF_ERROR(
        builder.Require(Lt(0, result->type.shape.end()[-back]), "an empty axis has no last entry"));
    ABSL_ASSIGN_OR_RETURN(result, Last(result, back, kMostDepth, builder));
  }
  ir::RemoveDeadNodes(function.body);
  return absl::OkStatus();
}

}  // namespace heddle::passes
