#include <array>

#include "ir/ops/arg_combiner.h"
#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

using Element = absl::FunctionRef<Expr(te::Indices)>;

// Reductions of a tensor of one shape over one set of axes, which stay with extent 1.
class Reducer {
 public:
  Reducer(Shape shape, Ints axes) : shape_(std::move(shape)), axes_(std::move(axes)) {}

  te::Tensor Reduce(std::string name, ExprKind combiner, Element element) const {
    return te::Compute(std::move(name), Fill(shape_, 1), [&](std::vector<Expr> i) {
      std::vector<Axis> reduced;
      for (const int64_t axis : axes_)
        i[axis] = reduced.emplace_back(MakeAxis("k", shape_[axis])).var;
      return te::Reduce(combiner, element(i), reduced);
    });
  }

  // The indices of the result that the element at `indices` is reduced into.
  std::vector<Expr> Row(te::Indices indices) const { return Fill(indices, 0); }

  // How many elements are reduced into one.
  Expr Count(DType dtype) const {
    Expr count = 1;
    for (const int64_t axis : axes_) count = count * shape_[axis];
    return Cast(dtype, count);
  }

 private:
  std::vector<Expr> Fill(std::vector<Expr> list, const Expr& value) const {
    for (const int64_t axis : axes_) list[axis] = value;
    return list;
  }

  Shape shape_;
  Ints axes_;
};

// The operand, which must be a float, in the type in which it is accumulated.
absl::StatusOr<te::Tensor> FloatOperand(const OpContext& context) {
  const te::Tensor& x = context.input();
  if (!IsFloat(x.dtype()) || IsNarrow(x.dtype())) {
    return Invalid("the operand must hold floats of 16 bits or more, but is ", TypeName(x));
  }
  return CastTo(te::AccumulatorType(x.dtype()), x);
}

Tensors DefineReduce(OpContext& context) {
  using enum ExprKind;
  const DType dtype = context.input().dtype();
  const te::Tensor x = CastTo(te::AccumulatorType(dtype), context.input());
  const auto& axes = context.attr<Ints>("axes");
  ABSL_ASSIGN_OR_RETURN(const ExprKind combiner,
                        CombinerAttr(context, std::array{kAdd, kMul, kMin, kMax}));
  ABSL_RETURN_IF_ERROR(CheckAxes(x, axes));
  return One(CastTo(dtype, Reducer(x.shape(), axes).Reduce("reduce", combiner, x)));
}

Tensors DefineArgReduce(OpContext& context) {
  const te::Tensor& x = context.input();
  ABSL_ASSIGN_OR_RETURN(const ExprKind kind,
                        CombinerAttr(context, std::array{ExprKind::kMin, ExprKind::kMax}));
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisAttr(context));
  ABSL_RETURN_IF_ERROR(context.Require(
      Lt(0, x.shape()[axis]),
      absl::StrCat("axis ", axis, " of ", TypeName(x), " is empty, so it has no extreme element")));
  return One(te::Compute("arg", With(x.shape(), axis, 1), [&](te::Indices i) {
    const Axis k = MakeAxis("k", x.shape()[axis]);
    return te::Reduction{te::ArgCombiner(kind, x.dtype(), context.attr<int64_t>("last") != 0),
                         {k},
                         {x(With(i, axis, k.var)), k.var}}
        .Component(1);
  }));
}

Tensors DefineSoftmax(OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const te::Tensor x, FloatOperand(context));
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisAttr(context));
  const bool log = context.attr<int64_t>("log") != 0;
  const Reducer rows(x.shape(), {axis});
  const te::Tensor peak = rows.Reduce("peak", ExprKind::kMax, x);
  const auto shifted = [&](te::Indices i) { return x(i) - peak(rows.Row(i)); };
  const te::Tensor exp =
      te::Compute("exp", x.shape(), [&](te::Indices i) { return Exp(shifted(i)); });
  const te::Tensor sum = rows.Reduce("sum", ExprKind::kAdd, exp);
  const te::Tensor scale = te::Compute("scale", sum.shape(), [&](te::Indices i) {
    return log ? Log(sum(i)) : Constant(x.dtype(), 1) / sum(i);
  });
  return One(CastTo(context.input().dtype(), te::Compute("softmax", x.shape(), [&](te::Indices i) {
                      return log ? shifted(i) - scale(rows.Row(i)) : exp(i) * scale(rows.Row(i));
                    })));
}

// The derived gradient would also pass through the peak, whose share is always zero.
Tensors SoftmaxGradient(const GradientContext& context) {
  const DType dtype = context.heads[0].dtype();
  const te::Tensor y = CastTo(te::AccumulatorType(dtype), context.results[0]);
  const te::Tensor head = CastTo(y.dtype(), context.heads[0]);
  const bool log = context.forward.attr<int64_t>("log") != 0;
  const Reducer rows(y.shape(), {context.forward.attr<int64_t>("axis")});
  const te::Tensor sum = rows.Reduce("sum", ExprKind::kAdd,
                                     [&](te::Indices i) { return log ? head(i) : head(i) * y(i); });
  return One(CastTo(dtype, te::Compute("softmax_grad", y.shape(), [&](te::Indices i) {
                      return log ? head(i) - Exp(y(i)) * sum(rows.Row(i))
                                 : y(i) * (head(i) - sum(rows.Row(i)));
                    })));
}

// The rows of a tensor, brought to mean 0 and variance 1.
class Normalized {
 public:
  Normalized(const te::Tensor& x, const OpContext& context)
      : x_(x), rows_(x.shape(), context.attr<Ints>("axes")) {
    mean_ = Mean("mean", [&](te::Indices i) { return Shifted(i); });
    const te::Tensor variance =
        Mean("variance", [&](te::Indices i) { return Centred(i) * Centred(i); });
    scale_ = te::Compute("scale", mean_.shape(), [&](te::Indices i) {
      const Expr epsilon = Float(x.dtype(), context.attr<double>("epsilon"));
      return Float(x.dtype(), 1) / Sqrt(variance(i) + epsilon);
    });
  }

  Expr operator()(te::Indices i) const { return Centred(i) * Scale(i); }
  Expr Scale(te::Indices i) const { return scale_(Row(i)); }
  std::vector<Expr> Row(te::Indices i) const { return rows_.Row(i); }

  te::Tensor Mean(const char* name, Element element) const {
    const te::Tensor sum = rows_.Reduce("sum", ExprKind::kAdd, element);
    return te::Compute(name, sum.shape(),
                       [&](te::Indices i) { return sum(i) / rows_.Count(x_.dtype()); });
  }

 private:
  // Measuring from a row's first element keeps the digits that a large mean would cancel.
  Expr Shifted(te::Indices i) const { return x_(i) - x_(Row(i)); }
  Expr Centred(te::Indices i) const { return Shifted(i) - mean_(Row(i)); }

  te::Tensor x_;
  Reducer rows_;
  te::Tensor mean_;
  te::Tensor scale_;
};

Tensors DefineNormalize(OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const te::Tensor x, FloatOperand(context));
  ABSL_RETURN_IF_ERROR(CheckAxes(x, context.attr<Ints>("axes")));
  return One(
      CastTo(context.input().dtype(), te::Compute("normalize", x.shape(), Normalized(x, context))));
}

// The derived gradient would take several more passes, over terms that cancel.
Tensors NormalizeGradient(const GradientContext& context) {
  ABSL_ASSIGN_OR_RETURN(const te::Tensor x, FloatOperand(context.forward));
  const te::Tensor head = CastTo(x.dtype(), context.heads[0]);
  const Normalized y(x, context.forward);
  const te::Tensor offset = y.Mean("offset", head);
  const te::Tensor slope = y.Mean("slope", [&](te::Indices i) { return head(i) * y(i); });
  return One(
      CastTo(context.heads[0].dtype(), te::Compute("normalize_grad", x.shape(), [&](te::Indices i) {
               return (head(i) - offset(y.Row(i)) - y(i) * slope(y.Row(i))) * y.Scale(i);
             })));
}

}  // namespace

const OpDef kReduce = {
    .name = "reduce",
    .description = "The sum, product, minimum or maximum over some axes.",
    .arity = {1},
    .attrs = {{"combiner", AttrKind::kString}, {"axes", AttrKind::kInts}},
    .fusion = FusionKind::kReduction,
    .define = DefineReduce,
};

const OpDef kArgReduce = {
    .name = "arg_reduce",
    .description = "The index of the first, or last, minimum or maximum along an axis.",
    .arity = {1},
    .attrs = {{"combiner", AttrKind::kString}, {"axis", AttrKind::kInt}, {"last", AttrKind::kInt}},
    .fusion = FusionKind::kReduction,
    .define = DefineArgReduce,
};

const OpDef kSoftmax = {
    .name = "softmax",
    .description = "exp(x) over its sum along an axis, or the logarithm of that.",
    .arity = {1},
    .attrs = {{"axis", AttrKind::kInt}, {"log", AttrKind::kInt}},
    .fusion = FusionKind::kReduction,
    .define = DefineSoftmax,
    .gradient = SoftmaxGradient,
};

const OpDef kNormalize = {
    .name = "normalize",
    .description = "(x - mean) / sqrt(variance + epsilon), over some axes.",
    .arity = {1},
    .attrs = {{"axes", AttrKind::kInts}, {"epsilon", AttrKind::kFloat}},
    .fusion = FusionKind::kReduction,
    .define = DefineNormalize,
    .gradient = NormalizeGradient,
};

}  // namespace heddle::ir::ops
