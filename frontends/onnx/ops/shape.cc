// Ops that rearrange or repeat all the elements of a tensor.

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "frontends/common/axes.h"
#include "frontends/common/known_dims.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// Applies Reshape's rule that a zero copies the input's dimension. `original` is undefined where
// the input has none.
absl::StatusOr<Expr> CopyIfZero(NodeContext& c, const Expr& entry, const Expr& original) {
  if (entry == original) return entry;
  if (!original) {
    ABSL_RETURN_IF_ERROR(c.Require(
        Ne(entry, 0),
        "an entry of the shape is 0, but the input has no such dimension. Set allowzero"));
    return entry;
  }
  // An entry that is computed from sizes is hardly ever 0. Ruling that out keeps a select out of
  // every later shape.
  if (!entry.AsInt() && KnownDims(c.emitter().builder().block()).IsNonNegative(entry)) {
    ABSL_ASSIGN_OR_RETURN(const bool is_literal,
                          c.emitter().RuleOutEmptiness(And(Eq(entry, 0), Ne(original, 0))));
    if (is_literal) return entry;
  }
  return Select(Eq(entry, 0), original, entry);
}

Term ConvertReshape(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const Exprs entries, c.Sizes(1, "shape"));
  const bool allow_zero = c.Flag("allowzero");

  Shape shape;
  Expr valid = ir::Bool(true);
  Expr inferred_count = 0;
  for (const Expr& entry : entries) {
    Expr dim = entry;
    if (!allow_zero) {
      const size_t axis = shape.size();
      ABSL_ASSIGN_OR_RETURN(
          dim, CopyIfZero(c, entry, axis < x.shape().size() ? x.shape()[axis] : Expr()));
    }
    shape.push_back(ir::Simplify(Select(Lt(entry, 0), 1, dim)));
    valid = And(valid, Le(-1, entry));
    inferred_count = inferred_count + Select(Lt(entry, 0), 1, 0);
  }
  ABSL_RETURN_IF_ERROR(c.Require(And(valid, Le(inferred_count, 1)),
                                 absl::StrCat("the shape ", ir::ToString(entries),
                                              " may have one -1 and no other negative entry")));

  const Expr given = ir::Simplify(Product(shape));
  const Expr inferred = given == 0 ? Expr(0) : FloorDiv(x.type().size(), given);
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = Select(Lt(entries[i], 0), inferred, shape[i]);
  return Reshape(x, shape);
}

Term ConvertFlatten(NodeContext& c) {
  const Term& x = c.input();
  int axis = x.rank();
  if (c.Int("axis") != x.rank()) {
    ABSL_ASSIGN_OR_RETURN(axis, c.Axis("axis", x.rank()));
  }
  return Reshape(x, {Product(Dims(x.shape(), 0, axis)), Product(Dims(x.shape(), axis, x.rank()))});
}

Term ConvertSqueeze(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(Exprs axes, c.Sizes(1, "axes"));
  if (axes.empty()) {
    for (int i = 0; i < x.rank(); ++i) {
      ABSL_ASSIGN_OR_RETURN(const bool is_one,
                            c.emitter().Assume(absl::StrCat("whether dimension ", i, " is 1"),
                                               Eq(x.dim(i), 1), /*likely=*/false));
      if (is_one) axes.emplace_back(i);
    }
  }
  ABSL_ASSIGN_OR_RETURN(axes, NormalizeAxes(c.emitter(), axes, x.rank()));
  for (const Expr& axis : axes) {
    ABSL_RETURN_IF_ERROR(c.Require(Eq(Pick(x.shape(), axis), 1), "a squeezed dimension must be 1"));
  }
  return Reshape(x, RemoveDims(x.shape(), axes));
}

Term ConvertUnsqueeze(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(Exprs axes, c.Sizes(1, "axes"));
  ABSL_ASSIGN_OR_RETURN(axes,
                        NormalizeAxes(c.emitter(), axes, x.rank() + static_cast<int>(axes.size())));
  return Reshape(x, InsertUnitDims(x.shape(), axes));
}

Term ConvertTranspose(NodeContext& c) {
  Ints reversed = AxisRange(0, c.input().rank());
  std::ranges::reverse(reversed);
  return Transpose(c.input(), c.Get("perm", reversed));
}

Term ConvertExpand(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(Shape shape, c.Sizes(1));
  for (Expr& dim : shape) {
    ABSL_ASSIGN_OR_RETURN(dim, c.emitter().Extent(dim, "a dimension"));
  }
  ABSL_ASSIGN_OR_RETURN(shape, c.emitter().Broadcast(c.input().shape(), shape));
  return BroadcastTo(c.input(), shape);
}

Term ConvertTile(NodeContext& c) {
  if (c.version() < 6) return Unsupported("the op is supported from opset 6 on");
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const Exprs repeats, c.Sizes(1));
  if (std::ssize(repeats) != x.rank()) return Invalid("it needs one repeat count per dimension");
  Shape single;
  Shape repeated;
  Shape tiled;
  for (int i = 0; i < x.rank(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const Expr count, c.emitter().Extent(repeats[i], "a repeat count"));
    single.insert(single.end(), {1, x.dim(i)});
    repeated.insert(repeated.end(), {count, x.dim(i)});
    tiled.push_back(count * x.dim(i));
  }
  return Reshape(BroadcastTo(Reshape(x, single), repeated), tiled);
}

// As in ONNX Runtime, a part that has nothing along the axis need not fit the others. This gives it
// the other dimensions of the first part that has something.
Outputs FitEmptyParts(NodeContext& c, Terms parts, int axis) {
  Shape shape = parts.front().shape();
  for (const Term& part : std::views::reverse(parts)) {
    for (int d = 0; d < part.rank(); ++d) {
      shape[d] = ir::Simplify(Select(Eq(part.dim(axis), 0), shape[d], part.dim(d)));
    }
  }
  for (Term& part : parts) {
    shape[axis] = part.dim(axis);
    if (part.shape() == shape) continue;
    Expr fits = ir::Bool(true);
    for (int d = 0; d < part.rank(); ++d) fits = And(fits, Eq(part.dim(d), shape[d]));
    ABSL_RETURN_IF_ERROR(c.Require(
        Or(fits, Eq(shape[axis], 0)),
        absl::StrCat(ToString(part.type()), " differs from the other parts outside axis ", axis)));
    part = Compute({part}, shape, [](TeInputs in, te::Indices i) { return in[0](i); });
  }
  return parts;
}

Term ConvertConcat(NodeContext& c) {
  Terms parts = c.inputs();
  // PyTorch starts a list that it will extend as an empty vector, whatever its rank is to be.
  const int rank = std::ranges::max(parts, {}, &Term::rank).rank();
  std::erase_if(parts, [&](const Term& x) { return x.rank() < rank && x.type().size() == 0; });
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", rank, 1));
  if (std::ranges::count(parts, rank, &Term::rank) != std::ssize(parts)) return Concat(parts, axis);

  Expr differ = ir::Bool(false);
  absl::flat_hash_set<Expr> extents;
  absl::flat_hash_set<Shape> shapes;
  for (const Term& part : parts) {
    Shape others = part.shape();
    extents.insert(std::exchange(others[axis], 0));
    if (!shapes.insert(others).second) continue;
    for (int d = 0; d < rank; ++d) {
      if (d != axis) differ = Or(differ, Ne(part.dim(d), parts.front().dim(d)));
    }
  }
  if (differ == ir::Bool(false)) return Concat(parts, axis);
  Expr shortest = parts.front().dim(axis);
  for (const Term& part : parts) {
    if (extents.erase(part.dim(axis)) > 0) shortest = Min(shortest, part.dim(axis));
  }
  ABSL_ASSIGN_OR_RETURN(const bool must_fit,
                        c.emitter().RuleOutEmptiness(And(differ, Eq(shortest, 0))));
  if (!must_fit) {
    ABSL_ASSIGN_OR_RETURN(parts, FitEmptyParts(c, parts, axis));
  }
  return Concat(parts, axis);
}

absl::StatusOr<Expr> BlockSize(NodeContext& c) {
  ABSL_RETURN_IF_ERROR(c.RequireRank(0, 4));
  ABSL_ASSIGN_OR_RETURN(const int64_t size, c.Count("blocksize"));
  return Expr(size);
}

Term ConvertDepthToSpace(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Expr block, BlockSize(c));
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"DCR", "CRD"}));
  const Term& x = c.input();
  const Expr depth = FloorDiv(x.dim(1), block * block);
  const Term blocks =
      mode == "DCR" ? Transpose(Reshape(x, {x.dim(0), block, block, depth, x.dim(2), x.dim(3)}),
                                {0, 3, 4, 1, 5, 2})
                    : Transpose(Reshape(x, {x.dim(0), depth, block, block, x.dim(2), x.dim(3)}),
                                {0, 1, 4, 2, 5, 3});
  return Reshape(blocks, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Term ConvertSpaceToDepth(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const Expr block, BlockSize(c));
  const Term& x = c.input();
  const Expr height = FloorDiv(x.dim(2), block);
  const Expr width = FloorDiv(x.dim(3), block);
  const Term blocks = Reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"DCR", "CRD"}));
  return Reshape(Transpose(blocks, mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}),
                 {x.dim(0), x.dim(1) * block * block, height, width});
}

Schema ExpandDimsSchema() { return MakeSchema({Anything("X"), Integers("axis")}, 1); }

constexpr Converter kConverters[] = {
    {"com.microsoft.ExpandDims", ConvertUnsqueeze, ExpandDimsSchema},
    {"Concat", ConvertConcat},
    {"DepthToSpace", ConvertDepthToSpace},
    {"Expand", ConvertExpand},
    {"Flatten", ConvertFlatten},
    {"Reshape", ConvertReshape},
    {"SpaceToDepth", ConvertSpaceToDepth},
    {"Squeeze", ConvertSqueeze},
    {"Tile", ConvertTile},
    {"Transpose", ConvertTranspose},
    {"Unsqueeze", ConvertUnsqueeze},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
