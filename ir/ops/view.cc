#include "ir/ops/broadcast.h"
#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

// Maps indices into `to` to those into `from` that have the same row-major position. Runs of
// dimensions with equal products map separately, which keeps divisions few.
std::vector<Expr> ReshapeIndices(std::span<const Expr> from, std::span<const Expr> to,
                                 std::span<const Expr> indices) {
  for (size_t f = 1; f < from.size(); ++f) {
    const Expr run = Simplify(Product(from.subspan(f)));
    for (size_t t = 1; t < to.size(); ++t) {
      if (run != Simplify(Product(to.subspan(t)))) continue;
      std::vector<Expr> result =
          UnflattenIndex(FlattenIndex(indices.first(t), to.first(t)), from.first(f));
      for (Expr& index : ReshapeIndices(from.subspan(f), to.subspan(t), indices.subspan(t))) {
        result.push_back(std::move(index));
      }
      return result;
    }
  }
  return UnflattenIndex(FlattenIndex(indices, to), from);
}

Tensors DefineReshape(OpContext& context) {
  const te::Tensor& x = context.input();
  const auto& shape = context.attr<Exprs>("shape");
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  ABSL_RETURN_IF_ERROR(
      context.Require(Eq(Product(x.shape()), Product(shape)),
                      absl::StrCat(TypeName(x), " cannot be reshaped to ", ToString(shape),
                                   ": the numbers of elements differ")));
  return One(te::Compute("reshape", shape,
                         [&](te::Indices i) { return x(ReshapeIndices(x.shape(), shape, i)); }));
}

Tensors DefineTranspose(OpContext& context) {
  const te::Tensor& x = context.input();
  const auto& perm = context.attr<Ints>("perm");
  ABSL_RETURN_IF_ERROR(CheckLength("perm", perm.size(), x.rank()));
  ABSL_RETURN_IF_ERROR(CheckAxes(x, perm));
  Shape shape;
  for (const int64_t axis : perm) shape.push_back(x.shape()[axis]);
  return One(te::Compute("transpose", shape, [&](te::Indices i) {
    std::vector<Expr> source(i.size());
    for (size_t axis = 0; axis < i.size(); ++axis) source[perm[axis]] = i[axis];
    return x(source);
  }));
}

Tensors DefineBroadcast(OpContext& context) {
  const te::Tensor& x = context.input();
  const auto& shape = context.attr<Exprs>("shape");
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  Expr fits = Bool(x.rank() <= std::ssize(shape));
  for (int i = 1; i <= x.rank() && i <= std::ssize(shape); ++i) {
    fits = And(fits, Or(Eq(x.shape().end()[-i], shape.end()[-i]), Eq(x.shape().end()[-i], 1)));
  }
  ABSL_RETURN_IF_ERROR(
      context.Require(fits, absl::StrCat(TypeName(x), " does not broadcast to ", ToString(shape))));
  return One(te::Compute("broadcast", shape,
                         [&](te::Indices i) { return x(BroadcastIndices(x.shape(), shape, i)); }));
}

Tensors DefineSlice(OpContext& context) {
  const te::Tensor& x = context.input();
  for (const char* name : {"starts", "steps", "shape"}) {
    ABSL_RETURN_IF_ERROR(CheckLength(name, context.attr<Exprs>(name).size(), x.rank()));
  }
  const auto& shape = context.attr<Exprs>("shape");
  const auto source = [&](int axis, const Expr& index) {
    return context.attr<Exprs>("starts")[axis] + index * context.attr<Exprs>("steps")[axis];
  };
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr& extent = x.shape()[axis];
    if (source(axis, 0) == 0 && source(axis, 1) == 1 && shape[axis] == extent) continue;
    // The last index could wrap around, back into the range.
    const int64_t step = context.attr<Exprs>("steps")[axis].AsInt().value_or(0);
    int64_t reach = 0;
    const bool wraps = __builtin_mul_overflow(step, shape[axis].AsInt().value_or(1) - 1, &reach);
    const Expr inside =
        And(InRange(source(axis, 0), extent), InRange(source(axis, shape[axis] - 1), extent));
    ABSL_RETURN_IF_ERROR(context.Require(
        Or(Eq(shape[axis], 0), And(inside, Bool(!wraps))),
        absl::StrCat("the slice reaches outside axis ", axis, " of ", TypeName(x))));
  }
  return One(te::Compute("slice", shape, [&](std::vector<Expr> i) {
    for (int axis = 0; axis < x.rank(); ++axis) i[axis] = source(axis, i[axis]);
    return x(i);
  }));
}

}  // namespace

const OpDef kReshape = {
    .name = "reshape",
    .description = "The same elements, in row-major order, under another shape.",
    .arity = {1},
    .attrs = {{"shape", AttrKind::kExprs}},
    .fusion = FusionKind::kView,
    .define = DefineReshape,
};

const OpDef kTranspose = {
    .name = "transpose",
    .description = "Axis i of the result is axis perm[i] of the operand.",
    .arity = {1},
    .attrs = {{"perm", AttrKind::kInts}},
    .fusion = FusionKind::kView,
    .define = DefineTranspose,
};

const OpDef kBroadcast = {
    .name = "broadcast",
    .description = "Repeats the operand along new leading axes and along axes of extent 1.",
    .arity = {1},
    .attrs = {{"shape", AttrKind::kExprs}},
    .fusion = FusionKind::kView,
    .define = DefineBroadcast,
};

const OpDef kSlice = {
    .name = "slice",
    .description = "Element i of the result is element starts + i * steps of the operand.",
    .arity = {1},
    .attrs = {{"starts", AttrKind::kExprs},
              {"steps", AttrKind::kExprs},
              {"shape", AttrKind::kExprs}},
    .fusion = FusionKind::kView,
    .define = DefineSlice,
};

}  // namespace heddle::ir::ops
