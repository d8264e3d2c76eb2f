// Convolutions, and the ops that run them backward.

#include "frontends/common/convolution.h"

#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/activation.h"
#include "frontends/onnx/ops/contraction.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

absl::StatusOr<Window> ReadFilterWindow(NodeContext& c, const Term& x, const Term& weights) {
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

// Settles the padding of a transposed convolution, and returns the result's spatial dimensions.
absl::StatusOr<Shape> TransposedImageShape(NodeContext& c, Window& window, const Shape& input) {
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
Term ConvertConvTranspose(NodeContext& c) {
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
  const Term y = TransposedConvolution(x, weights, window, c.Int("group"), image);
  return AddBias(c, y.As(c.input().dtype()), DynamicPads ? 3 : 2);
}

Term ConvertCol2Im(NodeContext& c) {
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
  return Fold(x, window, image).As(c.input().dtype());
}

Term ConvertConv(NodeContext& c) { return AddBias(c, Convolve(c, c.input(0), c.input(1)), 2); }

Term ConvertFusedConv(NodeContext& c) {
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

Term ConvertDeformConv(NodeContext& c) {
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

  const Term y = DeformableConvolution(x, weights, window, groups, offsets, offset_groups, mask);
  return AddBias(c, y.As(c.input().dtype()), 3);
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

Term Convolve(NodeContext& c, const Term& x, const Term& weights) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadFilterWindow(c, x, weights));
  return Convolution(x, weights, std::move(window), c.Int("group"));
}

Term AddBias(NodeContext& c, const Term& image, int bias) {
  if (!image.ok() || !c.has_input(bias)) return image;
  return image + AppendAxes(c.Shaped(bias, {image.dim(1)}), image.rank() - 2);
}

}  // namespace heddle::frontend::onnx_import
