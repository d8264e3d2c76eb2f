// Running sums and products, and selections by flags. An element of a tensor expression cannot
// depend on its neighbour, so host functions make the pass.

#include "frontends/common/axes.h"
#include "frontends/common/host_call.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// Moves the elements of `x` up an axis, and fills the gap.
Term Shift(const Term& x, const Expr& axis, int distance, double fill) {
  ABSL_RETURN_IF_ERROR(x.status());
  return Compute({x}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Expr position = Pick(i, axis) - distance;
    return If(InRange(position, Pick(x.shape(), axis)), in[0](Replace(i, {axis}, {position})),
              ir::Constant(x.dtype(), fill));
  });
}

Term Accumulate(NodeContext& c, std::string function, double identity) {
  Emitter& emitter = c.emitter();
  ABSL_ASSIGN_OR_RETURN(const Expr given, emitter.ReadScalar(c.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Exprs axis, NormalizeAxes(emitter, {given}, c.input().rank()));
  const bool backward = c.Flag("reverse");
  Term x = IsFloat(c.input().dtype()) ? Widen(c.input()) : c.input().As(DType::kI64);
  if (c.Flag("exclusive")) x = Shift(x, axis[0], backward ? -1 : 1, identity);
  const Terms operands = {x, emitter.Size(axis[0]), emitter.Scalar(DType::kBool, backward)};
  return MapOnHost(std::move(function), operands, x.dtype()).As(c.input().dtype());
}

// The row-major positions of the nonzero elements of `x`.
Term NonzeroPositions(const Term& x) {
  const ir::Type positions = {DType::kI64, {x.emitter().FreshSymbol("nonzero")}};
  ABSL_ASSIGN_OR_RETURN(const Terms found,
                        HostCall(x.emitter(), "nonzero", {x.As(DType::kBool)}, {positions}));
  return found[0];
}

Term ConvertNonZero(NodeContext& c) {
  const Term& x = c.input();
  const Term positions = NonzeroPositions(x);
  ABSL_RETURN_IF_ERROR(positions.status());
  if (x.rank() == 0) return c.emitter().Zeros(DType::kI64, {0, positions.dim(0)});
  Shape divisors;
  for (const Expr& dim : x.shape()) divisors.push_back(Max(dim, 1));
  return Compute({positions}, {x.rank(), positions.dim(0)}, [&](TeInputs in, te::Indices i) {
    return Pick(UnflattenIndex(in[0]({i[1]}), divisors), i[0]);
  });
}

Term ConvertCompress(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 1));
  const Term& x = c.input();
  const Term positions = NonzeroPositions(c.input(1));
  if (!c.Has("axis")) return Gather(Reshape(x, {x.type().size()}), positions, 0);
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  return Gather(x, positions, axis);
}

constexpr Converter kConverters[] = {
    {"Compress", ConvertCompress},
    {"CumProd", [](NodeContext& c) { return Accumulate(c, "running_product", 1); }},
    {"CumSum", [](NodeContext& c) { return Accumulate(c, "running_sum", 0); }},
    {"NonZero", ConvertNonZero},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
