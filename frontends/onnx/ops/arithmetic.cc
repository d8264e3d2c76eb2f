// Element-wise arithmetic, comparisons and logic.

#include <limits>

#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

template <const ir::OpDef& Op>
Term ConvertUnary(NodeContext& c) {
  return Apply(Op, {c.input()});
}

// The second operand. Before opset 7, `axis` says where it lines up with the first.
Term SecondOperand(NodeContext& c) {
  const Term& b = c.input(1);
  c.Ignore("broadcast");  // It only permits the shapes to differ.
  if (!c.Has("axis")) return b;
  ABSL_ASSIGN_OR_RETURN(const int axis, c.Axis("axis", c.input(0).rank()));
  const int trailing = c.input(0).rank() - axis - b.rank();
  if (trailing < 0) return Invalid("the second input does not fit the first from axis ", axis);
  return AppendAxes(b, trailing);
}

template <const ir::OpDef& Op>
Term ConvertBinary(NodeContext& c) {
  return Binary(Op, c.input(0), SecondOperand(c));
}

// Exporters find one dimension by dividing a size by others. That stays a size.
Term ConvertDiv(NodeContext& c) {
  const Term b = SecondOperand(c);
  const Term quotient = c.input(0) / b;
  if (!quotient.ok() || quotient.dtype() != DType::kI64 || quotient.type().size() != 1)
    return quotient;
  Emitter& emitter = c.emitter();
  const std::optional<Exprs> x = emitter.Known(c.input(0));
  const std::optional<Exprs> y = emitter.Known(b);
  if (!x || !y || y->front().AsInt()) return quotient;
  ABSL_RETURN_IF_ERROR(c.Require(Ne(y->front(), 0), "an integer is divided by zero"));
  const bool floors = ir::CanProve(And(Le(0, x->front()), Le(0, y->front())));
  const Expr size = floors ? FloorDiv(x->front(), y->front()) : x->front() / y->front();
  return Reshape(emitter.Size(ir::Simplify(size)), quotient.shape());
}

template <const ir::OpDef& Op>
Term ConvertSwapped(NodeContext& c) {
  return Binary(Op, SecondOperand(c), c.input(0));
}

template <const ir::OpDef& Op>
Term ConvertVariadic(NodeContext& c) {
  Term y = c.input(0);
  for (const Term& x : c.inputs(1)) y = Binary(Op, y, x);
  return y;
}

Term ConvertMean(NodeContext& c) {
  Term sum = Widen(c.input(0));
  for (const Term& x : c.inputs(1)) sum = sum + Widen(x);
  return (sum / c.input_count()).As(c.input().dtype());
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

Term ConvertPow(NodeContext& c) {
  const Term& base = c.input(0);
  const Term exponent = SecondOperand(c);
  ABSL_RETURN_IF_ERROR(exponent.status());
  if (!IsFloat(base.dtype()) && !IsFloat(exponent.dtype())) return IntegerPower(base, exponent);
  DType common = IsFloat(base.dtype()) ? base.dtype() : DType::kF64;
  if (exponent.dtype() != common) common = Widened(common);
  return Pow(base.As(common), exponent.As(common)).As(base.dtype());
}

Term ConvertMod(NodeContext& c) {
  const Term& divisor = c.input(1);
  Term remainder = Binary(ops::kRem, c.input(0), divisor);
  if (c.Flag("fmod") || IsUnsigned(divisor.dtype())) return remainder;
  const Term signs_differ = Binary(ops::kXor, Lt(remainder, 0), Lt(divisor, 0));
  const Term floored =
      Select(And(signs_differ, Not(Eq(remainder, 0))), remainder + divisor, remainder);
  if (!IsFloat(divisor.dtype())) return floored;
  return Select(Eq(floored, 0), Select(Lt(divisor, 0), -Abs(floored), Abs(floored)), floored);
}

Term ConvertSign(NodeContext& c) {
  const Term& x = c.input();
  return Select(Lt(0, x), 1, IsUnsigned(x.dtype()) ? x : Select(Lt(x, 0), -1, x));
}

Term ConvertIsInf(NodeContext& c) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Term x = Widen(c.input());
  const bool negative = c.Flag("detect_negative");
  const bool positive = c.Flag("detect_positive");
  if (negative && positive) return Eq(Abs(x), kInfinity);
  if (negative || positive) return Eq(x, negative ? -kInfinity : kInfinity);
  return c.emitter().Zeros(DType::kBool, x.shape());
}

Term ConvertBitShift(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const std::string direction, c.Choice("direction", {"LEFT", "RIGHT"}));
  return Binary(direction == "LEFT" ? ops::kShl : ops::kShr, c.input(0), c.input(1));
}

constexpr Converter kConverters[] = {
    {"Abs", ConvertUnary<ops::kAbs>},
    {"Acos", ConvertUnary<ops::kAcos>},
    {"Acosh", ConvertUnary<ops::kAcosh>},
    {"Add", ConvertBinary<ops::kAdd>},
    {"And", ConvertBinary<ops::kAnd>},
    {"Asin", ConvertUnary<ops::kAsin>},
    {"Asinh", ConvertUnary<ops::kAsinh>},
    {"Atan", ConvertUnary<ops::kAtan>},
    {"Atanh", ConvertUnary<ops::kAtanh>},
    {"BitShift", ConvertBitShift},
    {"BitwiseAnd", ConvertBinary<ops::kAnd>},
    {"BitwiseNot", ConvertUnary<ops::kNot>},
    {"BitwiseOr", ConvertBinary<ops::kOr>},
    {"BitwiseXor", ConvertBinary<ops::kXor>},
    {"Ceil", ConvertUnary<ops::kCeil>},
    {"Cos", ConvertUnary<ops::kCos>},
    {"Cosh", ConvertUnary<ops::kCosh>},
    {"Div", ConvertDiv},
    {"Equal", ConvertBinary<ops::kEq>},
    {"Erf", ConvertUnary<ops::kErf>},
    {"Exp", ConvertUnary<ops::kExp>},
    {"Floor", ConvertUnary<ops::kFloor>},
    {"Greater", ConvertSwapped<ops::kLt>},
    {"GreaterOrEqual", ConvertSwapped<ops::kLe>},
    {"IsInf", ConvertIsInf},
    {"IsNaN", [](NodeContext& c) { return Not(Eq(Widen(c.input()), Widen(c.input()))); }},
    {"Less", ConvertBinary<ops::kLt>},
    {"LessOrEqual", ConvertBinary<ops::kLe>},
    {"Log", ConvertUnary<ops::kLog>},
    {"Max", ConvertVariadic<ops::kMax>},
    {"Mean", ConvertMean},
    {"Min", ConvertVariadic<ops::kMin>},
    {"Mod", ConvertMod},
    {"Mul", ConvertBinary<ops::kMul>},
    {"Neg", ConvertUnary<ops::kNeg>},
    {"Not", ConvertUnary<ops::kNot>},
    {"Or", ConvertBinary<ops::kOr>},
    {"Pow", ConvertPow},
    {"Reciprocal", [](NodeContext& c) { return 1 / c.input(); }},
    {"Round", ConvertUnary<ops::kRound>},
    {"Sigmoid", ConvertUnary<ops::kSigmoid>},
    {"Sign", ConvertSign},
    {"Sin", ConvertUnary<ops::kSin>},
    {"Sinh", ConvertUnary<ops::kSinh>},
    {"Sqrt", ConvertUnary<ops::kSqrt>},
    {"Sub", ConvertBinary<ops::kSub>},
    {"Sum", ConvertVariadic<ops::kAdd>},
    {"Tan", ConvertUnary<ops::kTan>},
    {"Tanh", ConvertUnary<ops::kTanh>},
    {"Where", [](NodeContext& c) { return Apply(ops::kSelect, c.inputs()); }},
    {"Xor", ConvertBinary<ops::kXor>},
    {"ai.onnx.ml.Binarizer",
     [](NodeContext& c) {
       return Lt(c.Float("threshold"), c.input().As(DType::kF64)).As(c.input().dtype());
     }},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
