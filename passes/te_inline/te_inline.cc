#include "passes/te_inline/te_inline.h"

#include <algorithm>
#include <ranges>

#include "absl/status/status_macros.h"
#include "base/limits.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/common/emit_compute.h"
#include "passes/common/expansions.h"

namespace heddle::passes {
namespace {

using ir::Expr;
using ir::ExprKind;

// How many times, on average, each element of a tensor may be computed to save storing it.
double AffordableRepeats(const te::Tensor& tensor, Expansions& expansions, bool is_epilogue) {
  constexpr double kFree = std::numeric_limits<double>::infinity();
  constexpr double kCheap = 4;
  if (expansions.Of(tensor).is_expansion) return kFree;
  double repeats = kFree;
  for (const Expr& e : ir::PostOrder(tensor.body())) {
    if (!e.node().touches_data || e.is(ExprKind::kRead)) continue;
    if (IsCostly(e) || is_epilogue) return 1;
    repeats = kCheap;
  }
  return repeats;
}

// A tensor that stays, and what it has become so far. Its reads are still of the originals.
struct Stage {
  te::Tensor original;
  te::Tensor inlined;
};

// How many elements of `tensor` the stages read in all. Equal reads within a body count once. A
// guarded read counts at every point, since vector code computes both sides of a guard.
double CountReads(const te::Tensor& tensor, std::span<const Stage> stages) {
  double count = 0;
  for (const Stage& stage : stages) {
    const auto reads = std::ranges::count(ir::Collect(stage.inlined.body(), ExprKind::kRead),
                                          tensor, te::Tensor::ReadBy);
    if (reads > 0)
      count += static_cast<double>(reads) *
               static_cast<double>(ir::Estimate(te::Iterations(stage.inlined)));
  }
  return count;
}

// The tensors that are made, one element from one, of a reduction. Such a tensor is stored in
// place of the reduction, so computing it twice would save nothing.
absl::flat_hash_set<te::Tensor> FindEpilogues(std::span<const te::Tensor> computes) {
  absl::flat_hash_set<te::Tensor> epilogues;
  for (const te::Tensor& tensor : computes) {
    const auto leads = [&](const te::Tensor& read) {
      return read.shape() == tensor.shape() && (read.is_reduction() || epilogues.contains(read));
    };
    if (std::ranges::any_of(te::Reads(tensor.body()), leads)) epilogues.insert(tensor);
  }
  return epilogues;
}

// Decides consumers first, so that each decision sees every place where a tensor would end up.
std::vector<te::Tensor> InlineCheapTensors(const std::vector<te::Tensor>& outputs) {
  std::vector<Stage> stages;
  const std::vector<te::Tensor> computes = te::Computes(outputs);
  const absl::flat_hash_set<te::Tensor> epilogues = FindEpilogues(computes);
  Expansions expansions;
  for (const te::Tensor& tensor : computes) expansions.Of(tensor);  // So that it need not recurse.
  for (const te::Tensor& tensor : std::views::reverse(computes)) {
    const double repeats = AffordableRepeats(tensor, expansions, epilogues.contains(tensor));
    const auto size = static_cast<double>(EstimatePoints(tensor.axes()));
    const auto is_too_deep = [&](const Stage& stage) {
      return stage.inlined.body().node().depth + tensor.body().node().depth > kMaxExprDepth;
    };
    if (tensor.is_reduction() || std::ranges::find(outputs, tensor) != outputs.end() ||
        CountReads(tensor, stages) > size * repeats || std::ranges::any_of(stages, is_too_deep)) {
      stages.push_back({tensor, tensor});
      continue;
    }
    const te::InlineOptions only_this = {.allowed = absl::flat_hash_set<te::Tensor>{tensor}};
    for (Stage& stage : stages) stage.inlined = te::Inline(stage.inlined, only_this);
  }
  te::TensorMap finished;
  for (const Stage& stage : std::views::reverse(stages)) {
    finished.emplace(stage.original, te::Redirect(stage.inlined, finished));
  }
  std::vector<te::Tensor> result;
  for (const te::Tensor& output : outputs) result.push_back(finished.at(output));
  return result;
}

ir::Replacement LowerAndInline(const ir::Node& node, ir::Builder& b) {
  // A scatter keeps its name, by which the compiler knows that it can work in place.
  if (!ir::IsLowerable(node) || node.op->stateful || node.op == &ir::ops::kScatter)
    return ir::Keep();
  ABSL_ASSIGN_OR_RETURN(te::Program program, ir::Lower(node));
  program.outputs = InlineCheapTensors(program.outputs);

  // Scalar constants have moved into the bodies, so some operands are no longer read.
  ABSL_ASSIGN_OR_RETURN(const ir::Node* compute, EmitCompute(std::move(program), node.operands, b));
  return compute->Results();
}

}  // namespace

absl::StatusOr<bool> InlineTensorExpressions(ir::Module& module) {
  return ir::RewriteNodes(module, LowerAndInline);
}

}  // namespace heddle::passes
