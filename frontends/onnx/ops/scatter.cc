// Ops that write to positions that are data. Each is a `scatter` of the rows of a matrix.

#include "frontends/common/axes.h"
#include "frontends/common/formulas.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/window.h"

namespace heddle::frontend::onnx_import {
namespace {

// ScatterSlices, by the node's reduction.
Term Scatter(NodeContext& c, const Term& base, int depth, const Term& keys, const Term& updates) {
  ABSL_ASSIGN_OR_RETURN(std::string reduction,
                        c.Choice("reduction", {"none", "add", "mul", "min", "max"}));
  ABSL_RETURN_IF_ERROR(StatusOf({base, keys, updates}));
  if (reduction == "none") return ScatterSlices(base, depth, keys, updates, "replace");
  const DType dtype = base.dtype();
  if (dtype == DType::kString) return Invalid("strings cannot be reduced");
  if (dtype == DType::kBool && reduction == "add") reduction = "max";
  const DType wide = dtype == DType::kBool ? DType::kU8 : Widened(dtype);
  return ScatterSlices(base.As(wide), depth, keys, updates.As(wide), reduction).As(dtype);
}

Term ConvertScatterElements(NodeContext& c) {
  const Term& x = c.input(0);
  const Term& indices = c.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", x.rank()));
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, x.rank()));
  for (int d = 0; d < x.rank(); ++d) {
    if (d == axis) continue;
    ABSL_RETURN_IF_ERROR(c.Require(Le(indices.dim(d), x.dim(d)),
                                   absl::StrCat("the indices outgrow the data along axis ", d)));
  }
  const Term keys = Compute({indices}, indices.shape(), [&](TeInputs in, te::Indices i) {
    const Expr position = CheckedKey({ir::Cast(DType::kI64, in[0](i))}, {x.dim(axis)});
    return FlattenIndex(Replace(i, {axis}, {position}), x.shape());
  });
  return Scatter(c, x, x.rank(), keys, c.Shaped(2, indices.shape()));
}

Term ConvertScatterNd(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(1, 1));
  const Term& x = c.input(0);
  // The ranks settle the length of an index, even where its dimension is dynamic.
  const Shape batch = Dims(c.input(1).shape(), 0, c.input(1).rank() - 1);
  const int depth = x.rank() + static_cast<int>(batch.size()) - c.input(2).rank();
  if (depth < 0 || depth > x.rank()) {
    return Invalid(c.Describe(2), ", but must hold a slice of the data for each index");
  }
  const Term indices = c.Shaped(1, Join(batch, {depth}));
  const Term keys = Compute({indices}, batch, [&](TeInputs in, te::Indices i) {
    Exprs index;
    for (int d = 0; d < depth; ++d) index.push_back(in[0](Join(i, {d})));
    return CheckedKey(index, Dims(x.shape(), 0, depth));
  });
  return Scatter(c, x, depth, keys, c.Shaped(2, Join(batch, Dims(x.shape(), depth, x.rank()))));
}

Term Unpool(NodeContext& c, const Term& indices, const Shape& shape) {
  const Expr size = ir::Simplify(Product(shape));
  const Term keys = Compute({indices}, c.input().shape(), [&](TeInputs in, te::Indices i) {
    return CheckedKey({in[0](i)}, {size});
  });
  const Term zeros = c.emitter().Zeros(c.input().dtype(), {size});
  return Reshape(Scatter(c, zeros, 1, keys, c.input()), shape);
}

// Whether MaxPool could have given these indices for a tensor of this shape, as a scalar.
Term AreWithinWindows(const Term& indices, const Window& window, Shape shape) {
  for (Expr& dim : shape) dim = Max(dim, 1);
  const Term within = Compute({indices}, indices.shape(), [&](TeInputs in, te::Indices i) {
    const Exprs at = UnflattenIndex(in[0](i), shape);
    Expr all = And(Eq(at[0], i[0]), Eq(at[1], i[1]));
    for (int d = 0; d < window.rank(); ++d) {
      const Expr start = i[d + 2] * window.strides[d] - window.before[d];
      all = And(all, InRange(at[d + 2] - start, window.size[d]));
    }
    return ir::Cast(DType::kI32, all);
  });
  return Lt(0, AsScalar(Reduce(within, "min", AxisRange(0, indices.rank()))));
}

Term ConvertMaxUnpool(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRankAtLeast(0, 3));
  const Term& x = c.input();
  const Term indices = c.Shaped(1, x.shape());
  ABSL_RETURN_IF_ERROR(indices.status());
  ABSL_ASSIGN_OR_RETURN(const Ints size, ReadWindowList(c, "kernel_shape", x.rank() - 2, 1));
  ABSL_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, {size.begin(), size.end()}));
  Shape least = x.shape();
  for (int d = 0; d < window.rank(); ++d) {
    const Expr padded = (x.dim(d + 2) - 1) * window.strides[d] + window.size[d];
    least[d + 2] = ir::Simplify(Max(padded - window.before[d] - window.after[d], 0));
  }
  if (!c.has_input(2)) return Unpool(c, indices, least);

  ABSL_ASSIGN_OR_RETURN(Shape shape, c.emitter().Read(c.Shaped(2, {x.rank()})));
  Expr holds_least = ir::Bool(true);
  Shape divisors;
  for (int d = 0; d < x.rank(); ++d) {
    ABSL_ASSIGN_OR_RETURN(shape[d], c.emitter().Extent(shape[d], "a dimension"));
    holds_least = And(holds_least, Le(least[d], shape[d]));
    divisors.push_back(Max(least[d], 1));
  }
  // MaxPool's indices are positions in `shape`, and ONNX Runtime takes them so. ONNX's reference
  // takes them as positions in `least`, and pads the result. The windows tell which is meant.
  const Term padded =
      And(AreWithinWindows(indices, window, least), Not(AreWithinWindows(indices, window, shape)));
  const Term positions = Compute({indices, padded}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Expr moved = FlattenIndex(UnflattenIndex(in[0](i), divisors), shape);
    return Select(And(holds_least, in[1]({})), moved, in[0](i));
  });
  return Unpool(c, positions, shape);
}

Term ConvertTensorScatter(NodeContext& c) {
  const Term& cache = c.input(0);
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"linear", "circular"}));
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", cache.rank()));
  if (axis == 0) return Invalid("the axis must not be the batch's");
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, cache.rank()));
  const Expr& capacity = cache.dim(axis);
  const Expr& length = c.input(1).dim(axis);
  ABSL_RETURN_IF_ERROR(c.Require(Le(length, capacity), "the update is longer than the cache"));
  const Term starts =
      c.has_input(2) ? c.Shaped(2, {cache.dim(0)}) : c.emitter().Zeros(DType::kI64, {cache.dim(0)});
  const Shape places = Dims(cache.shape(), 0, axis + 1);
  const Term keys = Compute({starts}, Replace(places, {axis}, {length}), [&](TeInputs in, Exprs i) {
    const Expr start = in[0]({i[0]});
    i[axis] = mode == "linear" ? start + i[axis] : FloorMod(start + i[axis], Max(capacity, 1));
    const Expr fits = Or(ir::Bool(mode == "circular"), InRange(start, capacity - length + 1));
    return If(fits, FlattenIndex(i, places),
              ir::Fail(DType::kI64, "the update runs past the end of the cache"));
  });
  const Term update = c.Shaped(1, Replace(cache.shape(), {axis}, {length}));
  return ScatterSlices(cache, axis + 1, keys, update, "replace");
}

constexpr Converter kConverters[] = {
    {"MaxUnpool", ConvertMaxUnpool},
    {"Scatter", ConvertScatterElements},
    {"ScatterElements", ConvertScatterElements},
    {"ScatterND", ConvertScatterNd},
    {"TensorScatter", ConvertTensorScatter},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
