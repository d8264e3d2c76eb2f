// Reductions, and the softmax family.

#include <algorithm>
#include <limits>

#include "frontends/common/axes.h"
#include "frontends/common/formulas.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

using ir::ExprKind;

// Reduces over `axes`, which stay with extent 1.
Term ReduceOver(const Term& x, ExprKind combiner, const Exprs& axes) {
  if (!x.ok()) return x;
  if (std::optional<Ints> constants = AsConstants(axes)) {
    std::ranges::sort(*constants);
    return Reduce(x, std::string(Name(combiner)), *constants);
  }
  // With axes that are known only at run time, every dimension gets a place both in the result
  // and in the reduction, and one of the two has extent 1.
  const Shape shape = Replace(x.shape(), axes, Exprs(axes.size(), 1));
  const auto element = [&](TeInputs in, te::Indices i) {
    std::vector<ir::Axis> reduced;
    Exprs source;
    for (int d = 0; d < x.rank(); ++d) {
      reduced.push_back(ir::MakeAxis("r", Select(IsAmong(d, axes), x.dim(d), 1)));
      source.push_back(i[d] + reduced.back().var);
    }
    return te::Reduce(combiner, in[0](source), reduced);
  };
  return Compute({Widen(x)}, shape, element).As(x.dtype());
}

template <ExprKind Combiner>
Term Plain(const Term& x, const Exprs& axes) {
  return ReduceOver(x.dtype() == DType::kBool ? x.As(DType::kU8) : x, Combiner, axes);
}

Term Sum(const Term& x, const Exprs& axes) { return ReduceOver(x, ExprKind::kAdd, axes); }

Term AsReal(const Term& x) { return IsFloat(x.dtype()) ? Widen(x) : x.As(DType::kF64); }

Term Average(const Term& x, const Exprs& axes) {
  Expr count = 1;
  for (const Expr& axis : axes) count = count * Pick(x.shape(), axis);
  const Term sum = Sum(Widen(x), axes);
  return sum / sum.Like(count);
}

Term SumSquare(const Term& x, const Exprs& axes) {
  const Term wide = Widen(x);
  return Sum(wide * wide, axes);
}

Term L1(const Term& x, const Exprs& axes) { return Sum(Abs(x), axes); }
Term L2(const Term& x, const Exprs& axes) { return Sqrt(SumSquare(AsReal(x), axes)); }
Term LogSum(const Term& x, const Exprs& axes) { return Log(Sum(AsReal(x), axes)); }

Term LogSumExp(const Term& x, const Exprs& axes) {
  const Term real = AsReal(x);
  const Term peak = ReduceOver(real, ExprKind::kMax, axes);
  // Shifting by the peak avoids overflow, but an infinite peak would give NaN.
  const Term shift = Select(Lt(Abs(peak), std::numeric_limits<double>::infinity()), peak, 0);
  return Log(Sum(Exp(real - shift), axes)) + shift;
}

template <Term (*Formula)(const Term&, const Exprs&)>
Term ConvertReduce(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(Exprs axes, c.Sizes(1, "axes"));
  if (!c.Flag("noop_with_empty_axes") && axes.empty()) axes = AllAxes(x.rank());
  ABSL_ASSIGN_OR_RETURN(axes, NormalizeAxes(c.emitter(), axes, x.rank()));
  const Term y = Formula(x, axes).As(x.dtype());
  return c.Flag("keepdims") ? y : Reshape(y, RemoveDims(x.shape(), axes));
}

template <ExprKind Combiner>
Term ConvertArgReduce(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input().rank()));
  const Term y = ArgReduce(c.input(), Combiner, axis, c.Flag("select_last_index"));
  return c.Flag("keepdims") ? y : RemoveAxis(y, axis);
}

template <bool Logarithm>
Term Softmax(const Term& x, int axis) {
  return Apply(ops::kSoftmax, {x}, {{"axis", int64_t{axis}}, {"log", int64_t{Logarithm}}});
}

Term Hardmax(const Term& x, int axis) {
  const Term positions = AppendAxes(x.emitter().Iota(x.dim(axis)), x.rank() - axis - 1);
  return Eq(ArgReduce(x, ExprKind::kMax, axis, false), positions).As(x.dtype());
}

template <Term (*Formula)(const Term&, int)>
Term ConvertSoftmaxLike(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  if (c.version() >= 13) return Formula(x, axis);
  // Earlier versions treat all the dimensions from the axis on as one.
  const Term merged =
      Reshape(x, Join(Dims(x.shape(), 0, axis), {Product(Dims(x.shape(), axis, x.rank()))}));
  ABSL_RETURN_IF_ERROR(merged.status());
  return Reshape(Formula(merged, axis), x.shape());
}

constexpr Converter kConverters[] = {
    {"ArgMax", ConvertArgReduce<ExprKind::kMax>},
    {"ArgMin", ConvertArgReduce<ExprKind::kMin>},
    {"Hardmax", ConvertSoftmaxLike<Hardmax>},
    {"LogSoftmax", ConvertSoftmaxLike<Softmax<true>>},
    {"ReduceL1", ConvertReduce<L1>},
    {"ReduceL2", ConvertReduce<L2>},
    {"ReduceLogSum", ConvertReduce<LogSum>},
    {"ReduceLogSumExp", ConvertReduce<LogSumExp>},
    {"ReduceMax", ConvertReduce<Plain<ExprKind::kMax>>},
    {"ReduceMean", ConvertReduce<Average>},
    {"ReduceMin", ConvertReduce<Plain<ExprKind::kMin>>},
    {"ReduceProd", ConvertReduce<Plain<ExprKind::kMul>>},
    {"ReduceSum", ConvertReduce<Sum>},
    {"ReduceSumSquare", ConvertReduce<SumSquare>},
    {"Softmax", ConvertSoftmaxLike<Softmax<false>>},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
