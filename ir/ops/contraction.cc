#include <array>

#include "ir/ops/broadcast.h"
#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

absl::Status CheckFactors(const te::Tensor& a, const te::Tensor& b) {
  if (a.dtype() == DType::kBool) return Invalid("the operands must be numbers, not ", TypeName(a));
  const Expr zero = Constant(a.dtype(), 0);
  if (const auto problem = CheckOperands(ExprKind::kMul, std::vector{zero, zero})) {
    return Invalid(*problem);
  }
  return CheckSameDType(a, b);
}

Expr SumOfProducts(const Expr& a, const Expr& b, std::vector<Axis> axes) {
  const DType wide = te::AccumulatorType(a.dtype());
  return te::Sum(Cast(wide, a) * Cast(wide, b), std::move(axes));
}

Tensors DefineMatmul(OpContext& context) {
  const te::Tensor& a = context.input(0);
  const te::Tensor& b = context.input(1);
  ABSL_RETURN_IF_ERROR(CheckFactors(a, b));
  if (a.rank() < 2 || b.rank() < 2) {
    return Invalid("both operands need two axes or more, but are ", TypeName(a), " and ",
                   TypeName(b));
  }
  const Expr& depth = a.shape().back();
  ABSL_RETURN_IF_ERROR(context.Require(
      Eq(depth, b.shape().end()[-2]),
      absl::StrCat("the inner dimensions differ. The left operand is ", TypeName(a), " and needs ",
                   ToString(depth), " rows on the right, but that is ", TypeName(b), ".")));
  const auto leading = [](const Shape& shape) { return Shape(shape.begin(), shape.end() - 2); };
  ABSL_ASSIGN_OR_RETURN(const Shape batch,
                        BroadcastShapes(context, leading(a.shape()), leading(b.shape())));
  Shape shape = batch;
  shape.insert(shape.end(), {a.shape().end()[-2], b.shape().back()});
  return One(CastTo(a.dtype(), te::Compute("matmul", shape, [&](te::Indices i) {
                      const auto at = [&](const te::Tensor& x, const Expr& row,
                                          const Expr& column) {
                        std::vector<Expr> indices = BroadcastIndices(leading(x.shape()), batch, i);
                        indices.insert(indices.end(), {row, column});
                        return x(indices);
                      };
                      const Axis k = MakeAxis("k", depth);
                      return SumOfProducts(at(a, i.end()[-2], k.var), at(b, k.var, i.back()), {k});
                    })));
}

// A window that slides over the spatial axes of an image.
class Window {
 public:
  static absl::StatusOr<Window> Create(OpContext& context, const Shape& extents) {
    const te::Tensor& x = context.input();
    if (x.rank() != std::ssize(extents) + 2) {
      return Invalid("a window of ", ToString(extents), " needs an image of ", extents.size() + 2,
                     " axes, not ", TypeName(x));
    }
    Window w(context, extents);
    const auto& after = context.attr<Exprs>("after");
    const std::pair<std::string_view, Exprs> lists[] = {
        {"window", extents},
        {"strides", Exprs(w.strides_.begin(), w.strides_.end())},
        {"dilations", Exprs(w.dilations_.begin(), w.dilations_.end())},
        {"before", w.before_},
        {"after", after}};
    for (const auto& [name, list] : lists) {
      ABSL_RETURN_IF_ERROR(CheckLength(name, list.size(), extents.size()));
      ABSL_RETURN_IF_ERROR(CheckOffsets(name, list));
    }
    for (size_t i = 0; i < extents.size(); ++i) {
      if (w.strides_[i] < 1 || w.dilations_[i] < 1 || CanProve(Lt(extents[i], 1))) {
        return Invalid("a window's extents, strides and dilations must be positive");
      }
      const Expr slack =
          w.before_[i] + x.shape()[i + 2] + after[i] - (extents[i] - 1) * w.dilations_[i] - 1;
      w.result_.push_back(FloorDiv(slack, w.strides_[i]) + 1);
      ABSL_RETURN_IF_ERROR(context.Require(
          Le(0, w.result_.back()), absl::StrCat("a window of ", ToString(extents),
                                                " does not fit the padded image ", TypeName(x))));
    }
    return w;
  }

  Shape ResultShape(const Expr& channels) const { return With(result_, 1, channels); }

  struct Taps {
    std::vector<Axis> axes;     // One per spatial axis of the window.
    std::vector<Expr> indices;  // The image element under a tap.
    Expr inside = Bool(true);   // Whether that is no padding.
  };
  Taps At(te::Indices output) const {
    Taps taps = {.indices = output};
    for (size_t i = 0; i < extents_.size(); ++i) {
      const Expr tap = taps.axes.emplace_back(MakeAxis("tap", extents_[i])).var;
      Expr& index = taps.indices[i + 2];
      index = index * strides_[i] + tap * dilations_[i] - before_[i];
      taps.inside = And(taps.inside, InRange(index, image_[i + 2]));
    }
    return taps;
  }

 private:
  Window(const OpContext& context, Shape extents)
      : image_(context.input().shape()),
        extents_(std::move(extents)),
        strides_(context.attr<Ints>("strides")),
        dilations_(context.attr<Ints>("dilations")),
        before_(context.attr<Exprs>("before")),
        result_(image_.begin(), image_.begin() + 2) {}

  Shape image_;
  Shape extents_;
  Ints strides_;
  Ints dilations_;
  Exprs before_;
  Shape result_;
};

Tensors DefineConv(OpContext& context) {
  const te::Tensor& x = context.input(0);
  const te::Tensor& w = context.input(1);
  const int64_t groups = context.attr<int64_t>("groups");
  ABSL_RETURN_IF_ERROR(CheckFactors(x, w));
  if (w.rank() < 2) return Invalid("the weights ", TypeName(w), " have no channel axes");
  if (groups < 1) return Invalid("the number of groups must be positive, not ", groups);
  ABSL_ASSIGN_OR_RETURN(const Window window,
                        Window::Create(context, {w.shape().begin() + 2, w.shape().end()}));
  const Expr& filters = w.shape()[0];
  const Expr& depth = w.shape()[1];
  ABSL_RETURN_IF_ERROR(context.Require(
      Eq(x.shape()[1], depth * groups),
      absl::StrCat("the weights ", TypeName(w), " in ", groups, " group(s) need an image of ",
                   ToString(depth * groups), " channels, but it is ", TypeName(x))));
  ABSL_RETURN_IF_ERROR(context.Require(
      Eq(FloorMod(filters, groups), 0),
      absl::StrCat("the weights ", TypeName(w), " do not divide into ", groups, " groups")));
  return One(CastTo(x.dtype(), te::Compute("conv", window.ResultShape(filters), [&](te::Indices i) {
                      auto [axes, pixel, inside] = window.At(i);
                      const Axis channel = MakeAxis("channel", depth);
                      axes.insert(axes.begin(), channel);
                      pixel[1] = FloorDiv(i[1], FloorDiv(filters, groups)) * depth + channel.var;
                      std::vector<Expr> weight = Vars(axes);
                      weight.insert(weight.begin(), i[1]);
                      return SumOfProducts(If(inside, x(pixel), Constant(x.dtype(), 0)), w(weight),
                                           axes);
                    })));
}

Tensors DefinePool(OpContext& context) {
  const DType dtype = context.input().dtype();
  const te::Tensor x = CastTo(te::AccumulatorType(dtype), context.input());
  const auto& extents = context.attr<Ints>("window");
  ABSL_ASSIGN_OR_RETURN(const ExprKind combiner,
                        CombinerAttr(context, std::array{ExprKind::kAdd, ExprKind::kMax}));
  ABSL_ASSIGN_OR_RETURN(const Window window,
                        Window::Create(context, {extents.begin(), extents.end()}));
  return One(
      CastTo(dtype, te::Compute("pool", window.ResultShape(x.shape()[1]), [&](te::Indices i) {
               const auto [axes, pixel, inside] = window.At(i);
               return te::Reduce(combiner, x(pixel), axes, inside);
             })));
}

std::vector<AttrDef> WindowAttrsAnd(std::vector<AttrDef> attrs) {
  attrs.insert(attrs.end(), {{"strides", AttrKind::kInts},
                             {"dilations", AttrKind::kInts},
                             {"before", AttrKind::kExprs},
                             {"after", AttrKind::kExprs}});
  return attrs;
}

}  // namespace

const OpDef kMatmul = {
    .name = "matmul",
    .description = "The matrix product over the last two axes.",
    .arity = {2},
    .fusion = FusionKind::kContraction,
    .define = DefineMatmul,
};

const OpDef kConv = {
    .name = "conv",
    .description = "Correlates an image with a bank of filters.",
    .arity = {2},
    .attrs = WindowAttrsAnd({{"groups", AttrKind::kInt}}),
    .fusion = FusionKind::kContraction,
    .define = DefineConv,
};

const OpDef kPool = {
    .name = "pool",
    .description = "The sum or maximum of each window of an image.",
    .arity = {1},
    .attrs = WindowAttrsAnd({{"combiner", AttrKind::kString}, {"window", AttrKind::kInts}}),
    .fusion = FusionKind::kReduction,
    .define = DefinePool,
};

}  // namespace heddle::ir::ops
