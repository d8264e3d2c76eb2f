#include "frontends/common/pooling.h"

#include "absl/status/status_macros.h"
#include "frontends/common/axes.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {
namespace {

// The padding after an axis that admits a last, partial window, unless that would start in it.
Expr CeilPadding(const Window& window, int axis, const Expr& extent) {
  const int64_t stride = window.strides[axis];
  const Expr end = extent + window.before[axis];
  const Expr last =
      Min(CeilDiv(end + window.after[axis] - window.span(axis), stride), FloorDiv(end - 1, stride));
  return ir::Simplify(Max(last * stride + window.span(axis) - end, 0));
}

}  // namespace

Pooling PoolingOf(const Term& x, Window window, bool rounds_up) {
  const Shape image = SpatialDims(x);
  window.PadFor(image);
  const Exprs declared_after = window.after;
  if (rounds_up && window.padding == Padding::kExplicit) {
    for (int d = 0; d < window.rank(); ++d) window.after[d] = CeilPadding(window, d, image[d]);
  }
  return {AsConstants(window.size).value(), window, declared_after};
}

Term Pool(const Term& x, std::string combiner, const Pooling& pooling) {
  ir::Attrs attrs = pooling.window.ToAttrs();
  attrs["combiner"] = std::move(combiner);
  attrs["window"] = pooling.size;
  return Apply(ops::kPool, {x}, std::move(attrs));
}

Term AverageDivisor(Pooling pooling, const Term& x, const Term& sum, bool counts_padding) {
  Window& window = pooling.window;
  Shape counted = SpatialDims(x);
  if (counts_padding) {
    for (int d = 0; d < window.rank(); ++d) {
      const Expr after = Min(window.after[d], pooling.declared_after[d]);
      counted[d] = counted[d] + window.before[d] + after;
      window.before[d] = 0;
      window.after[d] = ir::Simplify(window.after[d] - after);
    }
  }
  const Exprs zeros(window.rank(), 0);
  if (window.before == zeros && window.after == zeros) return sum.Like(Product(window.size));
  return Pool(BroadcastTo(sum.Like(1), Join({1, 1}, counted)), "add", pooling);
}

Term MeanPool(const Term& x, const Pooling& pooling, bool counts_padding) {
  const Term sum = Pool(Widen(x), "add", pooling);
  return (sum / AverageDivisor(pooling, x, sum, counts_padding)).As(x.dtype());
}

Term MaximumPositions(const Term& x, const Term& maxima, const Window& window, bool column_major) {
  const Shape image = SpatialDims(x);
  const Term first = Compute({x, maxima}, maxima.shape(), [&](TeInputs in, te::Indices i) {
    std::vector<ir::Axis> taps;
    Exprs source;
    Expr inside = ir::Bool(true);
    for (int d = 0; d < window.rank(); ++d) {
      taps.push_back(ir::MakeAxis("k", window.size[d]));
      source.push_back(i[d + 2] * window.strides[d] + taps[d].var * window.dilations[d] -
                       window.before[d]);
      inside = And(inside, InRange(source[d], image[d]));
    }
    const Expr value = in[0](Join({i[0], i[1]}, source));
    const Expr is_maximum = If(inside, Or(Eq(value, in[1](i)), Ne(value, value)), ir::Bool(false));
    const Expr position = Select(is_maximum, FlattenIndex(source, image), Product(image));
    return te::Reduce(ir::ExprKind::kMin, position, taps);
  });
  return Compute({first}, maxima.shape(), [&](TeInputs in, te::Indices i) {
    Expr position = in[0](i);
    if (column_major) {
      const Exprs at = UnflattenIndex(position, image);
      position = FlattenIndex(Exprs(at.rbegin(), at.rend()), Shape(image.rbegin(), image.rend()));
    }
    return (i[0] * x.dim(1) + i[1]) * Product(image) + position;
  });
}

}  // namespace heddle::frontend
