#include "frontends/common/convolution.h"

#include "absl/status/status_macros.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {
namespace {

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

}  // namespace

Term Convolution(const Term& x, const Term& weights, Window window, int64_t groups) {
  window.PadFor(SpatialDims(x));
  ir::Attrs attrs = window.ToAttrs();
  attrs["groups"] = groups;
  return Apply(ops::kConv, {x, weights}, std::move(attrs));
}

Term TransposedConvolution(const Term& x, const Term& weights, const Window& window, int64_t groups,
                           const Shape& image) {
  ABSL_RETURN_IF_ERROR(x.emitter().Require(
      And(Eq(x.dim(1), weights.dim(0)), Eq(FloorMod(x.dim(1), groups), 0)),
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
  return Compute({parts}, Join(filters, image), [&](TeInputs in, te::Indices i) {
    const Covers covers = FindCovers(window, SpatialDims(x), Dims(i, 2, x.rank()));
    const Expr part = in[0](Join(Join(covers.tap, {i[0], i[1]}), covers.placement));
    return te::Sum(If(covers.exists, part, ir::Constant(x.dtype(), 0)), covers.axes);
  });
}

// Samples the image at each moved tap of each window, which leaves a matrix product.
Term DeformableConvolution(const Term& x, const Term& weights, const Window& window, int64_t groups,
                           const Term& offsets, int64_t offset_groups, const Term& mask) {
  const int rank = window.rank();
  const Expr& batch = x.dim(0);
  const Expr taps = Product(window.size);
  const Shape places = Placements(window, SpatialDims(x));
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
  return Reshape(y, Join({batch, weights.dim(0)}, places));
}

Term Fold(const Term& x, const Window& window, const Shape& image) {
  const Shape& block = window.size;
  const Shape placements = Placements(window, image);
  const Expr channels = FloorDiv(x.dim(1), Product(block));
  ABSL_RETURN_IF_ERROR(x.emitter().Require(
      And(Eq(channels * Product(block), x.dim(1)), Eq(Product(placements), x.dim(2))),
      "the input must have a row per channel and block element, and a column per block"));

  const auto element = [&](TeInputs in, te::Indices i) {
    const Covers covers = FindCovers(window, placements, Dims(i, 2, window.rank() + 2));
    const Expr value = in[0]({i[0], i[1] * Product(block) + FlattenIndex(covers.tap, block),
                              FlattenIndex(covers.placement, placements)});
    return te::Sum(If(covers.exists, value, ir::Constant(x.dtype(), 0)), covers.axes);
  };
  return Compute({x}, Join({x.dim(0), channels}, image), element);
}

}  // namespace heddle::frontend
