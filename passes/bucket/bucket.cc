#include "passes/bucket/bucket.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/common/lists.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Axis;
using ir::Expr;
using ir::ExprKind;

// With fewer keys or buckets than this, the scan costs less than the sort.
constexpr int64_t kFewest = 16;

// A reduction in which a point counts only toward the element that its keys name.
struct Scatter {
  std::vector<Axis> targets;  // The tensor's axes that must equal a key.
  std::vector<Expr> keys;
  ir::ExprMap settled;        // Those equations, which hold throughout a bucket.
  std::vector<Axis> batch;    // The tensor's other axes that the keys depend on.
  std::vector<Axis> scanned;  // The reduction's axes that they depend on.
};

std::vector<Axis> UsedBy(std::span<const Expr> exprs, std::vector<Axis> axes) {
  const std::vector<Expr> parts = ir::PostOrder(exprs);
  std::erase_if(axes, [&](const Axis& axis) { return std::ranges::count(parts, axis.var) == 0; });
  return axes;
}

std::optional<Scatter> MatchScatter(const te::Tensor& tensor) {
  if (!tensor.is_reduction()) return std::nullopt;
  const te::Reduction reduction = te::Reduction::Of(tensor.body());
  Scatter scatter;
  for (const Expr& test : ir::Conjuncts(reduction.condition)) {
    if (!test.is(ExprKind::kEq) || test.operand(0).dtype() != DType::kI64) continue;
    for (const int side : {0, 1}) {
      const Expr& key = test.operand(side);
      const auto target = std::ranges::find(tensor.axes(), test.operand(1 - side), &Axis::var);
      if (target == tensor.axes().end() || UsedBy({&key, 1}, reduction.axes).empty() ||
          std::ranges::count(scatter.targets, target->var, &Axis::var) > 0) {
        continue;
      }
      scatter.targets.push_back(*target);
      scatter.keys.push_back(key);
      scatter.settled[test] = ir::Bool(true);
    }
  }
  scatter.batch = UsedBy(scatter.keys, tensor.axes());
  scatter.scanned = UsedBy(scatter.keys, reduction.axes);
  const auto is_fixed = [](const Axis& a) { return a.min == 0 && ir::IsSizeExpr(a.extent); };
  if (EstimatePoints(scatter.targets) < kFewest || EstimatePoints(scatter.scanned) < kFewest ||
      !UsedBy(scatter.keys, scatter.targets).empty() ||
      !std::ranges::all_of(scatter.scanned, is_fixed)) {
    return std::nullopt;
  }
  return scatter;
}

// Rewrites the tensor expression of one node, and emits what that needs ahead of it.
class Bucketer {
 public:
  Bucketer(const ir::Node& node, te::Program program, ir::Builder& builder)
      : program_(std::move(program)), operands_(node.operands), builder_(builder) {}

  ir::Replacement Run() && {
    absl::Status status;
    const auto rewrite = [&](const te::Tensor&, const te::Tensor& tensor) {
      const std::optional<Scatter> scatter = MatchScatter(tensor);
      const absl::StatusOr<te::Tensor> result = scatter ? Bucket(tensor, *scatter) : tensor;
      status.Update(result.status());
      return result.value_or(tensor);
    };
    const std::vector<te::Tensor> outputs = te::Rebuild(program_.outputs, {}, rewrite);
    ABSL_RETURN_IF_ERROR(status);
    if (outputs == program_.outputs) return ir::Keep();
    ABSL_ASSIGN_OR_RETURN(const ir::Node* node, Emit(outputs));
    return node->Results();
  }

 private:
  absl::StatusOr<ir::Node*> Emit(std::vector<te::Tensor> outputs) {
    auto program = std::make_shared<te::Program>(program_);
    program->outputs = std::move(outputs);
    return builder_.EmitNode(ops::kCompute, operands_, {{"te", ir::TeProgram(std::move(program))}});
  }

  te::Tensor AddInput(const char* name, ir::Value* value) {
    operands_.push_back(value);
    return program_.inputs.emplace_back(te::Placeholder(name, DType::kI64, value->type.shape));
  }

  absl::StatusOr<te::Tensor> Bucket(const te::Tensor& tensor, const Scatter& scatter) {
    const std::vector<Axis> items = Concat(scatter.batch, scatter.scanned);
    const std::vector<Axis> buckets = Concat(scatter.batch, scatter.targets);
    const Expr item_count = ir::Simplify(ir::Product(ir::Extents(items)));
    const Expr bucket_count = ir::Simplify(ir::Product(ir::Extents(buckets)));

    // An item whose key names no element is in no bucket.
    std::vector<Expr> place = ir::Vars(scatter.batch);
    Expr inside = ir::Bool(true);
    for (size_t i = 0; i < scatter.keys.size(); ++i)
      inside = And(inside, InRange(place.emplace_back(scatter.keys[i]), scatter.targets[i].extent));
    ABSL_ASSIGN_OR_RETURN(
        const te::Tensor keys,
        te::BuildTensor("keys", items,
                        Select(inside, ir::FlattenIndex(place, ir::Extents(buckets)), -1)));
    ABSL_ASSIGN_OR_RETURN(const ir::Node* keys_node, Emit({keys}));
    ABSL_ASSIGN_OR_RETURN(
        ir::Value* const count,
        builder_.Emit(ops::kSizes, {},
                      {{"values", ir::Exprs{bucket_count}}, {"shape", ir::Ints()}}));
    const ir::Types results = {{DType::kI64, {item_count}},
                               {DType::kI64, {ir::Simplify(bucket_count + 1)}}};
    ABSL_ASSIGN_OR_RETURN(
        const ir::Node* sorted,
        builder_.EmitNode(ops::kHostCall, {keys_node->result(), count},
                          {{"function", std::string("bucket")}, {"results", results}}));
    const te::Tensor order = AddInput("order", sorted->result(0));
    const te::Tensor starts = AddInput("starts", sorted->result(1));

    const Expr bucket = ir::FlattenIndex(ir::Vars(buckets), ir::Extents(buckets));
    const Axis slot = {ir::Var("slot"), starts({bucket + 1}) - starts({bucket}), starts({bucket})};
    const Expr points = ir::Product(ir::Extents(scatter.scanned));
    const Expr item =
        scatter.batch.empty() ? order({slot.var}) : FloorMod(order({slot.var}), points);
    ir::ExprMap replacements = scatter.settled;
    for (int i = 0; const Expr& index : ir::UnflattenIndex(item, ir::Extents(scatter.scanned)))
      replacements[scatter.scanned[i++].var] = index;

    te::Reduction reduction = te::Reduction::Of(tensor.body());
    std::erase_if(reduction.axes,
                  [&](const Axis& axis) { return replacements.contains(axis.var); });
    reduction.axes.insert(reduction.axes.begin(), slot);
    const Expr body = reduction.Component(te::Reduction::ComponentOf(tensor.body()));
    return te::BuildTensor(tensor.label(), tensor.axes(), Substitute(body, replacements));
  }

  te::Program program_;
  std::vector<ir::Value*> operands_;
  ir::Builder& builder_;
};

}  // namespace

absl::StatusOr<bool> BucketReductions(ir::Module& module, bool scatters_in_place) {
  return ir::RewriteNodes(module, [&](ir::Node& node, ir::Builder& b) -> ir::Replacement {
    if (node.op == &ops::kCompute)
      return Bucketer(node, *node.attrs.Get<ir::TeProgram>("te"), b).Run();
    if (node.op != &ops::kScatter ||
        (scatters_in_place && BitWidth(node.result()->type.dtype) >= 8))
      return ir::Keep();
    ABSL_ASSIGN_OR_RETURN(te::Program program, ir::Lower(node));
    return Bucketer(node, std::move(program), b).Run();
  });
}

}  // namespace heddle::passes
