// Convolutions, and the ops that run them backward.

#include "plugins/onnx/contrib_schema.h"
#include "plugins/onnx/converter.h"
#include "plugins/onnx/ops/activation.h"
#include "plugins/onnx/ops/contraction.h"
#include "plugins/onnx/ops/window.h"

namespace heddle::onnx_import {
namespace {

absl::StatusOr<Window> ReadFilterWindow(Context& c, const Term& x, const Term& weights) {
  ABSL_RETURN_IF_ERROR(StatusOf({x, weights}));
  if (x.rank() < 3 || weights.rank() != x.rank()) {
    return Invalid("the image and the weights must have one rank, of 3 or more");
  }
  if (c.Has("kernel_shape")) {
    ABSL_ASSIGN_OR_RETURN(const Ints size, ReadWindowList(c, "kernel_shape", x.rank() - 2, 1));
    for (int i = 2; i < x.rank(); ++i) {
      ABSL_RETURN_IF_ERROR(c.Require(Eq(weights.dim(i), size[i - 2]),
                                     "\"kernel_shape\" disagrees with the shape of the weights"));
    }
  }
  ABSL_RETURN_IF_ERROR(c.Count("group").status());
  return ReadWindow(c, SpatialDims(weights));
}

// How often a window fits along each axis of an image.
Shape Placements(const Window& window, const Shape& image) {
  Shape placements;
  for (int d = 0; d < window.rank(); ++d) {
    const Expr slack = image[d] + window.before[d] + window.after[d] - window.span(d);
    placements.push_back(ir::Simplify(Max(FloorDiv(slack, window.strides[d]) + 1, 0)));
  }
  return placements;
}

// The placements of a window that cover one element of the image, as a reduction.
struct Covers {
  std::vector<ir::Axis> axes;
  Exprs placement;  // Which placement, per spatial axis.
  Exprs tap;        // Which of its elements.
  Expr exists = ir::Bool(true);
};

Covers FindCovers(const Window& window, const Shape& placements, const Exprs& element) {
  Covers covers;
  for (int d = 0; d < window.rank(); ++d) {
    const Expr position = element[d] + window.before[d];
    const int64_t stride = window.strides[d];
    // Without dilation, only every stride-th tap can land on the element, so visit just those.
    const bool dense = window.dilations[d] == 1;
    const ir::Axis k = ir::MakeAxis("k", dense ? CeilDiv(window.size[d], stride) : window.size[d]);
    const Expr tap = dense ? FloorMod(position, stride) + k.var * stride : k.var;
    const Expr start = position - tap * window.dilations[d];
    const Expr placement = dense ? FloorDiv(position, stride) - k.var : FloorDiv(start, stride);
    const Expr lands = dense ? Lt(tap, window.size[d]) : Eq(FloorMod(start, stride), 0);
    covers.axes.push_back(k);
    covers.placement.push_back(placement);
    covers.tap.push_back(tap);
    covers.exists = And(covers.exists, And(lands, InRange(placement, placements[d])));
  }
  return covers;
}

// Settles the padding of a transposed convolution, and returns the result's spatial dimensions.
absl::StatusOr<Shape> TransposedImageShape(Context& c, Window& window, const Shape& input) {
  const int rank = window.rank();
  ABSL_ASSIGN_OR_RETURN(const Ints extra, ReadWindowList(c, "output_padding", rank, 0));
  Ints wanted = c.Get<Ints>("output_shape");
  // Some exporters list the batch and the channels too.
  if (std::ssize(wanted) == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && std::ssize(wanted) != rank) {
    return Invalid("\"output_shape\" needs ", rank, " entries, but has ", wanted.size());
  }
  Shape shape;
  for (int d = 0; d < rank; ++d) {
    const Expr full = (input[d] - 1) * window.strides[d] + window.span(d) + extra[d];
    Expr extent = full - window.before[d] - window.after[d];
    if (!wanted.empty() || window.pads_to_same()) {
      extent = wanted.empty() ? input[d] * window.strides[d] : wanted[d];
      window.SetPadding(d, Max(full - extent, 0));
    }
    ABSL_ASSIGN_OR_RETURN(shape.emplace_back(), c.emitter().Extent(extent, "the result's size"));
  }
  return shape;
}

// ONNX Runtime's own op takes its padding as an input, ahead of the bias.
template <bool DynamicPads>
Term ConvertConvTranspose(Context& c) {
  const Term x = Widen(c.input(0));
  const Term weights = Widen(c.input(1));
  ABSL_ASSIGN_OR_RETURN(Window window, ReadFilterWindow(c, x, weights));
  if (DynamicPads && c.has_input(2)) {
    ABSL_ASSIGN_OR_RETURN(Exprs pads, c.emitter().Read(c.Shaped(2, {2 * window.rank()})));
    for (Expr& pad : pads) {
      ABSL_ASSIGN_OR_RETURN(pad, c.emitter().Extent(pad, "padding"));
    }
    window.before = Dims(pads, 0, window.rank());
    window.after = Dims(pads, window.rank(), 2 * window.rank());
  }
  ABSL_ASSIGN_OR_RETURN(const Shape image, TransposedImageShape(c, window, SpatialDims(x)));
  const int64_t groups = c.Int("group");
  ABSL_RETURN_IF_ERROR(
      c.Require(And(Eq(x.dim(1), weights.dim(0)), Eq(FloorMod(x.dim(1), groups), 0)),
                "the image must have a channel per filter, and the groups must divide them"));
  const Expr group_inputs = FloorDiv(weights.dim(0), groups);
  const Expr group_outputs = Max(weights.dim(1), 1);

  const Shape filters = {x.dim(0), weights.dim(1) * groups};
  const int rank = window.rank();

  // The sum over channels comes first, as a product of matrices: what each tap of each filter gives
  // at each placement, as [taps..., batch, filter, placements...].
  const auto contribution = [&](TeInputs in, te::Indices i) {
    const Expr& filter = i[rank + 1];
    const auto product = [&](const Expr& k) {
      const Expr channel = FloorDiv(filter, group_outputs) * group_inputs + k;
      return in[0](Join({i[rank], channel}, Dims(i, rank + 2, 2 * rank + 2))) *
             in[1](Join({channel, FloorMod(filter, group_outputs)}, Dims(i, 0, rank)));
    };
    const ir::Axis k = ir::MakeAxis("c", group_inputs);
    // What is no reduction need not be stored.
    return group_inputs == 1 ? product(0) : te::Sum(product(k.var), {k});
  };
  const Term parts =
      Compute({x, weights}, Join(Join(window.size, filters), SpatialDims(x)), contribution);
  const Term y = Compute({parts}, Join(filters, image), [&](TeInputs in, te::Indices i) {
    const Covers covers = FindCovers(window, SpatialDims(x), Dims(i, 2, x.rank()));
    const Expr part = in[0](Join(Join(covers.tap, {i[0], i[1]}), covers.placement));
    return te::Sum(If(covers.exists, part, ir::Constant(x.dtype(), 0)), covers.axes);
  });
  return AddBias(c, y.As(c.input().dtype()), DynamicPads ? 3 : 2);
}

Term ConvertCol2Im(Context& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 3));
  const Term x = Widen(c.input());
  if (!IsFloat(x.dtype()) && !IsInteger(x.dtype())) {
    return Unsupported(c.Describe(0), ", but only numbers can be summed");
  }
  ABSL_ASSIGN_OR_RETURN(Shape image, c.Sizes(1));
  ABSL_ASSIGN_OR_RETURN(Shape block, c.Sizes(2));
  if (image.empty() || image.size() != block.size()) {
    return Invalid("the image and the block must have one rank, of 1 or more");
  }
  for (size_t d = 0; d < block.size(); ++d) {
    ABSL_ASSIGN_OR_RETURN(image[d], c.emitter().Extent(image[d], "the image's size"));
    ABSL_RETURN_IF_ERROR(c.Require(Lt(0, block[d]), "the block must not be empty"));
    block[d] = Max(block[d], 1);
  }
  ABSL_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, block));
  const Shape placements = Placements(window, image);
  const Expr channels = FloorDiv(x.dim(1), Product(block));
  ABSL_RETURN_IF_ERROR(
      c.Require(And(Eq(channels * Product(block), x.dim(1)), Eq(Product(placements), x.dim(2))),
                "the input must have a row per channel and block element, and a column per block"));

  const auto element = [&](TeInputs in, te::Indices i) {
    const Covers covers = FindCovers(window, placements, Dims(i, 2, window.rank() + 2));
    const Expr value = in[0]({i[0], i[1] * Product(block) + FlattenIndex(covers.tap, block),
                              FlattenIndex(covers.placement, placements)});
    return te::Sum(If(covers.exists, value, ir::Constant(x.dtype(), 0)), covers.axes);
  };
  return Compute({x}, Join({x.dim(0), channels}, image), element).As(c.input().dtype());
}

Term ConvertConv(Context& c) { return AddBias(c, Convolve(c, c.input(0), c.input(1)), 2); }

Term ConvertFusedConv(Context& c) {
  const Term y = c.has_input(3) ? ConvertConv(c) + c.input(3) : ConvertConv(c);
  const auto function = c.Get<std::string>("activation");
  const auto parameters = c.Get<Floats>("activation_params");
  if (function.empty()) return y;
  bool missing = false;
  const Term activated = Activate(function, y, [&](std::string_view name) {
    const size_t index = name == "alpha" || name == "min" ? 0 : 1;
    missing |= index >= parameters.size();
    return missing ? 0 : parameters[index];
  });
  if (missing) return Invalid("\"activation_params\" is too short for ", function);
  return activated;
}

// Interpolates `image` linearly at a point of one of its channels. All around it are zeros.
Expr Sample(const te::Tensor& image, const Exprs& channel, const Exprs& point) {
  const Expr zero = ir::Constant(image.dtype(), 0);
  Expr sum = zero;
  for (int corner = 0; corner < 1 << point.size(); ++corner) {
    Exprs source = channel;
    Expr weight = ir::Constant(image.dtype(), 1);
    Expr inside = ir::Bool(true);
    for (size_t d = 0; d < point.size(); ++d) {
      const int upper = corner >> d & 1;
      const Expr floor = Make(ir::ExprKind::kFloor, {point[d]});
      // Going through i32 keeps the index arithmetic from overflowing.
      source.push_back(ir::Cast(DType::kI64, ir::Cast(DType::kI32, floor)) + upper);
      inside = And(inside, InRange(source.back(), image.shape()[d + 2]));
      weight = weight * Abs(point[d] - floor - ir::Constant(image.dtype(), 1 - upper));
    }
    sum = sum + If(inside, image(source) * weight, zero);
  }
  return sum;
}

// Samples the image at each moved tap of each window, which leaves a matrix product.
Term ConvertDeformConv(Context& c) {
  const Term x = Widen(c.input(0));
  const Term weights = Widen(c.input(1));
  ABSL_ASSIGN_OR_RETURN(const Window window, ReadFilterWindow(c, x, weights));
  const int rank = window.rank();
  constexpr int kMostAxes = 6;  // Each doubles the corners around a point.
  if (rank > kMostAxes) return Unsupported("it may have at most ", kMostAxes, " spatial axes");
  const int64_t groups = c.Int("group");
  ABSL_ASSIGN_OR_RETURN(const int64_t offset_groups, c.Count("offset_group"));
  ABSL_RETURN_IF_ERROR(c.Require(
      And(Eq(x.dim(1), weights.dim(1) * groups),
          Eq(FloorMod(weights.dim(0), groups) + FloorMod(x.dim(1), offset_groups), 0)),
      "the filters must have the channels of a group, and the groups must divide the channels"));
  const Shape places = Placements(window, SpatialDims(x));
  const Expr& batch = x.dim(0);
  const Expr taps = Product(window.size);
  const Shape per_tap = Join({batch, taps * offset_groups}, places);
  const Term offsets = Widen(c.Shaped(2, Join({batch, per_tap[1] * rank}, places)));
  const Term mask = c.has_input(4) ? Widen(c.Shaped(4, per_tap)) : BroadcastTo(x.Like(1), per_tap);

  const auto element = [&](TeInputs in, te::Indices i) {
    const Exprs place = Dims(i, 3, rank + 3);
    const Exprs tap = UnflattenIndex(i[2], window.size);
    const Expr row = FloorDiv(i[1], Max(FloorDiv(x.dim(1), offset_groups), 1)) * taps + i[2];
    Exprs point;
    for (int d = 0; d < rank; ++d) {
      const Expr pixel =
          place[d] * window.strides[d] + tap[d] * window.dilations[d] - window.before[d];
      point.push_back(ir::Cast(x.dtype(), pixel) + in[1](Join({i[0], row * rank + d}, place)));
    }
    return Sample(in[0], {i[0], i[1]}, point) * in[2](Join({i[0], row}, place));
  };
  const Term samples = Compute({x, offsets, mask}, Join({batch, x.dim(1), taps}, places), element);
  const Expr depth = weights.dim(1) * taps;
  const Term y = Matmul(Reshape(weights, {groups, FloorDiv(weights.dim(0), groups), depth}),
                        Reshape(samples, {batch, groups, depth, Product(places)}));
  return AddBias(c, Reshape(y, Join({batch, weights.dim(0)}, places)).As(c.input().dtype()), 3);
}

Schema FusedConvSchema() {
  return MakeSchema(
      {Reals("X"), Reals("W"), Reals("B?"), Reals("Z?")}, 1,
      WindowAttributes(
          {{"activation", std::string()}, {"activation_params", Floats()}, {"group", int64_t{1}}}));
}

Schema ConvTransposeWithDynamicPadsSchema() {
  return MakeSchema({Reals("X"), Reals("W"), Integers("Pads?"), Reals("B?")}, 1,
                    WindowAttributes({{"group", int64_t{1}}, {"output_padding", Ints()}}));
}

constexpr Converter kConverters[] = {
    {"Col2Im", ConvertCol2Im},
    {"Conv", ConvertConv},
    {"ConvTranspose", ConvertConvTranspose<false>},
    {"DeformConv", ConvertDeformConv},
    {"com.microsoft.ConvTransposeWithDynamicPads", ConvertConvTranspose<true>,
     ConvTransposeWithDynamicPadsSchema},
    {"com.microsoft.FusedConv", ConvertFusedConv, FusedConvSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

Term Convolve(Context& c, const Term& x, const Term& weights) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadFilterWindow(c, x, weights));
  window.PadFor(SpatialDims(x));
  ir::Attrs attrs = window.ToAttrs();
  attrs["groups"] = c.Int("group");
  return Apply(ops::kConv, {x, weights}, std::move(attrs));
}

Term AddBias(Context& c, const Term& image, int bias) {
  if (!image.ok() || !c.has_input(bias)) return image;
  return image + AppendAxes(c.Shaped(bias, {image.dim(1)}), image.rank() - 2);
}

}  // namespace heddle::onnx_import
