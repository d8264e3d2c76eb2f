#include "passes/state/grow.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/transforms/clone.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Expr;
using ir::Value;

// How a node makes a longer state of a shorter one.
struct Growth {
  int axis = 0;
  te::Program program;  // The node's.
  te::Tensor next;      // Its body is `if(keep, past[i], fresh)`.
};

std::optional<Growth> FindGrowth(const Value* past, const Value* next) {
  const ir::Node* node = next->node;
  if (!node || !node->op->is_pure() || node->results.size() != 1 || BitWidth(next->type.dtype) < 8)
    return std::nullopt;
  const size_t operand = std::ranges::find(node->operands, past) - node->operands.begin();
  const ir::Shape& shape = past->type.shape;
  const auto differs = std::ranges::mismatch(shape, next->type.shape);
  if (operand == node->operands.size() || differs.in1 == shape.end() ||
      !std::equal(differs.in1 + 1, shape.end(), differs.in2 + 1) ||
      !ir::CanProve(Le(*differs.in1, *differs.in2))) {
    return std::nullopt;
  }
  Growth growth = {static_cast<int>(differs.in1 - shape.begin()),
                   ir::Define(node->op->define, node->operands, node->attrs).value()};
  growth.next = te::Inline(growth.program.outputs[0]);
  const Expr& body = growth.next.body();
  const Expr same = growth.program.inputs[operand](ir::Vars(growth.next.axes()));
  if (!body.is(ir::ExprKind::kIf) ||
      body.operand(1) != ir::Simplifier(growth.next.axes()).Simplify(same) ||
      !std::ranges::all_of(te::Reads(body), &te::Tensor::is_placeholder)) {
    return std::nullopt;
  }
  return growth;
}

// Makes all users of the value in `slot` use what `define` makes of it instead, which has its type.
absl::Status Redefine(std::unique_ptr<Value>& slot, absl::FunctionRef<ir::Result(Value*)> define) {
  std::unique_ptr<Value> used = std::exchange(slot, std::make_unique<Value>(*slot));
  const ir::Result result = define(slot.get());
  if (!result.ok()) {
    slot = std::move(used);
    return result.status();
  }
  used->node = (*result)->node;
  ir::Node& node = *used->node;
  node.results[0] = std::move(used);
  return absl::OkStatus();
}

class Grower {
 public:
  explicit Grower(ir::Module& module) : body_(module.functions.front().body), symbols_(module) {}

  absl::StatusOr<int> Grow(std::unique_ptr<Value>& param, Value*& result, const std::string& name) {
    const std::optional<Growth> growth = FindGrowth(param.get(), result);
    if (!growth) return -1;
    ir::Node& node = *result->node;
    const auto position = std::ranges::find(body_.nodes, &node, [](ir::Node& n) { return &n; });
    ir::Builder builder(body_, std::next(position));
    builder.set_sources(node.sources);
    const ir::Shape shape = param->type.shape;
    const int axis = growth->axis;
    ABSL_RETURN_IF_ERROR(CheckKept(*growth, shape, node, name, builder));
    ABSL_ASSIGN_OR_RETURN(Value* const rows, NewRows(*growth, shape[axis], node, builder));

    ir::Ints perm;  // From the stored order to the model's.
    for (int i = 0; i < std::ssize(shape); ++i) perm.push_back(i == axis ? 0 : i + (i < axis));
    ABSL_RETURN_IF_ERROR(Redefine(param, [&](Value* stored) {
      stored->type.shape = Outermost(shape, axis);
      return ir::Builder(body_, body_.nodes.begin())
          .Emit(ops::kTranspose, {stored}, {{"perm", perm}});
    }));
    ABSL_ASSIGN_OR_RETURN(result, builder.Emit(ops::kAppend, {param.get(), rows}));
    result->device = rows->device;
    ABSL_RETURN_IF_ERROR(Redefine(node.results[0], [&](Value*) {
      return builder.Emit(ops::kTranspose, {result}, {{"perm", perm}});
    }));
    return axis;
  }

 private:
  static ir::Shape Outermost(ir::Shape shape, int axis) {
    std::rotate(shape.begin(), shape.begin() + axis, shape.begin() + axis + 1);
    return shape;
  }

  // A program for `output`, which reads some of the node's operands, and those operands.
  using Computation = std::pair<te::Program, std::vector<Value*>>;
  static Computation Over(const te::Tensor& output, const Growth& growth, const ir::Node& node) {
    const std::vector<te::Tensor>& inputs = growth.program.inputs;
    Computation computation = {{te::Reads(output.body()), {output}}, {}};
    for (const te::Tensor& read : computation.first.inputs) {
      computation.second.push_back(node.operands[std::ranges::find(inputs, read) - inputs.begin()]);
    }
    return computation;
  }

  static ir::Result Emit(const Computation& computation, const ir::Node& node,
                         ir::Builder& builder) {
    ABSL_ASSIGN_OR_RETURN(
        const ir::Node* compute,
        builder.EmitNode(ops::kCompute, computation.second,
                         {{"te", std::make_shared<const te::Program>(computation.first)}}));
    compute->result()->device = node.result()->device;
    return compute->result();
  }

  // What follows the past, in the stored order. `keep` is false there, or the read of the past
  // would be out of bounds.
  static ir::Result NewRows(const Growth& growth, const Expr& past, const ir::Node& node,
                            ir::Builder& builder) {
    ir::Shape shape = Outermost(growth.next.shape(), growth.axis);
    shape[0] = ir::Simplify(shape[0] - past);
    const ir::Shape vars = Outermost(ir::Vars(growth.next.axes()), growth.axis);
    const te::Tensor rows = te::Compute("rows", shape, [&](te::Indices i) {
      ir::ExprMap point = {{vars[0], i[0] + past}};
      for (size_t d = 1; d < i.size(); ++d) point[vars[d]] = i[d];
      return Substitute(growth.next.body().operand(2), point);
    });
    Computation computation = Over(rows, growth, node);
    computation.first.requirements = growth.program.requirements;
    return Emit(computation, node, builder);
  }

  // The check comes last, so that no device is waited for early. A failed run changes no state.
  absl::Status CheckKept(const Growth& growth, const ir::Shape& past, const ir::Node& node,
                         const std::string& name, ir::Builder& builder) {
    Expr keep = growth.next.body().operand(0);
    std::vector<ir::Axis> axes;
    for (size_t d = 0; const Expr& var : ir::Vars(growth.next.axes())) {
      const ir::Axis axis = ir::MakeAxis("k", past[d++]);
      if (Contains(keep, var)) axes.push_back(axis);
      keep = Substitute(keep, {{var, axis.var}});
    }
    if (ir::Simplifier(axes).CanProve(keep)) return absl::OkStatus();
    const te::Tensor lost =
        te::Compute("lost", {}, [&](te::Indices) { return te::Sum(Select(keep, 0, 1), axes); });
    const Computation computation = Over(lost, growth, node);
    if (!checked_.emplace(te::ToString(computation.first), computation.second).second) {
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(Value* const count, Emit(computation, node, builder));
    const Expr symbol = symbols_.Like(ir::Symbol("overwritten"));
    ir::Builder last(body_);
    last.set_sources(node.sources);
    ABSL_RETURN_IF_ERROR(
        last.EmitNode(ops::kReadSizes, {count}, {{"symbols", ir::Exprs{symbol}}}).status());
    return last.Require(
        Eq(symbol, 0),
        absl::StrCat("the state \"", name, "\" can only grow, but these inputs would overwrite ",
                     "some of it. Every sequence must go on from the state's end; to start again, ",
                     "reset the state"));
  }

  ir::Block& body_;
  ir::FreshSymbols symbols_;
  absl::flat_hash_set<std::pair<std::string, std::vector<Value*>>> checked_;
};

}  // namespace

absl::StatusOr<std::vector<int>> GrowStateInPlace(int state_count, ir::Module& module) {
  std::vector<int> axes;
  if (state_count == 0) return axes;
  ir::Function& function = module.functions.front();
  Grower grower(module);
  for (int k = -state_count; k < 0; ++k) {
    ABSL_ASSIGN_OR_RETURN(axes.emplace_back(),
                          grower.Grow(function.body.params.end()[k], function.body.results.end()[k],
                                      function.inputs.end()[k].name));
  }
  ir::RemoveDeadNodes(function.body);
  return axes;
}

}  // namespace heddle::passes
