#include <algorithm>

#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

// The piece in which `position` falls, where piece i starts at `starts[i]`. Bisecting keeps the
// expression shallow.
Expr Choose(const Expr& position, std::span<const Expr> starts, std::span<const Expr> pieces) {
  if (pieces.size() == 1) return pieces[0];
  const size_t half = pieces.size() / 2;
  return If(Lt(position, starts[half]), Choose(position, starts.first(half), pieces.first(half)),
            Choose(position, starts.subspan(half), pieces.subspan(half)));
}

Tensors DefineSizes(OpContext& context) {
  const auto& values = context.attr<Exprs>("values");
  const Shape shape(context.attr<Ints>("shape").begin(), context.attr<Ints>("shape").end());
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  ABSL_RETURN_IF_ERROR(CheckLength("values", values.size(), *Product(shape).AsInt()));
  std::vector<Expr> starts;
  for (size_t i = 0; i < values.size(); ++i) starts.emplace_back(i);
  return One(te::Compute("sizes", shape, [&](te::Indices i) {
    return values.empty() ? 0 : Choose(FlattenIndex(i, shape), starts, values);
  }));
}

Tensors DefineIota(OpContext& context) {
  const auto& shape = context.attr<Exprs>("extent");
  ABSL_RETURN_IF_ERROR(CheckLength("extent", shape.size(), 1));
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  return One(te::Compute("iota", shape, [](te::Indices i) { return i[0]; }));
}

Tensors DefineConcat(OpContext& context) {
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisAttr(context));
  const te::Tensor& first = context.input();
  std::vector<Expr> starts = {0};
  for (const te::Tensor& x : context.inputs()) {
    ABSL_RETURN_IF_ERROR(CheckSameDType(first, x));
    Expr agree = Bool(x.rank() == first.rank());
    for (int i = 0; i < std::min(x.rank(), first.rank()); ++i) {
      if (i != axis) agree = And(agree, Eq(x.shape()[i], first.shape()[i]));
    }
    ABSL_RETURN_IF_ERROR(context.Require(
        agree, absl::StrCat(TypeName(first), " and ", TypeName(x), " cannot be joined along axis ",
                            axis, ": their other dimensions differ")));
    starts.push_back(Simplify(starts.back() + x.shape()[axis]));
    ABSL_RETURN_IF_ERROR(CheckType({x.dtype(), With(x.shape(), axis, starts.back())}));
  }
  return One(te::Compute("concat", With(first.shape(), axis, starts.back()), [&](te::Indices i) {
    std::vector<Expr> pieces;
    for (const te::Tensor& x : context.inputs()) {
      pieces.push_back(x(With(i, axis, i[axis] - starts[pieces.size()])));
    }
    return Choose(i[axis], starts, pieces);
  }));
}

Tensors DefinePad(OpContext& context) {
  const te::Tensor& x = context.input(0);
  const te::Tensor& value = context.input(1);
  const auto& before = context.attr<Exprs>("before");
  const auto& after = context.attr<Exprs>("after");
  ABSL_RETURN_IF_ERROR(CheckSameDType(x, value));
  ABSL_RETURN_IF_ERROR(CheckLength("before", before.size(), x.rank()));
  ABSL_RETURN_IF_ERROR(CheckLength("after", after.size(), x.rank()));
  ABSL_RETURN_IF_ERROR(CheckOffsets("before", before));
  ABSL_RETURN_IF_ERROR(CheckOffsets("after", after));
  if (value.rank() != 0) return Invalid("the padding must be a scalar, not ", TypeName(value));
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis)
    shape[axis] = before[axis] + shape[axis] + after[axis];
  ABSL_RETURN_IF_ERROR(RequireShape(context, shape));
  return One(te::Compute("pad", shape, [&](std::vector<Expr> i) {
    Expr inside = Bool(true);
    for (int axis = 0; axis < x.rank(); ++axis) {
      i[axis] = i[axis] - before[axis];
      inside = And(inside, InRange(i[axis], x.shape()[axis]));
    }
    return If(inside, x(i), value({}));
  }));
}

// Reads `x` at `indices`, of which `count` from `first` on are data: they may count from the end,
// or be out of range.
Expr CheckedRead(const te::Tensor& x, std::vector<Expr> indices, int first, int count = 1) {
  Expr valid = Bool(true);
  for (int axis = first; axis < first + count; ++axis) {
    const Expr index = Cast(DType::kI64, indices[axis]);
    indices[axis] = Select(Lt(index, 0), index + x.shape()[axis], index);
    valid = And(valid, InRange(indices[axis], x.shape()[axis]));
  }
  const std::string axes = count == 1 ? absl::StrCat("axis ", first)
                                      : absl::StrCat("axes ", first, " to ", first + count - 1);
  return If(
      valid, x(indices),
      Fail(x.dtype(), absl::StrCat("an index is out of range for ", axes, " of ", TypeName(x))));
}

absl::Status CheckIndexType(const te::Tensor& indices) {
  if (IsInteger(indices.dtype())) return absl::OkStatus();
  return Invalid("indices must be integers, not ", TypeName(indices));
}

Tensors DefineGather(OpContext& context) {
  const te::Tensor& x = context.input(0);
  const te::Tensor& indices = context.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisAttr(context));
  ABSL_RETURN_IF_ERROR(CheckIndexType(indices));
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return One(te::Compute("gather", shape, [&](std::vector<Expr> i) {
    const auto first = i.begin() + axis;
    const auto last = first + indices.rank();
    const Expr index = indices({first, last});
    i.insert(i.erase(first, last), index);
    return CheckedRead(x, i, axis);
  }));
}

Tensors DefineGatherElements(OpContext& context) {
  const te::Tensor& x = context.input(0);
  const te::Tensor& indices = context.input(1);
  ABSL_ASSIGN_OR_RETURN(const int axis, AxisAttr(context));
  ABSL_RETURN_IF_ERROR(CheckIndexType(indices));
  Expr fits = Bool(indices.rank() == x.rank());
  for (int i = 0; i < std::min(x.rank(), indices.rank()); ++i) {
    if (i != axis) fits = And(fits, Le(indices.shape()[i], x.shape()[i]));
  }
  ABSL_RETURN_IF_ERROR(context.Require(
      fits, absl::StrCat("the indices ", TypeName(indices), " must have the rank of ", TypeName(x),
                         ", and be no larger off axis ", axis)));
  return One(te::Compute("gather", indices.shape(), [&](te::Indices i) {
    return CheckedRead(x, With(i, axis, indices(i)), axis);
  }));
}

Tensors DefineGatherNd(OpContext& context) {
  const te::Tensor& x = context.input(0);
  const te::Tensor& indices = context.input(1);
  const int64_t batch = context.attr<int64_t>("batch_dims");
  ABSL_RETURN_IF_ERROR(CheckIndexType(indices));
  if (batch < 0 || batch >= indices.rank()) {
    return Invalid("the indices ", TypeName(indices), " cannot have ", batch, " batch dimensions");
  }
  const int64_t depth = indices.shape().back().AsInt().value_or(-1);
  if (depth < 0 || batch + depth > x.rank()) {
    return Invalid("the last dimension of the indices ", TypeName(indices),
                   " must be a fixed number of axes of ", TypeName(x));
  }
  for (int i = 0; i < batch; ++i) {
    ABSL_RETURN_IF_ERROR(context.Require(Eq(x.shape()[i], indices.shape()[i]),
                                         absl::StrCat("the batch dimensions of ", TypeName(x),
                                                      " and ", TypeName(indices), " differ")));
  }
  Shape shape(indices.shape().begin(), indices.shape().end() - 1);
  shape.insert(shape.end(), x.shape().begin() + batch + depth, x.shape().end());
  return One(te::Compute("gather", shape, [&](te::Indices i) {
    const auto rest = i.begin() + (indices.rank() - 1);
    std::vector<Expr> tuple(i.begin(), rest);
    tuple.emplace_back();
    std::vector<Expr> source(i.begin(), i.begin() + batch);
    for (int d = 0; d < depth; ++d) source.push_back(indices(With(tuple, indices.rank() - 1, d)));
    source.insert(source.end(), rest, i.end());
    return CheckedRead(x, source, batch, depth);
  }));
}

}  // namespace

const OpDef kSizes = {
    .name = "sizes",
    .description = "A small i64 tensor whose elements are expressions over symbols.",
    .attrs = {{"values", AttrKind::kExprs}, {"shape", AttrKind::kInts}},
    .fusion = FusionKind::kInjective,
    .define = DefineSizes,
};

const OpDef kIota = {
    .name = "iota",
    .description = "The i64 vector 0, 1, 2 and so on.",
    .attrs = {{"extent", AttrKind::kExprs}},
    .fusion = FusionKind::kView,
    .define = DefineIota,
};

const OpDef kConcat = {
    .name = "concat",
    .description = "Joins the operands along an axis.",
    .arity = {1, Arity::kAny},
    .attrs = {{"axis", AttrKind::kInt}},
    .fusion = FusionKind::kInjective,
    .define = DefineConcat,
};

const OpDef kPad = {
    .name = "pad",
    .description = "Surrounds a tensor with copies of a scalar.",
    .arity = {2},
    .attrs = {{"before", AttrKind::kExprs}, {"after", AttrKind::kExprs}},
    .fusion = FusionKind::kInjective,
    .define = DefinePad,
};

const OpDef kGather = {
    .name = "gather",
    .description = "Picks a slice along an axis for each index.",
    .arity = {2},
    .attrs = {{"axis", AttrKind::kInt}},
    .fusion = FusionKind::kInjective,
    .define = DefineGather,
};

const OpDef kGatherElements = {
    .name = "gather_elements",
    .description = "Picks an element along an axis for each index.",
    .arity = {2},
    .attrs = {{"axis", AttrKind::kInt}},
    .fusion = FusionKind::kInjective,
    .define = DefineGatherElements,
};

const OpDef kGatherNd = {
    .name = "gather_nd",
    .description = "Picks a slice for each tuple of indices along the last axis of the indices.",
    .arity = {2},
    .attrs = {{"batch_dims", AttrKind::kInt}},
    .fusion = FusionKind::kInjective,
    .define = DefineGatherNd,
};

}  // namespace heddle::ir::ops
