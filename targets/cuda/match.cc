#include "targets/cuda/match.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/analysis/contraction.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "runtime/drivers/cuda/library_calls.h"

namespace heddle::cuda {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprKind;

bool Equal(const Expr& a, const Expr& b) { return ir::Simplify(a - b) == Expr(0); }

// A contraction into f32 as a library sees it, with its operands as they are stored. Axes of extent
// 1 are left out, as no index mentions them.
struct Contraction {
  std::array<Expr, 2> operands;
  std::vector<Axis> outer;
  std::vector<Axis> inner;
  ir::Simplifier simplifier;
};

std::optional<Contraction> AsContraction(const te::Tensor& tensor) {
  const std::optional<te::Contraction> sum = te::Contraction::Of(tensor);
  if (!sum || !sum->IsDense() || sum->initial || tensor.dtype() != DType::kF32) return std::nullopt;
  Contraction c = {.operands = {sum->a, sum->b}};
  for (const DType half : {DType::kF16, DType::kBF16}) {
    const Expr a = te::Operand::Of(sum->a).Narrowed(half);
    const Expr b = te::Operand::Of(sum->b).Narrowed(half);
    if (a && b) c.operands = {a, b};
  }
  for (const auto& [all, kept] : {std::pair{&tensor.axes(), &c.outer}, {&sum->summed, &c.inner}}) {
    for (const Axis& axis : *all) {
      c.simplifier.Bind(axis);
      if (axis.extent != Expr(1)) kept->push_back(axis);
    }
  }
  return c;
}

// A call on 16-bit operands says so in its name. It rounds its result if all would anyway.
gpu::LibraryCall Typed(gpu::LibraryCall call, std::optional<DType> rounded) {
  const DType dtype = call.operands[0].dtype();
  if (dtype == DType::kF32) return call;
  call.name += dtype == DType::kF16 ? kF16Suffix : kBf16Suffix;
  if (rounded != dtype) return call;
  call.name += kRoundedSuffix;
  call.rounds_to = dtype;
  return call;
}

// Returns a stride per axis, outer ones first, if the read's position is just their weighted sum.
std::optional<std::vector<Expr>> Strides(Contraction& c, const Expr& read) {
  if (!read.is(ExprKind::kRead)) return std::nullopt;
  const Expr position =
      c.simplifier.Simplify(ir::FlattenIndex(read.operands(), te::Tensor::ReadBy(read).shape()));
  std::vector<Expr> strides;
  Expr rebuilt = 0;
  for (const std::vector<Axis>* axes : {&c.outer, &c.inner}) {
    for (const Axis& axis : *axes) {
      const std::optional<Expr> stride = ir::Stride(position, axis.var);
      if (!stride || !ir::IsSizeExpr(*stride)) return std::nullopt;
      strides.push_back(ir::Simplify(*stride));
      rebuilt = rebuilt + *stride * axis.var;
    }
  }
  if (!Equal(position, rebuilt)) return std::nullopt;
  return strides;
}

// One or more adjacent axes that both operands step through as if they were one.
struct Run {
  Expr extent = 1;
  std::array<Expr, 2> strides = {0, 0};
};

std::vector<Run> MergeAxes(std::span<const Axis> axes, std::span<const Expr> first,
                           std::span<const Expr> second) {
  std::vector<Run> runs;
  for (size_t i = 0; i < axes.size(); ++i) {
    Run run = {axes[i].extent, {first[i], second[i]}};
    if (!runs.empty() && Equal(runs.back().strides[0], first[i] * run.extent) &&
        Equal(runs.back().strides[1], second[i] * run.extent)) {
      run.extent = ir::Simplify(run.extent * runs.back().extent);
      runs.pop_back();
    }
    runs.push_back(run);
  }
  return runs;
}

// A library takes a matrix whose rows or columns are contiguous and do not overlap.
std::optional<Matmul<Expr>::Operand> AsMatrix(const Run& batch, const Run& rows, const Run& columns,
                                              int operand) {
  for (const int transposed : {0, 1}) {
    const Run& minor = transposed ? rows : columns;
    const Run& major = transposed ? columns : rows;
    const Expr leading = major.extent == Expr(1) ? minor.extent : major.strides[operand];
    if ((minor.extent == Expr(1) || minor.strides[operand] == Expr(1)) &&
        ir::CanProve(ir::Le(minor.extent, leading))) {
      return Matmul<Expr>::Operand{transposed, leading, batch.strides[operand]};
    }
  }
  return std::nullopt;
}

// Reads the parameters of one spatial axis off the image's index. The caller confirms them.
std::optional<Convolution<Expr>::Axis> GuessAxis(const Expr& index, const Axis& output,
                                                 const Expr& tap, const Expr& input,
                                                 const Expr& window) {
  const bool one_tap = !tap.is(ExprKind::kVar);
  ir::ExprMap origin = {{output.var, 0}};
  if (!one_tap) origin[tap] = 0;
  const Expr padding = ir::Simplify(-ir::Substitute(index, origin));
  const std::optional<Expr> dilation = one_tap ? Expr(1) : ir::Stride(index, tap);
  // With one output, any stride that leaves no room for a second will do.
  const std::optional<Expr> stride =
      output.extent == Expr(1) ? input + padding * 2 : ir::Stride(index, output.var);
  const auto at_least = [](const std::optional<Expr>& e, int64_t least) {
    return e && e->AsInt() >= least;
  };
  if (!at_least(padding, 0) || !at_least(stride, 1) || !at_least(dilation, 1) ||
      !at_least(window, 1)) {
    return std::nullopt;
  }
  const Expr slack = input + padding * 2 - (window - 1) * *dilation - 1;
  if (!Equal(output.extent, ir::FloorDiv(slack, *stride) + 1)) return std::nullopt;
  return Convolution<Expr>::Axis{input, window, output.extent, padding, *stride, *dilation};
}

absl::flat_hash_set<Expr> Conditions(Contraction& c, const Expr& condition) {
  absl::flat_hash_set<Expr> parts;
  for (const Expr& part : ir::Conjuncts(c.simplifier.Simplify(condition))) parts.insert(part);
  parts.erase(ir::Bool(true));
  return parts;
}

std::optional<gpu::LibraryCall> MatchConvolution(const te::Tensor& y, Contraction& c,
                                                 const Expr& image, const Expr& weight) {
  const auto [guard, pixel, padding] = te::Operand::Of(image);
  if (!pixel.is(ExprKind::kRead) || !weight.is(ExprKind::kRead)) return std::nullopt;
  const te::Tensor x = te::Tensor::ReadBy(pixel);
  const te::Tensor w = te::Tensor::ReadBy(weight);
  if (x.rank() != 4 || w.rank() != 4 || y.rank() != 4) return std::nullopt;

  const int64_t channels = x.shape()[1].AsInt().value_or(0);
  const int64_t filters = y.shape()[1].AsInt().value_or(0);
  const int64_t depth = w.shape()[1].AsInt().value_or(0);
  if (channels < 1 || filters < 1 || depth < 1 || channels % depth != 0) return std::nullopt;
  const int64_t groups = channels / depth;
  if (filters % groups != 0 || (depth == 1 && groups > 1) || w.shape()[0] != y.shape()[1] ||
      x.shape()[0] != y.shape()[0]) {
    return std::nullopt;
  }

  // The sum must run over exactly the last three axes of the weights.
  const std::vector<Expr> out = ir::Vars(y.axes());
  std::vector<Expr> taps = {out[1]};
  auto inner = c.inner.begin();
  for (const Expr& extent : std::span(w.shape()).subspan(1)) {
    if (extent != Expr(1) && (inner == c.inner.end() || inner->extent != extent)) {
      return std::nullopt;
    }
    taps.push_back(extent == Expr(1) ? Expr(0) : inner++->var);
  }
  if (inner != c.inner.end()) return std::nullopt;

  gpu::LibraryCall call = {.name = std::string(kConvolutionCall),
                           .operands = {x, w},
                           .sizes = {x.shape()[0], channels, filters, groups}};
  std::vector<Expr> indices = {out[0], ir::FloorDiv(out[1], filters / groups) * depth + taps[1]};
  Expr inside = ir::Bool(true);
  for (const int i : {2, 3}) {
    const auto a = GuessAxis(pixel.operand(i), y.axes()[i], taps[i], x.shape()[i], w.shape()[i]);
    if (!a) return std::nullopt;
    indices.push_back(out[i] * a->stride + taps[i] * a->dilation - a->padding);
    inside = ir::And(inside, ir::InRange(indices.back(), a->input));
    call.sizes.insert(call.sizes.end(),
                      {a->input, a->window, a->output, a->padding, a->stride, a->dilation});
  }
  const auto same = [&](const Expr& a, const Expr& b) {
    return Equal(c.simplifier.Simplify(a), c.simplifier.Simplify(b));
  };
  if (!std::ranges::equal(pixel.operands(), indices, same) ||
      !std::ranges::equal(weight.operands(), taps, same) ||
      Conditions(c, guard) != Conditions(c, inside)) {
    return std::nullopt;
  }
  return call;
}

}  // namespace

std::optional<gpu::LibraryCall> MatchMatmul(const te::Tensor& reduction,
                                            std::optional<DType> rounded) {
  std::optional<Contraction> c = AsContraction(reduction);
  if (!c) return std::nullopt;
  const auto first = Strides(*c, c->operands[0]);
  const auto second = Strides(*c, c->operands[1]);
  if (!first || !second) return std::nullopt;
  std::vector<Run> outer = MergeAxes(c->outer, *first, *second);
  const std::vector<Run> inner = MergeAxes(c->inner, std::span(*first).last(c->inner.size()),
                                           std::span(*second).last(c->inner.size()));
  if (outer.empty() || inner.size() != 1) return std::nullopt;

  // The result's last axis is n, and the operand that does not depend on it is the left one.
  const int a = outer.back().strides[0] == Expr(0) ? 0 : 1;
  const int b = 1 - a;
  if (outer.back().strides[a] != Expr(0)) return std::nullopt;
  const auto take_if = [&](bool wanted) {
    if (!wanted) return Run();
    Run run = outer.back();
    outer.pop_back();
    return run;
  };
  const Run n = take_if(true);
  const Run m = take_if(!outer.empty() && outer.back().strides[b] == Expr(0));
  const Run batch = take_if(!outer.empty());
  const Run& k = inner[0];
  const auto left = AsMatrix(batch, m, k, a);
  const auto right = AsMatrix(batch, k, n, b);
  if (!outer.empty() || !left || !right) return std::nullopt;
  return Typed(
      {.name = std::string(kMatmulCall),
       .operands = {te::Tensor::ReadBy(c->operands[a]), te::Tensor::ReadBy(c->operands[b])},
       .sizes = {batch.extent, m.extent, n.extent, k.extent, left->transposed, left->leading,
                 left->batch_stride, right->transposed, right->leading, right->batch_stride}},
      rounded);
}

std::optional<gpu::LibraryCall> MatchConvolution(const te::Tensor& reduction,
                                                 std::optional<DType> rounded) {
  std::optional<Contraction> c = AsContraction(reduction);
  // cuDNN's result has the type of its operands.
  if (!c || (IsHalf(c->operands[0].dtype()) && rounded != c->operands[0].dtype()))
    return std::nullopt;
  for (const int image : {0, 1}) {
    if (auto call = MatchConvolution(reduction, *c, c->operands[image], c->operands[1 - image]))
      return Typed(*call, rounded);
  }
  return std::nullopt;
}

}  // namespace heddle::cuda
