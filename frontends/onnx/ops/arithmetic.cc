// Element-wise arithmetic, comparisons and logic.

#include <limits>

#include "frontends/common/formulas.h"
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
  if (c.Flag("fmod")) return Binary(ops::kRem, c.input(0), c.input(1));
  return FlooredRemainder(c.input(0), c.input(1));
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
    {"Sign", [](NodeContext& c) { return Sign(c.input()); }},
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
