#include "compiler/emit/counted_loop.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Node;
using ir::Value;

// Of one iteration, or of one of its rows. These take a few microseconds, too few to share.
constexpr int64_t kMostOperations = 150'000;
constexpr size_t kMostNodes = 64;
// A run cannot be cancelled within a kernel.
constexpr int64_t kMostIterations = 100'000;

class Matcher {
 public:
  Matcher(const Node& loop, const Expr& step) : loop_(loop), body_(loop.blocks[0]) {
    result_.recurrence.step = step;
  }

  std::optional<CountedLoop> Match() && {
    if (body_.params.empty() || body_.nodes.size() > kMostNodes || !FindCount()) return {};
    std::vector<Value*> outputs;
    for (const bool stacks : {false, true}) {
      for (int i = 1; i < std::ssize(body_.params); ++i) {
        Value* initial = loop_.operands[i + 1];
        const Value* param = body_.params[i].get();
        if ((param->type != initial->type) != stacks) continue;
        if (!stacks) tensors_[param] = AddInput(initial);
        outputs.push_back(stacks ? AppendedTo(i) : body_.results[i + 1]);
        if (outputs.back() == nullptr) return {};
        result_.results.push_back(loop_.result(i));
      }
      if (!stacks) result_.recurrence.states = static_cast<int>(outputs.size());
    }
    if (outputs.empty() || !std::ranges::all_of(body_.nodes, std::bind_front(&Matcher::Add, this)))
      return {};
    te::Program& program = result_.program;
    for (Value* output : outputs) {
      const std::optional<te::Tensor> tensor = TensorOf(output);
      if (!tensor || BitWidth(tensor->dtype()) < 8) return {};
      program.outputs.push_back(*tensor);
    }
    program.outputs = te::DistinctComputes(std::move(program.outputs));
    if (!IsSmall() || !HasBoundedCount()) return {};
    return std::move(result_);
  }

 private:
  // The one element of `value`, if that follows from sizes and the counter alone.
  std::optional<Expr> SizeOf(const Value* value) {
    if (value == body_.params[0].get()) return result_.recurrence.step;
    const DType dtype = value->type.dtype;
    if (value->type.size() != 1 || (dtype != DType::kI64 && dtype != DType::kBool)) return {};
    if (const Tensor* constant = AsConstant(value)) return ir::ElementOf(*constant, 0);
    const Node* node = value->node;
    if (!node || !IsPlainKernel(*node) || node->results.size() != 1) return {};
    if (!sizes_.contains(value)) {
      std::optional<Expr> size = Evaluate(*node);
      sizes_[value] = std::move(size);
    }
    return sizes_.at(value);
  }

  std::optional<Expr> Evaluate(const Node& node) {
    const absl::StatusOr<te::Program> program = ir::Lower(node);
    if (!program.ok() || !program->requirements.empty()) return {};
    const te::Tensor flat = te::Inline(program->outputs[0]);
    const Expr element = te::ExpandRead(flat(std::vector<Expr>(flat.rank(), 0)));
    const Expr size = ir::Simplify(Rewrite(element, [&](const Expr& e) {
      if (!e.is(ExprKind::kRead)) return e;
      const auto input = std::ranges::find(program->inputs, te::Tensor::ReadBy(e));
      if (input == program->inputs.end()) return e;
      return SizeOf(node.operands[input - program->inputs.begin()]).value_or(e);
    }));
    return ir::IsSizeExpr(size) ? std::optional(size) : std::nullopt;
  }

  static bool IsPlainKernel(const Node& node) {
    return ir::IsLowerable(node) && !node.op->stateful && node.op != &ir::ops::kScatter;
  }

  // The counter goes from 0 by 1, while it is less than the count.
  bool FindCount() {
    const Expr next = ir::Simplify(result_.recurrence.step + 1);
    const std::optional<Expr> more = SizeOf(body_.results[0]);
    if (SizeOf(loop_.operands[1]) != Expr(0) || SizeOf(body_.results[1]) != next || !more ||
        !more->is(ExprKind::kLt)) {
      return false;
    }
    const Expr count = ir::Simplify(more->operand(1) - more->operand(0) + next);
    result_.recurrence.count = ir::Simplify(Max(count, 0));
    return !Contains(count, result_.recurrence.step) &&
           SizeOf(loop_.operands[0]) == ir::Simplify(Lt(0, count));
  }

  // What each iteration appends to carried value `i`, if that starts empty.
  Value* AppendedTo(int i) {
    const Node* append = DefinedBy(body_.results[i + 1], ir::ops::kAppend);
    if (!append || append->operands[0] != body_.params[i].get() ||
        loop_.operands[i + 1]->type.shape[0] != 0) {
      return nullptr;
    }
    appends_.insert(append);
    return append->operands[1];
  }

  te::Tensor AddInput(Value* value) {
    result_.operands.push_back(value);
    std::vector<te::Tensor>& inputs = result_.program.inputs;
    return inputs.emplace_back(
        te::Placeholder(absl::StrCat("x", inputs.size()), value->type.dtype, value->type.shape));
  }

  // Nothing for a stack.
  std::optional<te::Tensor> TensorOf(Value* value) {
    if (const auto known = tensors_.find(value); known != tensors_.end()) return known->second;
    if (const std::optional<Expr> size = SizeOf(value)) {
      const te::Tensor tensor =
          te::Compute("size", value->type.shape, [&](te::Indices) { return *size; });
      inlined_.allowed->insert(tensor);
      return tensors_[value] = tensor;
    }
    const auto is_value = [&](const auto& param) { return param.get() == value; };
    if (appends_.contains(value->node) || std::ranges::any_of(body_.params, is_value)) return {};
    return tensors_[value] = AddInput(value);
  }

  bool Add(const Node& node) {
    if (node.op == &ir::ops::kConstant || appends_.contains(&node)) return true;
    if (!IsPlainKernel(node) || node.results.empty()) return false;
    if (node.result()->device != loop_.result()->device) return false;
    if (SizeOf(node.result())) return true;
    const absl::StatusOr<te::Program> own = ir::Lower(node);
    if (!own.ok()) return false;
    te::TensorMap operands;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<te::Tensor> operand = TensorOf(node.operands[i]);
      if (!operand) return false;
      operands[own->inputs[i]] = *operand;
    }
    const auto inline_sizes = [&](const te::Tensor&, const te::Tensor& tensor) {
      return te::Inline(tensor, inlined_);
    };
    for (int i = 0; const te::Tensor& output : te::Rebuild(own->outputs, operands, inline_sizes))
      tensors_[node.result(i++)] = output;
    for (const auto& [condition, message] : own->requirements) {
      result_.program.requirements.push_back(
          {Or(Eq(result_.recurrence.count, 0), condition), message});
    }
    return true;
  }

  // If there is a dynamic size, it must be that of rows that have nothing to do with one another.
  bool IsSmall() {
    const std::vector<te::Tensor> computes = te::Computes(result_.program.outputs);
    Expr operations = 0;
    for (const te::Tensor& tensor : computes) operations = operations + te::Iterations(tensor);
    const std::vector<Expr> symbols = Collect(operations, ExprKind::kSymbol);
    if (!symbols.empty()) {
      result_.recurrence.rows = symbols[0];
      if (!std::ranges::all_of(computes, std::bind_front(&Matcher::KeepsRowsApart, this)))
        return false;
      operations = Substitute(operations, {{symbols[0], 1}});
    }
    return ir::Simplify(operations).AsInt().value_or(INT64_MAX) <= kMostOperations;
  }

  bool KeepsRowsApart(const te::Tensor& tensor) const {
    const Recurrence& recurrence = result_.recurrence;
    const auto is_fixed = [](const Expr& dim) { return dim.AsInt().has_value(); };
    if (std::ranges::count(tensor.shape(), recurrence.rows) != 1 ||
        std::ranges::count_if(tensor.shape(), is_fixed) != tensor.rank() - 1) {
      return false;
    }
    const std::span states(result_.program.inputs.data(), recurrence.states);
    return std::ranges::all_of(Collect(tensor.body(), ExprKind::kRead), [&](const Expr& read) {
      const te::Tensor source = te::Tensor::ReadBy(read);
      if (source.is_placeholder() && std::ranges::count(states, source) == 0) return true;
      const int dim = recurrence.RowDimOf(source);
      return dim < source.rank() &&
             read.operand(dim) == tensor.axes()[recurrence.RowDimOf(tensor)].var;
    });
  }

  bool HasBoundedCount() const {
    const Expr& count = result_.recurrence.count;
    if (const std::optional<int64_t> fixed = count.AsInt()) return *fixed <= kMostIterations;
    return std::ranges::any_of(result_.program.inputs, [&](const te::Tensor& input) {
      return std::ranges::count(input.shape(), count) > 0;
    });
  }

  const Node& loop_;
  const ir::Block& body_;
  CountedLoop result_;
  absl::flat_hash_set<const Node*> appends_;
  absl::flat_hash_map<const Value*, std::optional<Expr>> sizes_;
  absl::flat_hash_map<const Value*, te::Tensor> tensors_;
  te::InlineOptions inlined_ = {.allowed = absl::flat_hash_set<te::Tensor>()};
};

}  // namespace

std::optional<CountedLoop> AsSmallCountedLoop(const ir::Node& loop, const ir::Expr& step) {
  return Matcher(loop, step).Match();
}

}  // namespace heddle
