// Pools.

#include "plugins/onnx/ops/pooling.h"

#include "plugins/onnx/contrib_schema.h"
#include "plugins/onnx/converter.h"
#include "plugins/onnx/ops/window.h"

namespace heddle::onnx_import {
namespace {

struct Pooling {
  Ints size;
  Window window;
  // The padding that the node declares. In ceil_mode, the window's own hangs over it.
  Exprs declared_after;
};

// The padding after an axis that admits a last, partial window, unless that would start in it.
Expr CeilPadding(const Window& window, int axis, const Expr& extent) {
  const int64_t stride = window.strides[axis];
  const Expr end = extent + window.before[axis];
  const Expr last =
      Min(CeilDiv(end + window.after[axis] - window.span(axis), stride), FloorDiv(end - 1, stride));
  return ir::Simplify(Max(last * stride + window.span(axis) - end, 0));
}

absl::StatusOr<Pooling> ReadPooling(Context& c, const Term& x) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const Shape image = SpatialDims(x);
  ABSL_ASSIGN_OR_RETURN(const Ints size, ReadWindowList(c, "kernel_shape", x.rank() - 2, 1));
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(c, {size.begin(), size.end()}));
  window.PadFor(image);
  const Exprs declared_after = window.after;
  if (c.Flag("ceil_mode") && window.auto_pad == "NOTSET") {
    for (int d = 0; d < window.rank(); ++d) window.after[d] = CeilPadding(window, d, image[d]);
  }
  return Pooling{size, window, declared_after};
}

Term Pool(const Term& x, std::string combiner, const Pooling& pooling) {
  ir::Attrs attrs = pooling.window.ToAttrs();
  attrs["combiner"] = std::move(combiner);
  attrs["window"] = pooling.size;
  return Apply(ops::kPool, {x}, std::move(attrs));
}

// How many elements each window averages: those of the image, and maybe of the declared padding.
Term AverageDivisor(Context& c, Pooling pooling, const Term& x, const Term& sum) {
  Window& window = pooling.window;
  Shape counted = SpatialDims(x);
  if (c.Flag("count_include_pad")) {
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

// Where in `x`, flattened, each window first has its maximum.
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

Outputs ConvertMaxPool(Context& c) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, c.input()));
  const bool column_major = c.Flag("storage_order");
  const Term y = Pool(c.input(), "max", pooling);
  if (!y.ok() || !c.has_output(1)) return Terms{y};
  return Terms{y, MaximumPositions(c.input(), y, pooling.window, column_major)};
}

Term ConvertNhwcMaxPool(Context& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const int last = c.input().rank() - 1;
  const Term x = MoveAxis(c.input(), last, 1);
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, x));
  return MoveAxis(Pool(x, "max", pooling), 1, last);
}

// The p-norm of whatever `sum` adds up.
Term Norm(Context& c, absl::FunctionRef<Term(const Term&)> sum) {
  const double p = c.version() < 2 ? c.Float("p") : static_cast<double>(c.Int("p"));
  if (p <= 0) return Invalid("p must be positive");
  return Pow(sum(Pow(Abs(Widen(c.input())), p)), 1 / p).As(c.input().dtype());
}

Term ConvertLpPool(Context& c) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, c.input()));
  return Norm(c, [&](const Term& x) { return Pool(x, "add", pooling); });
}

Ints SpatialAxes(const Context& c) { return AxisRange(2, c.input().rank()); }

Schema NhwcMaxPoolSchema() {
  return MakeSchema({Bytes("x")}, 1, WindowAttributes({{"ceil_mode", kNo}}));
}

constexpr Converter kConverters[] = {
    {"AveragePool", [](Context& c) { return AveragePool(c, c.input()); }},
    {"GlobalAveragePool", [](Context& c) { return Mean(c.input(), SpatialAxes(c)); }},
    {"GlobalLpPool",
     [](Context& c) {
       return Norm(c, [&](const Term& x) { return Reduce(x, "add", SpatialAxes(c)); });
     }},
    {"GlobalMaxPool", [](Context& c) { return Reduce(c.input(), "max", SpatialAxes(c)); }},
    {"LpPool", ConvertLpPool},
    {"MaxPool", ConvertMaxPool},
    {"com.microsoft.NhwcMaxPool", ConvertNhwcMaxPool, NhwcMaxPoolSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

Term AveragePool(Context& c, const Term& x) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, x));
  const Term sum = Pool(Widen(x), "add", pooling);
  return (sum / AverageDivisor(c, pooling, x, sum)).As(x.dtype());
}

}  // namespace heddle::onnx_import
