#include "frontends/common/term.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "frontends/common/emitter.h"
#include "ir/analysis/polynomial.h"

namespace heddle::frontend {
namespace {

// `operand` as a term. If it is a number, `peer` is a term and gives the type.
Term Materialize(const Operand& operand, const Operand& peer) {
  if (const Term* term = std::get_if<Term>(&operand)) return *term;
  const Term& typed = std::get<Term>(peer);
  if (!typed.ok()) return typed;
  return typed.emitter().Scalar(typed.dtype(), std::get<double>(operand));
}

void SimplifyAll(Exprs& exprs) {
  for (Expr& e : exprs) e = ir::Simplify(e);
}

}  // namespace

Emitter& Term::emitter() const {
  if (!ok()) throw FailedTerm{status()};
  return *emitter_;
}

const ir::Type& Term::type() const {
  if (!ok()) throw FailedTerm{status()};
  return (*value_)->type;
}

Term Term::As(DType to) const {
  if (!ok() || dtype() == to) return *this;
  return Apply(ops::kCast, {*this}, {{"to", to}});
}

Term Term::Like(const Expr& size) const {
  if (!ok()) return *this;
  return emitter().Size(size).As(dtype());
}

absl::Status StatusOf(const Terms& terms) {
  const auto failed = std::ranges::find_if_not(terms, &Term::ok);
  return failed == terms.end() ? absl::OkStatus() : failed->status();
}

Term Apply(const ir::OpDef& op, const Terms& operands, ir::Attrs attrs) {
  ABSL_RETURN_IF_ERROR(StatusOf(operands));
  return operands.front().emitter().Emit(op, operands, std::move(attrs));
}

Term Binary(const ir::OpDef& op, const Operand& a, const Operand& b) {
  return Apply(op, {Materialize(a, b), Materialize(b, a)});
}

Term Select(const Term& condition, const Operand& a, const Operand& b) {
  return Apply(ops::kSelect, {condition, Materialize(a, b), Materialize(b, a)});
}

DType Widened(DType dtype) { return IsFloat(dtype) && BitWidth(dtype) < 32 ? DType::kF32 : dtype; }

Term Widen(const Term& x) { return x.ok() ? x.As(Widened(x.dtype())) : x; }

Term Reshape(const Term& x, Shape shape) {
  SimplifyAll(shape);
  if (!x.ok() || x.shape() == shape) return x;
  return Apply(ops::kReshape, {x}, {{"shape", std::move(shape)}});
}

Term Transpose(const Term& x, Ints perm) {
  if (!x.ok() || perm == AxisRange(0, x.rank())) return x;
  return Apply(ops::kTranspose, {x}, {{"perm", std::move(perm)}});
}

Term BroadcastTo(const Term& x, Shape shape) {
  SimplifyAll(shape);
  if (!x.ok() || x.shape() == shape) return x;
  return Apply(ops::kBroadcast, {x}, {{"shape", std::move(shape)}});
}

Term Slice(const Term& x, int axis, const Expr& start, const Expr& extent, const Expr& step) {
  if (!x.ok()) return x;
  Exprs starts(x.rank(), 0);
  Exprs steps(x.rank(), 1);
  Shape shape = x.shape();
  starts[axis] = ir::Simplify(start);
  steps[axis] = step;
  shape[axis] = ir::Simplify(extent);
  if (shape == x.shape() && starts[axis] == 0 && step == 1) return x;
  return Apply(ops::kSlice, {x}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
}

Term Reverse(const Term& x, int axis) {
  return x.ok() ? Slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1) : x;
}

Term MoveAxis(const Term& x, int from, int to) {
  if (!x.ok()) return x;
  Ints perm = AxisRange(0, x.rank());
  perm.erase(perm.begin() + from);
  perm.insert(perm.begin() + to, from);
  return Transpose(x, std::move(perm));
}

Term InsertAxis(const Term& x, int axis) {
  if (!x.ok()) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, std::move(shape));
}

Term RemoveAxis(const Term& x, int axis) {
  if (!x.ok()) return x;
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return Reshape(x, std::move(shape));
}

Term At(const Term& x, int axis, const Expr& position) {
  return RemoveAxis(Slice(x, axis, position, 1), axis);
}

Term AppendAxes(const Term& x, int count) {
  return x.ok() ? Reshape(x, Join(x.shape(), Shape(count, 1))) : x;
}

Term Concat(const Terms& parts, int axis) {
  if (parts.size() == 1) return parts.front();
  ABSL_RETURN_IF_ERROR(StatusOf(parts));
  // Every part's place, and every later index, would repeat a long sum of lengths. So such parts
  // are joined in groups, whose lengths get names.
  constexpr size_t kLongestSum = 8;
  absl::flat_hash_set<Expr> lengths;
  for (const Term& part : parts) {
    if (axis < part.rank() && !part.dim(axis).AsInt()) lengths.insert(part.dim(axis));
  }
  if (lengths.size() > kLongestSum) {
    Terms groups;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = first + std::min<int64_t>(kLongestSum, parts.end() - first);
      groups.push_back(Concat({std::exchange(first, last), last}, axis));
    }
    return Concat(groups, axis);
  }
  const Term joined = Apply(ops::kConcat, parts, {{"axis", int64_t{axis}}});
  if (!joined.ok() || ir::Polynomial::Of(joined.dim(axis)).terms().size() < kLongestSum)
    return joined;
  Shape shape = joined.shape();
  ABSL_ASSIGN_OR_RETURN(shape[axis], joined.emitter().Abbreviate(shape[axis]));
  return Reshape(joined, shape);
}

Term Gather(const Term& x, const Term& indices, int axis) {
  return Apply(ops::kGather, {x, indices}, {{"axis", int64_t{axis}}});
}

Term ScatterSlices(const Term& x, int depth, const Term& keys, const Term& updates,
                   std::string combiner) {
  ABSL_RETURN_IF_ERROR(StatusOf({x, keys, updates}));
  const Expr count = keys.type().size();
  const Expr width = Product(Dims(x.shape(), depth, x.rank()));
  const Terms flat = {Reshape(x, {Product(Dims(x.shape(), 0, depth)), width}),
                      Reshape(keys, {count}), Reshape(updates, {count, width})};
  return Reshape(Apply(ops::kScatter, flat, {{"combiner", std::move(combiner)}}), x.shape());
}

Term Reduce(const Term& x, std::string combiner, Ints axes) {
  if (axes.empty()) return x;
  return Apply(ops::kReduce, {x}, {{"combiner", std::move(combiner)}, {"axes", std::move(axes)}});
}

Term Mean(const Term& x, const Ints& axes) {
  if (!x.ok() || axes.empty()) return x;
  Expr count = 1;
  for (const int64_t axis : axes) count = count * x.dim(axis);
  const Term sum = Reduce(Widen(x), "add", axes);
  return (sum / sum.Like(count)).As(x.dtype());
}

Term MatrixProduct(const Term& a, const Term& b) {
  ABSL_RETURN_IF_ERROR(StatusOf({a, b}));
  Term y = Matmul(a.rank() == 1 ? InsertAxis(a, 0) : a, b.rank() == 1 ? InsertAxis(b, 1) : b);
  if (y.ok() && a.rank() == 1) y = RemoveAxis(y, y.rank() - 2);
  if (y.ok() && b.rank() == 1) y = RemoveAxis(y, y.rank() - 1);
  return y;
}

Term Compute(const Terms& operands, const Shape& shape,
             absl::FunctionRef<Expr(TeInputs, te::Indices)> body) {
  ABSL_RETURN_IF_ERROR(StatusOf(operands));
  std::vector<ir::Value*> values;
  for (const Term& operand : operands) values.push_back(*operand.result());
  Shape simplified = shape;
  SimplifyAll(simplified);

  const auto define = [&](ir::OpContext& context) -> ir::Tensors {
    const auto element = [&](te::Indices i) { return body(context.inputs(), i); };
    return std::vector{te::Compute("y", simplified, element)};
  };
  Emitter& emitter = operands.front().emitter();
  ABSL_ASSIGN_OR_RETURN(const ir::Node* node, emitter.builder().Compute(std::move(values), define));
  return {emitter, node->result()};
}

Ints AxisRange(int begin, int end) {
  Ints axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Shape Dims(const Shape& shape, int begin, int end) {
  return {shape.begin() + begin, shape.begin() + end};
}

Exprs Join(Exprs a, const Exprs& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace heddle::frontend
