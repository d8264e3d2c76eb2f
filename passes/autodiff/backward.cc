#include "passes/autodiff/backward.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/transforms/clone.h"
#include "passes/autodiff/node_gradient.h"

namespace heddle::autodiff {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;
using Values = std::vector<Value*>;

// The distinct values from outside that a node uses, as operands or within its blocks.
Values UsesOf(const Node& node) {
  Values uses;
  absl::flat_hash_set<const Value*> seen;
  const auto use = [&](const Values& values) {
    for (Value* value : values) {
      if (seen.insert(value).second) uses.push_back(value);
    }
  };
  use(node.operands);
  for (const ir::Block& block : node.blocks) {
    for (const auto& param : block.params) seen.insert(param.get());
    for (const Node& inner : block.nodes) {
      use(UsesOf(inner));
      for (const auto& result : inner.results) seen.insert(result.get());
    }
    use(block.results);
  }
  return uses;
}

absl::Status Refuse(const Node& node, std::string_view cause) {
  return absl::UnimplementedError(absl::StrCat(
      Describe(node), ": the gradient passes through here, but ", cause,
      ". Differentiate by a value that comes after this node, or an output that comes before."));
}

class Backward {
 public:
  Backward(ir::Block& block, std::span<Value* const> wrt)
      : block_(block), builder_(block), varied_(wrt.begin(), wrt.end()) {
    for (const Node& node : block.nodes) forward_.push_back(&node);
    MarkVaried(block);
  }

  absl::Status Run(std::span<const Seed> seeds) {
    for (const auto& [value, head] : seeds) {
      if (!varied_.contains(value)) continue;
      ABSL_RETURN_IF_ERROR(Accumulate(value, HeadOf(*value, head)));
    }
    for (const Node* node : std::views::reverse(forward_)) {
      Values heads;
      for (const Value* result : node->Results()) heads.push_back(adjoints_[result]);
      if (std::ranges::count(heads, nullptr) == std::ssize(heads)) continue;
      const auto last = std::prev(block_.nodes.end());
      builder_.set_sources(node->sources);
      ABSL_RETURN_IF_ERROR(Propagate(*node, heads));
      if (!HasTensorExpression(*node)) continue;
      for (Node& added : std::ranges::subrange(std::next(last), block_.nodes.end()))
        added.result()->device = node->result()->device;
    }
    builder_.set_sources({});
    return absl::OkStatus();
  }

  ir::Result GradientBy(const Value* value) {
    if (Value* adjoint = adjoints_[value]) return adjoint;
    return builder_.Emit(ops::kBroadcast, {builder_.Scalar(value->type.dtype, 0)},
                         {{"shape", value->type.shape}});
  }

 private:
  bool Varies(const Value* value) const { return varied_.contains(value); }

  // A size that depends on data has another name in the head, and is known only in the run.
  ir::Result HeadOf(const Value& value, Value* head) {
    if (head->type == value.type) return head;
    builder_.set_sources(value.node ? value.node->sources : std::vector<std::string>());
    ir::Expr same = ir::Bool(true);
    for (int axis = 0; const ir::Expr& dim : value.type.shape)
      same = And(same, Eq(head->type.shape[axis++], dim));
    ABSL_RETURN_IF_ERROR(builder_.Require(same, "a gradient's head must have its output's shape"));
    return builder_.Emit(ops::kReshape, {head}, {{"shape", value.type.shape}});
  }

  // Finds the floats that depend on what is differentiated by.
  void MarkVaried(const ir::Block& block) {
    for (const Node& node : block.nodes) {
      if (std::ranges::none_of(UsesOf(node), [&](Value* v) { return Varies(v); })) continue;
      const bool is_if = node.op == &ops::kIf;
      if (is_if) std::ranges::for_each(node.blocks, [&](auto& branch) { MarkVaried(branch); });
      for (int i = 0; const Value* result : node.Results()) {
        const bool is_fixed =
            is_if ? !Varies(node.blocks[0].results[i]) && !Varies(node.blocks[1].results[i])
                  : node.op == &ops::kOnDevice && !Varies(node.operands[i]);
        if (IsFloat(result->type.dtype) && !is_fixed) varied_.insert(result);
        ++i;
      }
    }
  }

  absl::Status Accumulate(const Value* value, const ir::Result& part) {
    ABSL_RETURN_IF_ERROR(part.status());
    if (*part == nullptr) return absl::OkStatus();
    Value*& sum = adjoints_[value];
    ABSL_ASSIGN_OR_RETURN(sum, sum ? builder_.Emit(ops::kAdd, {sum, part}) : part);
    return absl::OkStatus();
  }

  absl::Status Propagate(const Node& node, const Values& heads) {
    if (node.op == &ops::kIf) return PropagateIf(node, heads);
    if (node.op == &ops::kOnDevice) return PropagateMove(node, heads, "body", "result");
    if (node.op == &ops::kDeviceCopy) return PropagateMove(node, heads, "from", "to");
    if (node.op == &ops::kLoop) return Refuse(node, "a loop has no derivative");
    if (node.op == &ops::kCall) return Refuse(node, "a recursive call has no derivative");
    if (!HasTensorExpression(node)) {
      const auto function = node.attrs.find("function");
      return Refuse(
          node, function == node.attrs.end()
                    ? absl::StrCat("the op ", node.op->name, " has no derivative")
                    : absl::StrCat("the host function \"", std::get<std::string>(function->second),
                                   "\" has no derivative"));
    }
    std::vector<int> varied;
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      if (Varies(node.operands[i])) varied.push_back(i);
    }
    const absl::StatusOr<Values> parts = EmitGradients(node, varied, heads, builder_);
    if (!parts.ok()) return Refuse(node, parts.status().message());
    for (size_t i = 0; i < varied.size(); ++i)
      ABSL_RETURN_IF_ERROR(Accumulate(node.operands[varied[i]], (*parts)[i]));
    return absl::OkStatus();
  }

  // The gradient makes the same move the other way.
  absl::Status PropagateMove(const Node& node, const Values& heads, const char* from,
                             const char* to) {
    const ir::Attrs reversed = {{from, node.attrs.at(to)}, {to, node.attrs.at(from)}};
    for (size_t i = 0; i < heads.size(); ++i) {
      if (!heads[i]) continue;
      ABSL_RETURN_IF_ERROR(
          Accumulate(node.operands[i], builder_.Emit(*node.op, {heads[i]}, reversed)));
    }
    return absl::OkStatus();
  }

  absl::Status PropagateIf(const Node& node, const Values& heads) {
    Values wrt = UsesOf(node);
    std::erase_if(wrt, [&](const Value* value) { return !Varies(value); });
    std::vector<ir::Block> branches(node.blocks.size());
    for (int side = 0; ir::Block& branch : branches) {
      const ir::Block& forward = node.blocks[side++];
      bool repeatable = true;
      ir::Walk(forward, [&](const Node& n) { repeatable &= n.op != &ops::kStatefulHostCall; });
      if (!repeatable) return Refuse(node, "a branch with random values cannot be repeated");

      ir::Builder inner(branch);
      ABSL_ASSIGN_OR_RETURN(const Values results, ir::CloneBlock(forward, {}, inner));
      std::vector<Seed> seeds;
      for (size_t i = 0; i < heads.size(); ++i) {
        if (heads[i]) seeds.push_back({results[i], heads[i]});
      }
      ABSL_ASSIGN_OR_RETURN(branch.results, EmitBackward(branch, seeds, wrt));
    }
    ABSL_ASSIGN_OR_RETURN(const Node* gradients,
                          builder_.EmitNode(ops::kIf, node.operands, {{"symbols", ir::Exprs()}},
                                            std::move(branches)));
    for (int i = 0; const Value* value : wrt)
      ABSL_RETURN_IF_ERROR(Accumulate(value, gradients->result(i++)));
    return absl::OkStatus();
  }

  ir::Block& block_;
  ir::Builder builder_;
  std::vector<const Node*> forward_;
  absl::flat_hash_set<const Value*> varied_;
  absl::flat_hash_map<const Value*, Value*> adjoints_;  // Null is zero.
};

}  // namespace

absl::StatusOr<Values> EmitBackward(ir::Block& block, std::span<const Seed> seeds,
                                    std::span<Value* const> wrt) {
  Backward backward(block, wrt);
  ABSL_RETURN_IF_ERROR(backward.Run(seeds));
  Values gradients;
  for (const Value* value : wrt) {
    ABSL_ASSIGN_OR_RETURN(gradients.emplace_back(), backward.GradientBy(value));
  }
  return gradients;
}

}  // namespace heddle::autodiff
