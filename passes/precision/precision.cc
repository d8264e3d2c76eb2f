#include "passes/precision/precision.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/analysis/contraction.h"
#include "ir/expr_walk.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/precision/exemptions.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;

// Whether `tensor` sums products of two factors, of which one gives it rows and the other columns.
bool IsMatrixProduct(const te::Tensor& tensor) {
  const std::optional<te::Contraction> c = te::Contraction::Of(tensor);
  return c && !c->initial && ir::Simplify(c->Depth()) != 1 && !c->rows.empty() &&
         !c->columns.empty() && te::Reads(c->a).size() == 1 && te::Reads(c->b).size() == 1;
}

// The positions of the operands that a node uses only as the factors of contractions.
std::vector<size_t> Factors(const Node& node) {
  if (node.op == &ops::kMatmul && node.operands[0]->type.shape.back() != 1) return {0, 1};
  if (node.op == &ops::kConv) {
    const ir::Shape& weights = node.operands[1]->type.shape;
    const bool depthwise = weights[1] == 1 && node.attrs.Get<int64_t>("groups") > 1;
    if (!depthwise && Product(std::span(weights).subspan(1)) != 1) return {0, 1};
  }
  if (node.op != &ops::kCompute) return {};

  const te::Program& program = *node.attrs.Get<ir::TeProgram>("te");
  absl::flat_hash_map<te::Tensor, bool> is_factor;
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    for (const te::Tensor& read : te::Reads(compute.body()))
      is_factor.try_emplace(read, true).first->second &= IsMatrixProduct(compute);
  }
  std::vector<size_t> factors;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    if (is_factor[program.inputs[i]]) factors.push_back(i);
  }
  return factors;
}

// The view that gives `value`, if rounding is better done ahead of it. That is nearer the kernel
// that computes the elements, but a small part of a tensor is not worth rounding all of it for.
const Node* ViewToRoundAheadOf(const Value* value) {
  constexpr int kMostParts = 4;  // As when one product gives queries, keys and values.
  const Node* node = value->node;
  const bool suits = node && node->op->fusion == ir::FusionKind::kView &&
                     node->operands.size() == 1 &&
                     static_cast<double>(Estimate(node->operands[0]->type.size())) <=
                         kMostParts * static_cast<double>(Estimate(value->type.size()));
  return suits ? node : nullptr;
}

class Rounder {
 public:
  Rounder(PassContext& context, DType dtype)
      : context_(context), dtype_(dtype), exemptions_(context.options["keep-float"]) {}

  ir::Replacement Rewrite(const Node& node, ir::Builder& b) {
    NoteIfAsStored(node);
    const std::vector<size_t> factors = Factors(node);
    const auto stays = [&](size_t i) {
      return node.operands[i]->type.dtype != DType::kF32 || as_stored_.contains(node.operands[i]);
    };
    if (factors.empty() || std::ranges::any_of(factors, stays) || exemptions_.Has(node))
      return ir::Keep();

    std::vector<Value*> operands = node.operands;
    for (const size_t i : factors) {
      ABSL_ASSIGN_OR_RETURN(Value * rounded, Round(operands[i], b));
      if (!rounded) {
        context_.warnings.push_back(absl::StrCat(
            Describe(node), " stays in f32, because a weight is too large for ", Name(dtype_)));
        return ir::Keep();
      }
      ABSL_ASSIGN_OR_RETURN(operands[i], b.Emit(ops::kCast, {rounded}, {{"to", DType::kF32}}));
    }
    ABSL_ASSIGN_OR_RETURN(const Node* copy, b.EmitNode(*node.op, std::move(operands), node.attrs));
    return copy->Results();
  }

 private:
  // Rounding a quantised weight or a tensor that grows in place would copy all of it in each run.
  void NoteIfAsStored(const Node& node) {
    if (node.op == &ops::kAppend) as_stored_.insert(node.result());
    if (node.op->fusion > ir::FusionKind::kElementwise || node.operands.empty()) return;
    const Value* first = node.operands[0];
    const bool widens_weight =
        node.op == &ops::kCast && AsConstant(first) && BitWidth(first->type.dtype) <= 8;
    if (widens_weight || as_stored_.contains(first)) as_stored_.insert(node.result());
  }

  // Null if `value` is a constant that overflows.
  ir::Result Round(Value* value, ir::Builder& b) {
    std::vector<const Node*> views;
    for (const Node* view; (view = ViewToRoundAheadOf(value)); value = view->operands[0])
      views.push_back(view);
    Value*& known = rounded_[{&b.block(), value}];
    if (!known) {
      ABSL_ASSIGN_OR_RETURN(known, RoundElements(value, b));
    }
    ir::Result result = known;
    for (; known && !views.empty(); views.pop_back())
      result = b.Emit(*views.back()->op, {result}, views.back()->attrs);
    return result;
  }

  ir::Result RoundElements(Value* value, ir::Builder& b) const {
    if (const Node* cast = ir::DefinedBy(value, ops::kCast);
        cast && cast->operands[0]->type.dtype == dtype_) {
      return cast->operands[0];
    }
    const Tensor* constant = AsConstant(value);
    if (!constant) return b.Emit(ops::kCast, {value}, {{"to", dtype_}});

    ABSL_ASSIGN_OR_RETURN(Tensor rounded, Tensor::Allocate(dtype_, constant->shape()));
    const std::span elements(reinterpret_cast<const float*>(constant->data()), constant->size());
    float largest = 0;
    for (int64_t i = 0; const float element : elements) {
      if (std::isfinite(element)) largest = std::max(largest, std::fabs(element));
      StoreFloat(dtype_, rounded.data(), i++, element);
    }
    return std::isinf(RoundTo(dtype_, largest)) ? nullptr : b.Constant(std::move(rounded));
  }

  PassContext& context_;
  DType dtype_;
  Exemptions exemptions_;
  absl::flat_hash_set<const Value*> as_stored_;
  absl::flat_hash_map<std::pair<const ir::Block*, const Value*>, Value*> rounded_;
};

}  // namespace

absl::StatusOr<bool> RoundContractions(ir::Module& module, PassContext& context) {
  const std::vector<std::string>& given = context.options["precision"];
  const DType dtype = given.empty() ? DType::kF32 : ParseDType(given.front()).value();
  if (dtype == DType::kF32) return false;
  Rounder rounder(context, dtype);
  return ir::RewriteNodes(module,
                          [&](Node& node, ir::Builder& b) { return rounder.Rewrite(node, b); });
}

}  // namespace heddle::passes
