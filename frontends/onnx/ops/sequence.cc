// Sequences and optionals.

#include <utility>

#include "frontends/common/loop.h"
#include "frontends/common/value.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

const Sequence& SequenceInput(NodeContext& c) { return *c.value(0).sequence(); }

template <typename T>
ValueOutputs One(absl::StatusOr<T> value) {
  ABSL_RETURN_IF_ERROR(value.status());
  return Values{*std::move(value)};
}

// The position in an input, or else `fallback`, counted from the front. It must be below `end`.
absl::StatusOr<Expr> Position(NodeContext& c, int input, const Expr& fallback, const Expr& end) {
  Expr position = fallback;
  if (c.has_input(input)) {
    ABSL_ASSIGN_OR_RETURN(position, c.emitter().ReadScalar(c.input(input)));
    position = Select(Lt(position, 0), position + SequenceInput(c).length(), position);
  }
  const absl::Status status =
      c.Require(InRange(position, end), "the position is out of range for the sequence");
  if (!status.ok()) return absl::OutOfRangeError(status.message());
  return ir::Simplify(position);
}

ValueOutputs ConvertSequenceEmpty(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, c.Type("dtype", DType::kF32));
  return One(Sequence::List(c.emitter(), dtype, {}));
}

ValueOutputs ConvertSequenceConstruct(NodeContext& c) {
  return One(Sequence::List(c.emitter(), c.input().dtype(), c.inputs()));
}

Term ConvertSequenceAt(NodeContext& c) {
  const Sequence& sequence = SequenceInput(c);
  ABSL_ASSIGN_OR_RETURN(const Expr position, Position(c, 1, 0, sequence.length()));
  return sequence.At(position);
}

ValueOutputs ConvertSequenceInsert(NodeContext& c) {
  const Sequence& sequence = SequenceInput(c);
  const Expr length = sequence.length();
  ABSL_ASSIGN_OR_RETURN(const Expr position, Position(c, 2, length, length + 1));
  return One(sequence.Insert(position, c.input(1)));
}

ValueOutputs ConvertSequenceErase(NodeContext& c) {
  const Sequence& sequence = SequenceInput(c);
  const Expr length = sequence.length();
  ABSL_ASSIGN_OR_RETURN(const Expr position, Position(c, 1, length - 1, length));
  return One(sequence.Erase(position));
}

// Emits a loop that makes `count` tensors for each sequence.
absl::StatusOr<std::vector<Sequence>> Generate(Emitter& emitter, const Expr& count,
                                               absl::FunctionRef<Outputs(const Expr&)> make) {
  const auto iterate = [&](const Term& index,
                           const Values&) -> absl::StatusOr<IterationOf<Values>> {
    ABSL_ASSIGN_OR_RETURN(const Expr position, emitter.ReadScalar(index));
    ABSL_ASSIGN_OR_RETURN(Terms tensors, make(position));
    return IterationOf<Values>{.stacked = std::move(tensors)};
  };
  ABSL_ASSIGN_OR_RETURN(LoopResults results, EmitValueLoop(emitter.Scalar(DType::kBool, 1),
                                                           emitter.Size(count), {}, iterate));
  return std::move(results.stacked);
}

absl::StatusOr<Sequence> GenerateOne(Emitter& emitter, const Expr& count,
                                     absl::FunctionRef<Term(const Expr&)> make) {
  ABSL_ASSIGN_OR_RETURN(
      std::vector<Sequence> sequences,
      Generate(emitter, count, [&](const Expr& position) { return Terms{make(position)}; }));
  return std::move(sequences.front());
}

// Into pieces of one size, of which the last may be smaller.
absl::StatusOr<Sequence> SplitEvenly(NodeContext& c, int axis, const Expr& size) {
  const Term& x = c.input();
  ABSL_RETURN_IF_ERROR(c.Require(Lt(0, size), "the size of a piece must be positive"));
  const Expr step = ir::Simplify(Max(size, 1));
  const Expr count = ir::Simplify(CeilDiv(x.dim(axis), step));
  if (CanProve(Eq(count * step, x.dim(axis)))) {
    Shape shape = x.shape();
    shape[axis] = step;
    shape.insert(shape.begin() + axis, count);
    return Sequence::OfRows(MoveAxis(Reshape(x, shape), axis, 0));
  }
  return GenerateOne(c.emitter(), count, [&](const Expr& i) {
    return Slice(x, axis, i * step, Min(step, x.dim(axis) - i * step));
  });
}

absl::StatusOr<Sequence> SplitBySizes(NodeContext& c, int axis) {
  Emitter& emitter = c.emitter();
  const Term& x = c.input();
  ABSL_RETURN_IF_ERROR(c.RequireRank(1, 1));
  const Term sizes = c.input(1).As(DType::kI64);
  const auto sum_before = [&](const Expr& end) {
    return emitter.ReadScalar(Reduce(Slice(sizes, 0, 0, end), "add", {0}));
  };
  ABSL_ASSIGN_OR_RETURN(const Expr total, sum_before(sizes.dim(0)));
  ABSL_RETURN_IF_ERROR(
      c.Require(Eq(total, x.dim(axis)), "the sizes of the pieces must add up to the dimension"));
  if (!sizes.dim(0).AsInt()) {
    return GenerateOne(emitter, sizes.dim(0), [&](const Expr& i) -> Term {
      ABSL_ASSIGN_OR_RETURN(const Expr start, sum_before(i));
      ABSL_ASSIGN_OR_RETURN(const Expr size, emitter.ReadScalar(At(sizes, 0, i)));
      return Slice(x, axis, start, Max(size, 0));
    });
  }
  ABSL_ASSIGN_OR_RETURN(const Exprs extents, emitter.Read(sizes));
  Terms pieces;
  Expr start = 0;
  for (const Expr& extent : extents) {
    ABSL_ASSIGN_OR_RETURN(const Expr size, emitter.Extent(extent, "the size of a piece"));
    pieces.push_back(Slice(x, axis, start, size));
    start = start + size;
  }
  return Sequence::List(emitter, x.dtype(), std::move(pieces));
}

ValueOutputs ConvertSplitToSequence(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input().rank()));
  const bool keep_dims = c.Flag("keepdims");
  if (!c.has_input(1)) {
    return One(keep_dims ? SplitEvenly(c, axis, 1)
                         : Sequence::OfRows(MoveAxis(c.input(), axis, 0)));
  }
  if (c.input(1).rank() > 0) return One(SplitBySizes(c, axis));
  ABSL_ASSIGN_OR_RETURN(const Expr size, c.emitter().ReadScalar(c.input(1)));
  return One(SplitEvenly(c, axis, size));
}

Term ConcatPacked(const Sequence& sequence, int axis) {
  Emitter& emitter = sequence.emitter();
  ABSL_ASSIGN_OR_RETURN(Shape shape, sequence.CommonShape(axis));
  if (shape[axis]) {
    shape[axis] = sequence.length() * shape[axis];
    return Reshape(MoveAxis(sequence.Stack(), 0, axis), shape);
  }
  // With the axis in front, the tensors' elements lie end to end in the result.
  const Term extents = Slice(sequence.Shapes(shape.size()), 1, axis, 1);
  ABSL_ASSIGN_OR_RETURN(const Expr total, emitter.ReadScalar(Reduce(extents, "add", {0})));
  shape.erase(shape.begin() + axis);
  const auto turn = [&](const Expr& i) { return MoveAxis(sequence.At(i), axis, 0); };
  ABSL_ASSIGN_OR_RETURN(const Sequence turned,
                        axis == 0 ? sequence : GenerateOne(emitter, sequence.length(), turn));
  return MoveAxis(Reshape(turned.Elements(), Join({Max(total, 0)}, shape)), 0, axis);
}

Term ConvertConcatFromSequence(NodeContext& c) {
  const Sequence& sequence = SequenceInput(c);
  const bool stack = c.Flag("new_axis");
  ABSL_ASSIGN_OR_RETURN(const int rank, sequence.Rank());
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", stack ? rank + 1 : rank));
  ABSL_RETURN_IF_ERROR(c.Require(Lt(0, sequence.length()), "the sequence is empty"));
  if (stack) return MoveAxis(sequence.Stack(), 0, axis);
  return sequence.list() ? Concat(*sequence.list(), axis) : ConcatPacked(sequence, axis);
}

ValueOutputs ConvertSequenceMap(NodeContext& c) {
  const auto body = c.Get<GraphPtr>("body");
  const Expr length = SequenceInput(c).length();
  for (int k = 1; k < c.input_count(); ++k) {
    if (const Sequence* other = c.value(k).sequence()) {
      ABSL_RETURN_IF_ERROR(
          c.Require(Eq(other->length(), length), "the sequences must be equally long"));
    }
  }
  const auto apply = [&](const Expr& position) -> Outputs {
    Values arguments;
    for (int k = 0; k < c.input_count(); ++k) {
      const Sequence* sequence = c.value(k).sequence();
      arguments.emplace_back(sequence ? sequence->At(position) : c.input(k));
    }
    ABSL_ASSIGN_OR_RETURN(const Values outputs, c.ConvertSubgraph(*body, arguments));
    return TensorsOf(outputs);
  };
  if (!SequenceInput(c).list() || length == 0) {
    ABSL_ASSIGN_OR_RETURN(const auto sequences, Generate(c.emitter(), length, apply));
    return Values(sequences.begin(), sequences.end());
  }

  std::vector<Terms> lists(body->outputs.size());
  for (int64_t i = 0; i < *length.AsInt(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const Terms outputs, apply(i));
    for (size_t k = 0; k < lists.size(); ++k) lists[k].push_back(outputs[k]);
  }
  Values values;
  for (const Terms& list : lists) {
    ABSL_ASSIGN_OR_RETURN(Sequence sequence, Sequence::List(c.emitter(), list[0].dtype(), list));
    values.emplace_back(std::move(sequence));
  }
  return values;
}

// What an absent optional holds.
absl::StatusOr<Value> Placeholder(NodeContext& c) {
  if (!c.Has("type")) return Invalid("it needs an input or a type");
  ABSL_ASSIGN_OR_RETURN(const DeclaredType type, c.Get("type", absl::StatusOr<DeclaredType>()));
  if (!type.kind.sequence) return Value(c.emitter().Zeros(type.dtype, Shape(type.shape.size(), 0)));
  ABSL_ASSIGN_OR_RETURN(Sequence empty, Sequence::List(c.emitter(), type.dtype, {}));
  return Value(std::move(empty));
}

ValueOutputs ConvertOptional(NodeContext& c) {
  c.Ignore("type");
  ABSL_ASSIGN_OR_RETURN(Value value, c.has_input(0) ? c.value(0) : Placeholder(c));
  value.present = c.emitter().Scalar(DType::kBool, c.has_input(0) ? 1 : 0);
  return Values{std::move(value)};
}

Term ConvertOptionalHasElement(NodeContext& c) {
  if (c.has_input(0) && c.value(0).present) return *c.value(0).present;
  return c.emitter().Scalar(DType::kBool, c.has_input(0) ? 1 : 0);
}

constexpr Converter kConverters[] = {
    {"ConcatFromSequence", ConvertConcatFromSequence},
    {"Optional", ConvertOptional},
    {"OptionalGetElement", [](NodeContext& c) { return One(c.value(0).Unwrap()); }},
    {"OptionalHasElement", ConvertOptionalHasElement},
    {"SequenceAt", ConvertSequenceAt},
    {"SequenceConstruct", ConvertSequenceConstruct},
    {"SequenceEmpty", ConvertSequenceEmpty},
    {"SequenceErase", ConvertSequenceErase},
    {"SequenceInsert", ConvertSequenceInsert},
    {"SequenceLength", [](NodeContext& c) { return c.emitter().Size(SequenceInput(c).length()); }},
    {"SequenceMap", ConvertSequenceMap},
    {"SplitToSequence", ConvertSplitToSequence},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
