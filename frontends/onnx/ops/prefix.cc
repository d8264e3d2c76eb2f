// Running sums and products, and the selections that are built on them. An element of a tensor
// expression cannot depend on its neighbour, so these take log2(n) parallel passes.

#include "frontends/common/axes.h"
#include "frontends/common/loop.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// Applies `pass` for the distances 1, 2, 4, ... that are less than `extent`.
Term ForEachDoubling(const Term& initial, const Expr& extent,
                     absl::FunctionRef<Term(const Term& value, const Term& distance)> pass) {
  ABSL_RETURN_IF_ERROR(initial.status());
  Emitter& emitter = initial.emitter();
  const Term end = emitter.Size(extent);
  const auto iterate = [&](const Term& index, const Terms& carried) -> absl::StatusOr<Iteration> {
    const Term distance = Binary(ops::kShl, 1, index);
    return Iteration{.carried = {pass(carried[0], distance)}, .proceed = Lt(distance * 2, end)};
  };
  ABSL_ASSIGN_OR_RETURN(const Terms results,
                        EmitLoop(Lt(1, end), emitter.Size(62), {initial}, iterate));
  return results[0];
}

// Moves the elements of `x` up an axis by a scalar distance, and fills the gap.
Term Shift(const Term& x, const Expr& axis, const Term& distance, double fill) {
  ABSL_RETURN_IF_ERROR(x.status());
  return Compute({x, distance}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Expr position = Pick(i, axis) - in[1]({});
    return If(InRange(position, Pick(x.shape(), axis)), in[0](Replace(i, {axis}, {position})),
              ir::Constant(x.dtype(), fill));
  });
}

// `direction` is 1 to accumulate from the front, and -1 from the back.
Term Accumulate(const Term& x, const Expr& axis, const ir::OpDef& op, double identity,
                int direction) {
  ABSL_RETURN_IF_ERROR(x.status());
  return ForEachDoubling(x, Pick(x.shape(), axis), [&](const Term& y, const Term& distance) {
    return Binary(op, Shift(y, axis, distance * direction, identity), y);
  });
}

template <const ir::OpDef& Op, int Identity>
Term ConvertCumulative(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Expr given, c.emitter().ReadScalar(c.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Exprs axis, NormalizeAxes(c.emitter(), {given}, c.input().rank()));
  const int direction = c.Flag("reverse") ? -1 : 1;
  Term x = Widen(c.input());
  if (c.Flag("exclusive")) x = Shift(x, axis[0], c.emitter().Size(direction), Identity);
  return Accumulate(x, axis[0], Op, Identity, direction).As(c.input().dtype());
}

// The row-major positions of the nonzero elements of `x`.
Term NonzeroPositions(const Term& x) {
  Emitter& emitter = x.emitter();
  const Expr size = x.type().size();
  const Term flags = Reshape(x, {size}).As(DType::kBool).As(DType::kI64);
  ABSL_ASSIGN_OR_RETURN(const Expr count, emitter.ReadScalar(Reduce(flags, "add", {0})));
  const Term seen = Accumulate(flags, 0, ops::kAdd, 0, 1);
  const Term ranks = emitter.Iota(Max(count, 0));
  ABSL_RETURN_IF_ERROR(ranks.status());

  // A binary search for where `seen` first exceeds each rank. Before the pass for a distance, the
  // answer lies in [low, low + ceil(size / distance)].
  const Term length = emitter.Size(size);
  return ForEachDoubling(emitter.Zeros(DType::kI64, ranks.shape()), size * 2,
                         [&](const Term& low, const Term& distance) {
                           const Term probe = Min(low + (length - 1) / (distance * 2), length - 1);
                           return Select(Le(Gather(seen, probe, 0), ranks), probe + 1, low);
                         });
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
    {"CumProd", ConvertCumulative<ops::kMul, 1>},
    {"CumSum", ConvertCumulative<ops::kAdd, 0>},
    {"NonZero", ConvertNonZero},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
