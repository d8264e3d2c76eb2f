// Lets converters write graph IR as formulas:
//
//   Term softsign = x / (Abs(x) + 1);
//
// Each operation emits one core op at once, or passes on the first error among its operands.

#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/builder.h"
#include "ir/ops.h"

namespace heddle::frontend {

class Emitter;

namespace ops = ir::ops;
using ir::Expr;
using ir::Exprs;
using ir::Ints;
using ir::Shape;

// Abandons a converter that looks at a term which could not be built, and becomes its node's error.
// Even a cast can pass a limit, so no converter could rule this out by itself.
struct FailedTerm {
  absl::Status status;
};

template <typename Body>
auto CatchFailedTerm(Body body) -> decltype(body()) try {
  return body();
} catch (const FailedTerm& failure) {
  return failure.status;
}

// A value of the graph that is being built, or why it could not be built.
class Term {
 public:
  Term(Emitter& emitter, ir::Result value) : emitter_(&emitter), value_(std::move(value)) {}
  // Implicit, so that a function that returns a Term can return an error.
  template <std::convertible_to<absl::Status> Error>
  Term(Error error) : value_(absl::Status(std::move(error))) {}

  bool ok() const { return value_.ok(); }
  const absl::Status& status() const { return value_.status(); }
  const ir::Result& result() const { return value_; }

  // If the term is not ok(), these throw its error as a FailedTerm.
  Emitter& emitter() const;
  const ir::Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  const Expr& dim(int64_t axis) const { return shape()[axis]; }
  int rank() const { return type().rank(); }

  // This value in another element type.
  Term As(DType dtype) const;
  // A size, as a scalar of this value's element type.
  Term Like(const Expr& size) const;

 private:
  Emitter* emitter_ = nullptr;
  ir::Result value_;
};

using Terms = std::vector<Term>;
using Outputs = absl::StatusOr<Terms>;

// A term, or a number, which takes the element type of the operand beside it.
struct Operand : std::variant<Term, double> {
  Operand(const Term& term) : variant(term) {}
  Operand(double number) : variant(std::in_place_type<double>, number) {}
};

// The first error among `terms`.
absl::Status StatusOf(const Terms& terms);

// There must be at least one operand.
Term Apply(const ir::OpDef& op, const Terms& operands, ir::Attrs attrs = {});
Term Binary(const ir::OpDef& op, const Operand& a, const Operand& b);

inline Term operator+(const Operand& a, const Operand& b) { return Binary(ops::kAdd, a, b); }
inline Term operator-(const Operand& a, const Operand& b) { return Binary(ops::kSub, a, b); }
inline Term operator*(const Operand& a, const Operand& b) { return Binary(ops::kMul, a, b); }
inline Term operator/(const Operand& a, const Operand& b) { return Binary(ops::kDiv, a, b); }
inline Term Min(const Operand& a, const Operand& b) { return Binary(ops::kMin, a, b); }
inline Term Max(const Operand& a, const Operand& b) { return Binary(ops::kMax, a, b); }
inline Term Pow(const Operand& a, const Operand& b) { return Binary(ops::kPow, a, b); }
inline Term And(const Operand& a, const Operand& b) { return Binary(ops::kAnd, a, b); }
inline Term Or(const Operand& a, const Operand& b) { return Binary(ops::kOr, a, b); }
inline Term Eq(const Operand& a, const Operand& b) { return Binary(ops::kEq, a, b); }
inline Term Lt(const Operand& a, const Operand& b) { return Binary(ops::kLt, a, b); }
inline Term Le(const Operand& a, const Operand& b) { return Binary(ops::kLe, a, b); }
inline Term operator-(const Term& x) { return Apply(ops::kNeg, {x}); }
inline Term Not(const Term& x) { return Apply(ops::kNot, {x}); }
inline Term Abs(const Term& x) { return Apply(ops::kAbs, {x}); }
inline Term Floor(const Term& x) { return Apply(ops::kFloor, {x}); }
inline Term Ceil(const Term& x) { return Apply(ops::kCeil, {x}); }
inline Term Round(const Term& x) { return Apply(ops::kRound, {x}); }
inline Term Sqrt(const Term& x) { return Apply(ops::kSqrt, {x}); }
inline Term Exp(const Term& x) { return Apply(ops::kExp, {x}); }
inline Term Log(const Term& x) { return Apply(ops::kLog, {x}); }
inline Term Tanh(const Term& x) { return Apply(ops::kTanh, {x}); }
inline Term Sigmoid(const Term& x) { return Apply(ops::kSigmoid, {x}); }
inline Term Clamp(const Term& x, const Operand& low, const Operand& high) {
  return Min(Max(x, low), high);
}
Term Select(const Term& condition, const Operand& a, const Operand& b);

// The type to compute in: f32 for a 16-bit float, and otherwise the type itself.
DType Widened(DType dtype);
Term Widen(const Term& x);

// A view that would change nothing emits nothing.
Term Reshape(const Term& x, Shape shape);
Term Transpose(const Term& x, Ints perm);
Term BroadcastTo(const Term& x, Shape shape);
Term Slice(const Term& x, int axis, const Expr& start, const Expr& extent, const Expr& step = 1);
Term Reverse(const Term& x, int axis);
// Moves one axis, and keeps the order of the others.
Term MoveAxis(const Term& x, int from, int to);
Term InsertAxis(const Term& x, int axis);
Term RemoveAxis(const Term& x, int axis);
// The part of `x` at one position along `axis`, without that axis.
Term At(const Term& x, int axis, const Expr& position);
// Appends `count` axes of extent 1, so that `x` broadcasts against earlier axes of another value.
Term AppendAxes(const Term& x, int count);
// Views a tensor of one element as a scalar.
inline Term AsScalar(const Term& x) { return Reshape(x, {}); }

Term Concat(const Terms& parts, int axis);
Term Gather(const Term& x, const Term& indices, int axis);
// A key is a row-major position in the first `depth` dimensions of `x`, and has an update for the
// rest.
Term ScatterSlices(const Term& x, int depth, const Term& keys, const Term& updates,
                   std::string combiner);
Term Reduce(const Term& x, std::string combiner, Ints axes);
// Like Reduce, it keeps the axes with extent 1.
Term Mean(const Term& x, const Ints& axes);
inline Term Matmul(const Term& a, const Term& b) { return Apply(ops::kMatmul, {a, b}); }
// As in NumPy: a vector on either side is a matrix whose extra axis the result lacks.
Term MatrixProduct(const Term& a, const Term& b);

using TeInputs = const std::vector<te::Tensor>&;
// Emits a tensor expression over `operands`, which must not be empty.
Term Compute(const Terms& operands, const Shape& shape,
             absl::FunctionRef<Expr(TeInputs, te::Indices)> body);

// begin, ..., end - 1.
Ints AxisRange(int begin, int end);
// The dimensions from `begin` up to `end`.
Shape Dims(const Shape& shape, int begin, int end);
// `a`, then `b`.
Exprs Join(Exprs a, const Exprs& b);

}  // namespace heddle::frontend
