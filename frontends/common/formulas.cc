#include "frontends/common/formulas.h"

#include <cmath>
#include <numbers>
#include <string>
#include <utility>

namespace heddle::frontend {

Term Gelu(const Term& x, bool approximate) {
  const Term odd = approximate ? Tanh((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi))
                               : Apply(ops::kErf, {x * (1 / std::numbers::sqrt2)});
  return x * 0.5 * (odd + 1);
}

Term Sign(const Term& x) {
  return Select(Lt(0, x), 1, IsUnsigned(x.dtype()) ? x : Select(Lt(x, 0), -1, x));
}

Term FlooredRemainder(const Term& x, const Term& divisor) {
  Term remainder = Binary(ops::kRem, x, divisor);
  if (IsUnsigned(divisor.dtype())) return remainder;
  const Term signs_differ = Binary(ops::kXor, Lt(remainder, 0), Lt(divisor, 0));
  const Term floored =
      Select(And(signs_differ, Not(Eq(remainder, 0))), remainder + divisor, remainder);
  if (!IsFloat(divisor.dtype())) return floored;
  return Select(Eq(floored, 0), Select(Lt(divisor, 0), -Abs(floored), Abs(floored)), floored);
}

// By squaring, since a double cannot hold every i64.
Term IntegerPower(const Term& base, const Term& exponent) {
  const auto has_bit = [&](int bit) { return Not(Eq(And(exponent, 1 << bit), 0)); };
  Term square = base;
  Term power = Select(has_bit(0), square, 1);
  // Six bits do: any larger exponent overflows, unless the base is 0, 1 or -1.
  for (int bit = 1; bit < 6; ++bit) {
    square = square * square;
    power = power * Select(has_bit(bit), square, 1);
  }
  const Term in_range = And(Le(0, exponent), Lt(exponent, 64));
  return Select(Or(in_range, Eq(Abs(base), 1)), power, 0);
}

Term ArgReduce(const Term& x, ir::ExprKind combiner, int64_t axis, bool last) {
  return Apply(
      ops::kArgReduce, {x},
      {{"combiner", std::string(Name(combiner))}, {"axis", axis}, {"last", int64_t{last}}});
}

Term Variance(const Term& x, const Term& mean, const Ints& axes) {
  const Term centered = x - mean;
  return Mean(centered * centered, axes);
}

Term Normalize(const Term& x, Ints axes, double epsilon) {
  return Apply(ops::kNormalize, {x}, {{"axes", std::move(axes)}, {"epsilon", epsilon}});
}

Expr CheckedKey(Exprs indices, const Shape& shape) {
  Expr valid = ir::Bool(true);
  for (size_t d = 0; d < shape.size(); ++d) {
    indices[d] = Select(Lt(indices[d], 0), indices[d] + shape[d], indices[d]);
    valid = And(valid, InRange(indices[d], shape[d]));
  }
  const std::string message = "an index is out of range for the dimensions " + ir::ToString(shape);
  return If(valid, FlattenIndex(indices, shape), ir::Fail(DType::kI64, message));
}

}  // namespace heddle::frontend
