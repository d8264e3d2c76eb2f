// Ops that read or write at positions that are data.

#include <algorithm>
#include <map>

#include "frontends/aten/converter.h"
#include "frontends/common/formulas.h"

namespace heddle::frontend::aten {
namespace {

// Only subscripts count from the end. This puts any other negative index out of range.
Term Unwrapped(const Term& indices, const Expr& extent) {
  const Term wide = indices.As(DType::kI64);
  return Select(Lt(wide, 0), wide.Like(extent), wide);
}

Term Take(const Term& x, const Term& indices, int axis) {
  return Gather(x, Unwrapped(indices, x.dim(axis)), axis);
}

Term GatherElements(const NodeContext& c) {
  const Term& x = c.input();
  const int axis = c.Axis("dim", x.rank());
  return Apply(ops::kGatherElements, {x, Unwrapped(c.input("index"), x.dim(axis))},
               {{"axis", int64_t{axis}}});
}

// The tensors of `x[:, a, b]`, which are broadcast to one shape.
struct Subscripts {
  Terms indices;
  Shape shape;
  Ints axes;     // Those of `x` that are indexed,
  Ints others;   // and the rest.
  int position;  // Where among the rest the result has the axes of `shape`.
};

absl::StatusOr<Subscripts> ReadSubscripts(const NodeContext& c) {
  auto given = c.inputs("indices");
  given.resize(c.input("self", static_cast<int>(given.size())).rank());
  Subscripts s;
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    (given[axis] ? s.axes : s.others).push_back(axis);
    if (!given[axis]) continue;
    if (!IsSigned(given[axis]->dtype())) return Unsupported("the index is a mask");
    s.indices.push_back(given[axis]->As(DType::kI64));
    ABSL_ASSIGN_OR_RETURN(s.shape, c.emitter().Broadcast(s.shape, given[axis]->shape()));
  }
  if (s.axes.empty()) return Invalid("it has no index");
  for (Term& index : s.indices) index = BroadcastTo(index, s.shape);
  const bool are_adjacent = s.axes.back() - s.axes.front() < std::ssize(s.axes);
  s.position = are_adjacent ? static_cast<int>(s.axes.front()) : 0;
  return s;
}

Shape Extents(const Term& x, const Ints& axes) {
  Shape extents;
  for (const int64_t axis : axes) extents.push_back(x.dim(axis));
  return extents;
}

Shape SelectedShape(const Term& x, const Subscripts& s) {
  Shape shape = Extents(x, s.others);
  shape.insert(shape.begin() + s.position, s.shape.begin(), s.shape.end());
  return shape;
}

Term Index(const NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const Subscripts s, ReadSubscripts(c));
  if (s.axes.size() == 1) return Gather(x, s.indices[0], s.position);
  Terms operands = s.indices;
  operands.push_back(x);
  return Compute(operands, SelectedShape(x, s), [&](TeInputs in, te::Indices i) {
    const int end = s.position + static_cast<int>(s.shape.size());
    Exprs source = Join(Dims(i, 0, s.position), Dims(i, end, static_cast<int>(i.size())));
    Expr valid = ir::Bool(true);
    for (size_t k = 0; k < s.axes.size(); ++k) {
      const Expr& extent = x.dim(s.axes[k]);
      const Expr index = in[k](Dims(i, s.position, end));
      const Expr wrapped = Select(Lt(index, 0), index + extent, index);
      source.insert(source.begin() + s.axes[k], wrapped);
      valid = And(valid, InRange(wrapped, extent));
    }
    return If(valid, in.back()(source),
              ir::Fail(x.dtype(), "an index is out of range for " + ToString(x.type())));
  });
}

Term Scatter(const Term& x, int depth, const Term& keys, const Term& updates,
             const std::string& combiner) {
  if (combiner == "replace") return ScatterSlices(x, depth, keys, updates, combiner);
  const DType wide = x.dtype() == DType::kBool ? DType::kI64 : Widened(x.dtype());
  return ScatterSlices(x.As(wide), depth, keys, updates.As(wide), combiner);
}

Term IndexPut(const NodeContext& c) {
  const Term& x = c.input();
  const Term values = c.Operand("values", x.dtype());
  if (const auto given = c.inputs("indices");
      given.size() == 1 && given[0] && given[0]->dtype() == DType::kBool &&
      given[0]->rank() <= x.rank() && values.type().size() == 1 && !c.Flag("accumulate")) {
    return Select(AppendAxes(*given[0], x.rank() - given[0]->rank()), AsScalar(values), x);
  }

  ABSL_ASSIGN_OR_RETURN(const Subscripts s, ReadSubscripts(c));
  const Term keys = Compute(s.indices, s.shape, [&](TeInputs in, te::Indices i) {
    Exprs position;
    for (const te::Tensor& index : in) position.push_back(index(i));
    return CheckedKey(position, Extents(x, s.axes));
  });
  // Both the tensor and the updates get their indexed axes first.
  Term updates = BroadcastTo(values, SelectedShape(x, s));
  for (int d = 0; d < std::ssize(s.shape); ++d) updates = MoveAxis(updates, s.position + d, d);
  Ints order = s.axes;
  order.insert(order.end(), s.others.begin(), s.others.end());
  Ints inverse(order.size());
  for (int d = 0; d < x.rank(); ++d) inverse[order[d]] = d;
  return Transpose(Scatter(Transpose(x, order), static_cast<int>(s.axes.size()), keys, updates,
                           c.Flag("accumulate") ? "add" : "replace"),
                   inverse);
}

Term ScatterElements(const NodeContext& c, const std::string& combiner) {
  const Term& x = c.input();
  const int axis = c.Axis("dim", x.rank());
  const Term indices = Unwrapped(c.input("index"), x.dim(axis));
  if (indices.type().size() == 0) return x;
  if (indices.rank() != x.rank()) return Unsupported("the index has another rank than the tensor");
  const Term keys = Compute({indices}, indices.shape(), [&](TeInputs in, te::Indices i) {
    return FlattenIndex(Replace(i, {axis}, {CheckedKey({in[0](i)}, {x.dim(axis)})}), x.shape());
  });
  Term updates = c.Operand(c.Has("src") ? "src" : "value", x.dtype());
  for (int d = 0; d < std::min(updates.rank(), x.rank()); ++d) {
    updates = Slice(updates, d, 0, indices.dim(d));
  }
  return Scatter(x, x.rank(), keys, BroadcastTo(updates, indices.shape()), combiner);
}

Term ScatterReduce(const NodeContext& c) {
  const std::map<std::string, std::string> combiners = {
      {"sum", "add"}, {"prod", "mul"}, {"amax", "max"}, {"amin", "min"}};
  const auto combiner = combiners.find(c.String("reduce"));
  if (combiner == combiners.end() || !c.Flag("include_self")) {
    return Unsupported("it takes a mean, or leaves out the tensor's own elements");
  }
  return ScatterElements(c, combiner->second);
}

using C = const NodeContext&;

constexpr Converter kConverters[] = {
    {"embedding", [](C c) { return Take(c.input("weight", 1), c.input("indices"), 0); }},
    {"gather", GatherElements},
    {"index.Tensor", Index},
    {"index_put", IndexPut},
    {"index_select",
     [](C c) { return Take(c.input(), c.input("index"), c.Axis("dim", c.input().rank())); }},
    {"scatter.src scatter.value", [](C c) { return ScatterElements(c, "replace"); }},
    {"scatter_add", [](C c) { return ScatterElements(c, "add"); }},
    {"scatter_reduce.two", ScatterReduce},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
