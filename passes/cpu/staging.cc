#include "passes/cpu/staging.h"

#include <algorithm>
#include <vector>

#include "ir/transforms/te_rewrite.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprKind;
using te::Operand;

// The new tensor, but for its channel.
struct Copy {
  std::vector<Axis> axes;
  std::vector<Expr> position;  // Where the contraction reads it.
  Expr body;
};

// The axis whose range is that of `index`, if that is linear in `axes`.
std::optional<Axis> RangeOf(const Expr& index, std::span<const Axis> axes) {
  Axis range = ir::MakeAxis("position", 1);
  range.min = index;
  for (const Axis& axis : axes) {
    const std::optional<int64_t> stride = ir::Stride(index, axis.var).value_or(axis.var).AsInt();
    if (!stride || *stride < 0) return std::nullopt;
    range.min = Substitute(range.min, {{axis.var, 0}});
    range.extent = range.extent + (axis.extent - 1) * *stride;
  }
  range.extent = ir::Simplify(Max(range.extent, 0));
  range.min = ir::Simplify(range.min);
  return ir::IsSizeExpr(range.min) ? std::optional(range) : std::nullopt;
}

absl::flat_hash_set<Expr> TestsOf(const Expr& condition, std::span<const Axis> axes) {
  const std::vector<Expr> list = Conjuncts(ir::Simplifier(axes).Simplify(condition));
  absl::flat_hash_set<Expr> tests(list.begin(), list.end());
  tests.erase(ir::Bool(true));
  return tests;
}

// A copy of the image that `read` slides over, if just the points outside that are padding.
std::optional<Copy> CopyImage(const Operand& operand, const Expr& read, std::span<const Axis> axes,
                              const Axis& channel) {
  const te::Tensor image = te::Tensor::ReadBy(read);
  Copy copy;
  std::vector<Expr> source = read.operands();
  Expr read_inside = ir::Bool(true);
  Expr copy_inside = ir::Bool(true);
  for (int dim = 0; dim < image.rank(); ++dim) {
    const Expr& index = read.operand(dim);
    if (index == channel.var) continue;
    if (const Axis* group = GroupOf(index, axes, channel)) {
      const Axis own = ir::MakeAxis("group", group->extent);
      copy.axes.push_back(own);
      copy.position.push_back(group->var);
      source[dim] = Substitute(index, {{group->var, own.var}});
      continue;
    }
    const std::optional<Axis> range = RangeOf(index, axes);
    if (!range || Contains(index, channel.var)) return std::nullopt;
    copy.axes.push_back({range->var, range->extent});
    copy.position.push_back(index - range->min);
    source[dim] = range->var + range->min;
    read_inside = And(read_inside, InRange(index, image.shape()[dim]));
    copy_inside = And(copy_inside, InRange(source[dim], image.shape()[dim]));
  }
  const Expr element = ir::Var("element", read.dtype());
  const Expr conversion = Substitute(operand.value, {{read, element}});
  if (!IsUniform(conversion, axes) || TestsOf(read_inside, axes) != TestsOf(operand.inside, axes))
    return std::nullopt;
  copy.body = If(copy_inside, Substitute(conversion, {{element, image(source)}}), operand.padding);
  return copy;
}

// A copy with an element for each point at which the operand differs.
Copy CopyPoints(const Operand& operand, std::span<const Axis> axes, const Axis& channel) {
  Copy copy = {.body = If(operand.inside, operand.value, operand.padding)};
  for (const Axis& axis : axes) {
    if (axis.var != channel.var && Contains(copy.body, axis.var))
      copy.axes.push_back({axis.var, axis.extent});
  }
  copy.position = ir::Vars(copy.axes);
  return copy;
}

}  // namespace

const Axis* GroupOf(const Expr& index, std::span<const Axis> axes, const Axis& channel) {
  const auto group = std::ranges::find_if(axes, [&](const Axis& axis) {
    return Contains(index, axis.var) &&
           ir::Simplify(index - axis.var * channel.extent) == channel.var;
  });
  return group == axes.end() ? nullptr : &*group;
}

bool IsUniform(const Expr& e, std::span<const Axis> axes) {
  return std::ranges::none_of(axes, [&](const Axis& axis) { return Contains(e, axis.var); });
}

std::optional<Expr> StageOperand(const Operand& operand, std::span<const Axis> axes,
                                 const Axis& channel, const Expr& length) {
  std::vector<Expr> reads = Collect(operand.value, ExprKind::kRead);
  std::erase_if(reads, [&](const Expr& read) { return IsUniform(read, axes); });
  std::optional<Copy> copy = CopyPoints(operand, axes, channel);
  const auto size = [](const ir::Shape& shape) { return ir::Estimate(ir::Product(shape)); };
  if (reads.size() == 1 && size(ir::Extents(copy->axes)) * ir::Estimate(channel.extent) >
                               size(te::Tensor::ReadBy(reads[0]).shape())) {
    copy = CopyImage(operand, reads[0], axes, channel);
  } else if (operand.inside != ir::Bool(true)) {
    return std::nullopt;
  }
  if (!copy) return std::nullopt;
  copy->axes.push_back({channel.var, length});
  copy->position.push_back(channel.var);
  const Expr body =
      If(Lt(channel.var, channel.extent), copy->body, ir::Constant(copy->body.dtype(), 0));
  return te::BuildTensor("staged", copy->axes, body).value()(copy->position);
}

}  // namespace heddle::cpu
