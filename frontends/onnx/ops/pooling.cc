// Pools.

#include "frontends/onnx/ops/pooling.h"

#include "frontends/common/pooling.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

absl::StatusOr<Pooling> ReadPooling(NodeContext& c, const Term& x) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  ABSL_ASSIGN_OR_RETURN(const Ints size, ReadWindowList(c, "kernel_shape", x.rank() - 2, 1));
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(c, {size.begin(), size.end()}));
  return PoolingOf(x, std::move(window), c.Flag("ceil_mode"));
}

Outputs ConvertMaxPool(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, c.input()));
  const bool column_major = c.Flag("storage_order");
  const Term y = Pool(c.input(), "max", pooling);
  if (!y.ok() || !c.has_output(1)) return Terms{y};
  return Terms{y, MaximumPositions(c.input(), y, pooling.window, column_major)};
}

Term ConvertNhwcMaxPool(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const int last = c.input().rank() - 1;
  const Term x = MoveAxis(c.input(), last, 1);
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, x));
  return MoveAxis(Pool(x, "max", pooling), 1, last);
}

// The p-norm of whatever `sum` adds up.
Term Norm(NodeContext& c, absl::FunctionRef<Term(const Term&)> sum) {
  const double p = c.version() < 2 ? c.Float("p") : static_cast<double>(c.Int("p"));
  if (p <= 0) return Invalid("p must be positive");
  return Pow(sum(Pow(Abs(Widen(c.input())), p)), 1 / p).As(c.input().dtype());
}

Term ConvertLpPool(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, c.input()));
  return Norm(c, [&](const Term& x) { return Pool(x, "add", pooling); });
}

Ints SpatialAxes(const NodeContext& c) { return AxisRange(2, c.input().rank()); }

Schema NhwcMaxPoolSchema() {
  return MakeSchema({Bytes("x")}, 1, WindowAttributes({{"ceil_mode", kNo}}));
}

constexpr Converter kConverters[] = {
    {"AveragePool", [](NodeContext& c) { return AveragePool(c, c.input()); }},
    {"GlobalAveragePool", [](NodeContext& c) { return Mean(c.input(), SpatialAxes(c)); }},
    {"GlobalLpPool",
     [](NodeContext& c) {
       return Norm(c, [&](const Term& x) { return Reduce(x, "add", SpatialAxes(c)); });
     }},
    {"GlobalMaxPool", [](NodeContext& c) { return Reduce(c.input(), "max", SpatialAxes(c)); }},
    {"LpPool", ConvertLpPool},
    {"MaxPool", ConvertMaxPool},
    {"com.microsoft.NhwcMaxPool", ConvertNhwcMaxPool, NhwcMaxPoolSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

Term AveragePool(NodeContext& c, const Term& x) {
  ABSL_ASSIGN_OR_RETURN(const Pooling pooling, ReadPooling(c, x));
  return MeanPool(x, pooling, c.Flag("count_include_pad"));
}

}  // namespace heddle::frontend::onnx_import
