// Ops that make, view, join or surround tensors.

#include <numeric>

#include "frontends/aten/converter.h"

namespace heddle::frontend::aten {
namespace {

// Its result differs from its operand only in shape, strides or element type.
Term Same(const NodeContext& c) { return c.input(); }

// A float that a short integer cannot hold wraps around.
Term Converted(const Term& x, DType to) {
  return IsFloat(x.dtype()) && IsInteger(to) && BitWidth(to) < 32 ? x.As(DType::kI32) : x;
}

Term Fill(const NodeContext& c, std::string_view value) {
  return BroadcastTo(c.Operand(value, c.dtype()), c.shape());
}

Term Arange(const NodeContext& c) {
  const DType wide = IsFloat(c.dtype()) ? DType::kF64 : DType::kI64;
  const Term steps = c.Scaled(c.emitter().Iota(Product(c.shape())).As(wide), "step");
  return c.Is("start", 0) ? steps : steps + c.Operand("start", wide);
}

// Counts a position from the front. The extent of a result makes up for one that is past the end.
Expr FromFront(const Expr& position, const Expr& extent) {
  return ir::Simplify(Select(Lt(position, 0), position + extent, position));
}

Expr SliceStart(const NodeContext& c, const Expr& extent) {
  if (!c.Has("start")) return 0;
  const Expr start = c.Size("start");
  return ir::Simplify(Select(Lt(start, 0), Max(start + extent, 0), start));
}

Term SliceOf(const NodeContext& c) {
  const Term& x = c.input("self", static_cast<int>(c.shape().size()));
  const int axis = c.Axis("dim", static_cast<int>(c.shape().size()));
  if (c.shape()[axis] == 0) return c.emitter().Zeros(x.dtype(), c.shape());
  return Slice(x, axis, SliceStart(c, x.dim(axis)), c.shape()[axis], c.Size("step"));
}

Term SelectOf(const NodeContext& c) {
  const Term& x = c.input();
  const int axis = c.Axis("dim", x.rank());
  return Slice(x, axis, FromFront(c.Size("index"), x.dim(axis)), 1);
}

Term SliceScatter(const NodeContext& c) {
  const Term& x = c.input();
  const int axis = c.Axis("dim", x.rank());
  const Expr count = c.input("src", x.rank()).dim(axis);
  const Term part = Reshape(c.Operand("src", x.dtype()), Replace(x.shape(), {axis}, {count}));
  const Expr step = Max(c.Size("step"), 1);
  return Compute({x, part}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Expr offset = i[axis] - SliceStart(c, x.dim(axis));
    const Expr position = FloorDiv(offset, step);
    return If(And(InRange(position, count), Eq(FloorMod(offset, step), 0)),
              in[1](Replace(i, {axis}, {position})), in[0](i));
  });
}

Outputs Split(const NodeContext& c) {
  const int axis = c.Axis("dim", c.input().rank());
  Terms parts;
  Expr start = 0;
  for (const Expr& extent : c.Sizes("split_sizes")) {
    parts.push_back(Slice(c.input(), axis, start, extent));
    start = start + extent;
  }
  return parts;
}

Term Cat(const NodeContext& c) {
  Terms parts;
  for (const std::optional<Term>& x : c.inputs("tensors")) {
    // An empty vector may be joined to anything.
    if (x && x->type().size() != 0) parts.push_back(x->As(c.dtype()));
  }
  if (parts.empty()) return c.emitter().Zeros(c.dtype(), c.shape());
  return Concat(parts, c.Axis("dim", parts[0].rank()));
}

Term Flip(const NodeContext& c) {
  Term x = c.input();
  for (const int64_t axis : c.Axes("dims", x.rank())) x = Reverse(x, static_cast<int>(axis));
  return x;
}

Term Repeat(const NodeContext& c) {
  const Term& x = c.input();
  const Exprs repeats = c.Sizes("repeats");
  if (std::ssize(repeats) < x.rank()) return Invalid("it needs a count for each axis");
  const Shape tile = Join(Shape(repeats.size() - x.rank(), 1), x.shape());
  Shape one;
  Shape all;
  for (size_t d = 0; d < tile.size(); ++d) {
    one = Join(one, {1, tile[d]});
    all = Join(all, {repeats[d], tile[d]});
  }
  return BroadcastTo(Reshape(x, one), all);
}

// The amounts are pairs, from the last axis backward.
Term Pad(const NodeContext& c) {
  const Exprs amounts = c.Sizes("pad");
  const int count = static_cast<int>(amounts.size() / 2);
  const Term& x = c.input("self", count);
  Exprs before(x.rank(), 0);
  Exprs after(x.rank(), 0);
  for (int d = 0; d < count; ++d) {
    before.rbegin()[d] = amounts[2 * d];
    after.rbegin()[d] = amounts[2 * d + 1];
  }
  return Apply(ops::kPad, {x, c.Operand("value", x.dtype())},
               {{"before", before}, {"after", after}});
}

Term Diagonal(const NodeContext& c) {
  const Term& x = c.input();
  const int row = c.Axis("dim1", x.rank());
  const int column = c.Axis("dim2", x.rank());
  const Expr offset = c.Size("offset");
  const Expr skipped_rows = Max(-offset, 0);
  const Expr skipped_columns = Max(offset, 0);
  const Expr length = Max(Min(x.dim(row) - skipped_rows, x.dim(column) - skipped_columns), 0);
  const Shape shape = Join(Replace(x.shape(), {row, column}, {1, 1}), {length});
  return Compute({x}, shape, [&](TeInputs in, te::Indices i) {
    return in[0](Replace(Dims(i, 0, x.rank()), {row, column},
                         {i.back() + skipped_rows, i.back() + skipped_columns}));
  });
}

Term DiagonalScatter(const NodeContext& c) {
  const Term& x = c.input();
  const int row = c.Axis("dim1", x.rank());
  const int column = c.Axis("dim2", x.rank());
  const Term diagonal = Reshape(c.Operand("src", x.dtype()), Diagonal(c).shape());
  return Compute({x, diagonal}, x.shape(), [&](TeInputs in, te::Indices i) {
    const Exprs source = Join(Replace(i, {row, column}, {0, 0}), {Min(i[row], i[column])});
    return If(Eq(i[column] - i[row], c.Size("offset")), in[1](source), in[0](i));
  });
}

// The schema does not have "order". It lists the operand's axes as they lie in memory, if that has
// no gaps. A view that may reach past the operand would see memory that only PyTorch has.
Term AsStrided(const NodeContext& c) {
  const Term& x = c.input();
  const Exprs strides = c.Sizes("stride");
  const auto position = [&](const Exprs& i) {
    return std::inner_product(i.begin(), i.end(), strides.begin(), Expr(0));
  };
  Exprs last = c.shape();
  for (Expr& extent : last) extent = extent - 1;
  if (c.Has("storage_offset") || !c.Has("order") || strides.size() != last.size() ||
      !ir::CanProve(Lt(position(last), x.type().size()))) {
    return Unsupported("it may reach outside its operand");
  }
  const Term flat = Reshape(Transpose(x, c.IntList("order")), {x.type().size()});
  return Compute({flat}, c.shape(),
                 [&](TeInputs in, te::Indices i) { return in[0]({position(i)}); });
}

Term Unfold(const NodeContext& c) {
  const Term& x = c.input();
  const int axis = c.Axis("dimension", x.rank());
  const Expr size = c.Size("size");
  const Expr step = Max(c.Size("step"), 1);
  const Expr count = Max(FloorDiv(x.dim(axis) - size, step) + 1, 0);
  const Shape shape = Join(Replace(x.shape(), {axis}, {count}), {size});
  return Compute({x}, shape, [&](TeInputs in, te::Indices i) {
    return in[0](Replace(Dims(i, 0, x.rank()), {axis}, {i[axis] * step + i.back()}));
  });
}

using C = const NodeContext&;

constexpr Converter kConverters[] = {
    {"_to_copy", [](C c) { return Converted(c.input(), c.dtype()); }},
    {"alias clone lift_fresh_copy squeeze.dim squeeze.dims unsqueeze view", Same},
    {"arange.start_step", Arange},
    {"as_strided", AsStrided},
    {"cat", Cat},
    {"constant_pad_nd", Pad},
    {"copy", [](C c) { return BroadcastTo(Converted(c.input("src"), c.dtype()), c.shape()); }},
    {"diagonal", Diagonal},
    {"diagonal_scatter", DiagonalScatter},
    {"empty.memory_format empty_permuted empty_strided new_empty_strided",
     [](C c) { return c.emitter().Zeros(c.dtype(), c.shape()); }},
    {"expand", [](C c) { return BroadcastTo(c.input(), c.shape()); }},
    {"flip", Flip},
    {"full full_like", [](C c) { return Fill(c, "fill_value"); }},
    {"permute", [](C c) { return Transpose(c.input(), c.Axes("dims", c.input().rank())); }},
    {"prims.convert_element_type", [](C c) { return Converted(c.input("a"), c.dtype()); }},
    {"repeat", Repeat},
    {"scalar_tensor", [](C c) { return Fill(c, "s"); }},
    {"select.int", SelectOf},
    {"slice.Tensor", SliceOf},
    {"slice_scatter", SliceScatter},
    {"split_with_sizes", Split},
    {"unfold", Unfold},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
