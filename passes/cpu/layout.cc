#include "passes/cpu/layout.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/analysis/contraction.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/cpu/own_kernel.h"

namespace heddle::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;

// With fewer channels than this, vectors are better spent on another axis.
constexpr int64_t kFewestChannels = 4;

template <typename T>
std::vector<T> MoveToBack(std::vector<T> list, int index) {
  std::rotate(list.begin() + index, list.begin() + index + 1, list.end());
  return list;
}

// Whether `a` is read at positions that are data, along one of `axes` that `b` has too.
bool Gathers(const Expr& a, const Expr& b, std::span<const ir::Axis> axes) {
  for (const Expr& read : Collect(a, ExprKind::kRead)) {
    for (const Expr& index : read.operands()) {
      const auto is_shared = [&](const ir::Axis& axis) {
        return Contains(index, axis.var) && Contains(b, axis.var);
      };
      if (index.node().touches_data && std::ranges::any_of(axes, is_shared)) return true;
    }
  }
  return false;
}

// A tensor's replacement, and which of its dimensions has moved to the back, if any has.
struct Stored {
  te::Tensor tensor;
  std::optional<int> moved;
};

// Rearranges one node's tensor expression.
class Arranger {
 public:
  void AddInput(const te::Tensor& original, Stored stored, bool constant) {
    if (constant) constants_.insert(stored.tensor);
    if (stored.moved) rearranged_.insert(stored.tensor);
    stored_[original] = std::move(stored);
  }

  const Stored& AddCompute(const te::Tensor& original, bool may_move) {
    te::Tensor tensor =
        te::TransformBody(original, [&](const Expr& body, std::span<const ir::Axis>) {
          return Rewrite(body, [&](const Expr& e) {
            if (!e.is(ExprKind::kRead)) return e;
            const auto& [source, moved] = stored_.at(te::Tensor::ReadBy(e));
            return source(moved ? MoveToBack(e.operands(), *moved) : e.operands());
          });
        });
    std::optional<int> moved = may_move ? BestLastAxis(tensor) : std::nullopt;
    if (moved == tensor.rank() - 1) moved.reset();
    if (moved) {
      tensor = *te::BuildTensor(tensor.label(), MoveToBack(tensor.axes(), *moved), tensor.body());
      rearranged_.insert(tensor);
    }
    return stored_[original] = {tensor, moved};
  }

 private:
  std::optional<int> BestLastAxis(const te::Tensor& tensor) const {
    const auto last_axis_where = [&](auto predicate) -> std::optional<int> {
      for (int dim = tensor.rank(); dim-- > 0;) {
        const ir::Axis& axis = tensor.axes()[dim];
        if (ir::Estimate(axis.extent) >= kFewestChannels && predicate(axis.var)) return dim;
      }
      return std::nullopt;
    };
    std::optional<te::Contraction> c = te::Contraction::Of(tensor);
    // An interpolation has weights too, but vectors along their axis would gather.
    if (c && (c = c->WithWeightsLast(constants_)) && !Gathers(c->a, c->b, tensor.axes()))
      return last_axis_where([&](const Expr& var) { return Contains(c->b, var); });
    const std::vector<Expr> reads = Collect(tensor.body(), ExprKind::kRead);
    const Expr* largest = nullptr;
    const auto size = [](const Expr& read) {
      return ir::Estimate(ir::Product(te::Tensor::ReadBy(read).shape()));
    };
    for (const Expr& read : reads) {
      if (rearranged_.contains(te::Tensor::ReadBy(read)) &&
          (!largest || size(read) > size(*largest)))
        largest = &read;
    }
    if (!largest) return std::nullopt;
    return last_axis_where(
        [&](const Expr& var) { return ir::Stride(largest->operands().back(), var) == 1; });
  }

  absl::flat_hash_map<te::Tensor, Stored> stored_;
  absl::flat_hash_set<te::Tensor> constants_;
  absl::flat_hash_set<te::Tensor> rearranged_;
};

class LayoutChooser {
 public:
  void Run(ir::Block& block) {
    pinned_.insert(block.results.begin(), block.results.end());
    ir::Walk(block, [&](const ir::Node& node) {
      if (!IsOwnKernel(node)) pinned_.insert(node.operands.begin(), node.operands.end());
      for (const ir::Block& inner : node.blocks)
        pinned_.insert(inner.results.begin(), inner.results.end());
    });
    Visit(block);
  }

  bool changed() const { return changed_; }

 private:
  void Visit(ir::Block& block) {
    for (ir::Node& node : block.nodes) {
      if (IsOwnKernel(node)) Arrange(node);
      if (node.op == &ir::ops::kFused) continue;
      for (ir::Block& inner : node.blocks) Visit(inner);
    }
  }

  void Arrange(ir::Node& node) {
    te::Program program = *node.attrs.Get<ir::TeProgram>("te");
    Arranger arranger;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const ir::Value* operand = node.operands[i];
      const te::Tensor original = program.inputs[i];
      if (moved_[operand])
        program.inputs[i] = te::Placeholder(original.name(), original.dtype(), operand->type.shape);
      arranger.AddInput(original, {program.inputs[i], moved_[operand]}, ir::AsConstant(operand));
    }
    const std::vector<te::Tensor> outputs = program.outputs;
    for (const te::Tensor& compute : te::Computes(outputs)) {
      const size_t index = std::ranges::find(outputs, compute) - outputs.begin();
      ir::Value* result = index < outputs.size() ? node.results[index].get() : nullptr;
      const auto& [tensor, moved] = arranger.AddCompute(compute, !pinned_.contains(result));
      changed_ |= moved.has_value();
      if (!result) continue;
      program.outputs[index] = tensor;
      result->type.shape = tensor.shape();
      moved_[result] = moved;
    }
    node.attrs["te"] = std::make_shared<const te::Program>(std::move(program));
  }

  absl::flat_hash_set<const ir::Value*> pinned_;  // Values that must stay row-major.
  absl::flat_hash_map<const ir::Value*, std::optional<int>> moved_;
  bool changed_ = false;
};

}  // namespace

absl::StatusOr<bool> ChooseLayouts(ir::Module& module) {
  LayoutChooser chooser;
  for (ir::Function& function : module.functions) chooser.Run(function.body);
  return chooser.changed();
}

}  // namespace heddle::cpu
