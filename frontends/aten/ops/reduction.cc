// Reductions, running sums, softmax and normalisations.

#include <algorithm>

#include "frontends/aten/converter.h"
#include "frontends/common/formulas.h"
#include "frontends/common/host_call.h"

namespace heddle::frontend::aten {
namespace {

using ir::ExprKind;

// No axes stand for all of them.
Ints ReducedAxes(const NodeContext& c) {
  const int rank = c.input().rank();
  Ints axes = c.Has("dim") ? c.Axes("dim", rank) : Ints();
  std::ranges::sort(axes);
  return axes.empty() ? AxisRange(0, rank) : axes;
}

Term AsNumbers(const Term& x) { return x.dtype() == DType::kBool ? x.As(DType::kI64) : x; }

template <ExprKind Combiner>
Term Plain(const NodeContext& c) {
  return Reduce(AsNumbers(c.Operand("self", c.dtype())), std::string(Name(Combiner)),
                ReducedAxes(c));
}

Term Any(const NodeContext& c) {
  const Term flags = c.Operand("self", DType::kBool).As(DType::kU8);
  return c.Has("dim") && c.Sizes("dim").empty() ? flags : Reduce(flags, "max", ReducedAxes(c));
}

template <ExprKind Combiner>
Term Position(const NodeContext& c) {
  const Term x = AsNumbers(c.input());
  if (c.Has("dim") && x.rank() > 0) return ArgReduce(x, Combiner, c.Axis("dim", x.rank()), false);
  return ArgReduce(Reshape(x, {x.type().size()}), Combiner, 0, false);
}

template <ExprKind Combiner>
Outputs Extreme(const NodeContext& c) {
  return Terms{Reduce(AsNumbers(c.input()), std::string(Name(Combiner)), ReducedAxes(c)),
               Position<Combiner>(c)};
}

Outputs VarianceAndMean(const NodeContext& c) {
  const Term x = Widen(c.input());
  const Ints axes = ReducedAxes(c);
  Expr count = 1;
  for (const int64_t axis : axes) count = count * x.dim(axis);
  const Term mean = Mean(x, axes);
  const Term centered = x - mean;
  const Term freedom = Max(x.Like(count) - (c.Has("correction") ? c.Float("correction") : 1), 0);
  return Terms{Reduce(centered * centered, "add", axes) / freedom, mean};
}

Term Accumulate(const NodeContext& c, std::string function) {
  const Term x = c.Operand("self", c.dtype());
  if (x.rank() == 0) return x;
  const DType wide = IsFloat(x.dtype()) ? DType::kF64 : DType::kI64;
  Emitter& emitter = c.emitter();
  const Terms operands = {x.As(wide), emitter.Size(c.Axis("dim", x.rank())),
                          /*backward=*/emitter.Scalar(DType::kBool, 0)};
  return MapOnHost(std::move(function), operands, wide);
}

template <bool Logarithm>
Term Softmax(const NodeContext& c) {
  const Term x = c.input().rank() == 0 ? InsertAxis(c.Promoted(), 0) : c.Promoted();
  return Apply(ops::kSoftmax, {x},
               {{"axis", int64_t{c.Axis("dim", x.rank())}}, {"log", int64_t{Logarithm}}});
}

// Applies the weight and the bias, which have `trailing` axes of `x` after theirs.
Term Affine(const NodeContext& c, Term x, int trailing) {
  if (c.Has("weight")) x = x * AppendAxes(c.Operand("weight", x.dtype()), trailing);
  if (c.Has("bias")) x = x + AppendAxes(c.Operand("bias", x.dtype()), trailing);
  return x;
}

// `y`, and then what a backward graph wants of `x`: its mean, and the reciprocal of its deviation.
Outputs WithStatistics(const NodeContext& c, const Term& y, const Term& x, const Ints& axes) {
  if (!c.wants(1) && !c.wants(2)) return Terms{y};
  const Term mean = Mean(x, axes);
  return Terms{y, mean, 1 / Sqrt(Variance(x, mean, axes) + c.Float("eps"))};
}

Outputs LayerNorm(const NodeContext& c) {
  const int count = static_cast<int>(c.Sizes("normalized_shape").size());
  const Term x = Widen(c.input("input", count));
  const Ints axes = AxisRange(x.rank() - count, x.rank());
  return WithStatistics(c, Affine(c, Normalize(x, axes, c.Float("eps")), 0), x, axes);
}

Outputs GroupNorm(const NodeContext& c) {
  const Term x = Widen(c.input("input", 2));
  const int64_t groups = std::max<int64_t>(c.Int("group"), 1);
  const Term rows = Reshape(x, {x.dim(0), groups, FloorDiv(x.dim(1), groups) * c.Size("HxW")});
  const Term y = Reshape(Normalize(rows, {2}, c.Float("eps")), x.shape());
  return WithStatistics(c, Affine(c, y, x.rank() - 2), rows, {2});
}

// In this form, constant parameters fold into a convolution that comes before.
Term BatchNorm(const NodeContext& c) {
  const Term x = Widen(c.input("input", 2));
  const auto parameter = [&](std::string_view name, double absent) {
    return c.Has(name) ? AppendAxes(c.Operand(name, x.dtype()), x.rank() - 2)
                       : c.emitter().Scalar(x.dtype(), absent);
  };
  const Term factor = parameter("weight", 1) / Sqrt(parameter("running_var", 1) + c.Float("eps"));
  return x * factor + (parameter("bias", 0) - parameter("running_mean", 0) * factor);
}

using C = const NodeContext&;

constexpr Converter kConverters[] = {
    {"_log_softmax", Softmax<true>},
    {"_native_batch_norm_legit_no_training", BatchNorm},
    {"_softmax", Softmax<false>},
    {"amax max", Plain<ExprKind::kMax>},
    {"amin min", Plain<ExprKind::kMin>},
    {"any any.dim any.dims", Any},
    {"argmax", Position<ExprKind::kMax>},
    {"argmin", Position<ExprKind::kMin>},
    {"cumprod", [](C c) { return Accumulate(c, "running_product"); }},
    {"cumsum", [](C c) { return Accumulate(c, "running_sum"); }},
    {"max.dim", Extreme<ExprKind::kMax>},
    {"mean mean.dim", [](C c) { return Mean(c.Promoted(), ReducedAxes(c)); }},
    {"min.dim", Extreme<ExprKind::kMin>},
    {"native_group_norm", GroupNorm},
    {"native_layer_norm", LayerNorm},
    {"prod prod.dim_int", Plain<ExprKind::kMul>},
    {"sum sum.dim_IntList", Plain<ExprKind::kAdd>},
    {"var.correction var_mean.correction", VarianceAndMean},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
