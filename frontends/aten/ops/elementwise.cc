// Element-wise arithmetic, comparisons, logic and activations.

#include <limits>
#include <numbers>

#include "frontends/aten/converter.h"
#include "frontends/common/formulas.h"

namespace heddle::frontend::aten {
namespace {

template <const ir::OpDef& Op>
Term Unary(const NodeContext& c) {
  return Apply(Op, {c.Promoted()});
}

template <const ir::OpDef& Op>
Term Rounding(const NodeContext& c) {
  return IsFloat(c.dtype()) ? Unary<Op>(c) : c.input();
}

Term Truncate(const Term& x) {
  return IsFloat(x.dtype()) ? Select(Lt(x, 0), Ceil(x), Floor(x)) : x;
}

// `OnBools` is what the op comes to when its result is a bool.
template <const ir::OpDef& Op, const ir::OpDef& OnBools = Op>
Term Arithmetic(const NodeContext& c) {
  const Term other = c.Promoted("other");
  return Binary(c.dtype() == DType::kBool ? OnBools : Op, c.Promoted(),
                c.Has("alpha") ? c.Scaled(other, "alpha") : other);
}

Term Divide(const NodeContext& c) {
  if (!c.Has("rounding_mode")) return Arithmetic<ops::kDiv>(c);
  const Term a = c.Promoted();
  const Term b = c.Promoted("other");
  if (c.String("rounding_mode") == "trunc") return Truncate((a / b).As(c.dtype()));
  // Flooring a rounded quotient could land on the integer above.
  const Term remainder = Binary(ops::kRem, a, b);
  const Term is_above = And(Binary(ops::kXor, Lt(remainder, 0), Lt(b, 0)), Not(Eq(remainder, 0)));
  const Term quotient = (a - remainder) / b - is_above.As(a.dtype());
  return IsFloat(a.dtype()) ? Select(Eq(b, 0), a / b, Round(quotient)) : quotient;
}

Term Power(const NodeContext& c) {
  const Term x = c.Promoted();
  if (c.Is("exponent", 2)) return x * x;
  if (c.Is("exponent", 3)) return x * x * x;
  if (!IsFloat(x.dtype())) return IntegerPower(x, c.Promoted("exponent"));
  if (c.Is("exponent", 0.5)) return Sqrt(x);
  if (c.Is("exponent", -0.5)) return 1 / Sqrt(x);
  return Pow(x, c.Promoted("exponent"));
}

// The schemas do not have "common_type". It is what PyTorch promotes the two operands to.
template <const ir::OpDef& Op, bool Swapped = false>
Term Compare(const NodeContext& c) {
  const std::optional<DType> common = ParseDType(c.String("common_type"));
  if (!common) return Invalid("it compares in an unknown type");
  const auto operand = [&](bool second) {
    const Term x = c.Operand(second ? "other" : "self", *common);
    return *common == DType::kBool ? x.As(DType::kU8) : Widen(x);
  };
  const Term left = operand(Swapped);
  return Binary(Op, left, operand(!Swapped));
}

template <const ir::OpDef& Op>
Term Logic(const NodeContext& c) {
  const Term left = c.Operand("self", DType::kBool);
  return Binary(Op, left, c.Operand("other", DType::kBool));
}

Term Limit(const NodeContext& c, std::string_view low, std::string_view high) {
  const Term x = c.Has(low) ? Max(c.Promoted(), c.Promoted(low)) : c.Promoted();
  return c.Has(high) ? Min(x, c.Promoted(high)) : x;
}

Term Elu(const NodeContext& c) {
  const Term x = c.Promoted();
  const Term below = c.Scaled(Apply(ops::kExpm1, {c.Scaled(x, "input_scale")}), "alpha");
  return c.Scaled(Select(Lt(0, x), x, below), "scale");
}

Term LeakyRelu(const NodeContext& c) {
  const Term x = c.Promoted();
  return Select(Lt(0, x), x, c.Scaled(x, "negative_slope"));
}

Term IsInf(const NodeContext& c) {
  const Term x = Widen(c.input());
  if (!IsFloat(x.dtype())) return c.emitter().Zeros(DType::kBool, x.shape());
  return Eq(Abs(x), std::numeric_limits<double>::infinity());
}

Term Where(const NodeContext& c) {
  return Apply(ops::kSelect, {c.Operand("condition", DType::kBool), c.Operand("self", c.dtype()),
                              c.Operand("other", c.dtype())});
}

using C = const NodeContext&;

constexpr Converter kConverters[] = {
    {"abs", Unary<ops::kAbs>},
    {"acos", Unary<ops::kAcos>},
    {"acosh", Unary<ops::kAcosh>},
    {"add.Tensor add.Scalar", Arithmetic<ops::kAdd, ops::kOr>},
    {"asin", Unary<ops::kAsin>},
    {"asinh", Unary<ops::kAsinh>},
    {"atan", Unary<ops::kAtan>},
    {"atanh", Unary<ops::kAtanh>},
    {"bitwise_and.Tensor bitwise_and.Scalar", Arithmetic<ops::kAnd>},
    {"bitwise_not", Unary<ops::kNot>},
    {"bitwise_or.Tensor bitwise_or.Scalar", Arithmetic<ops::kOr>},
    {"bitwise_xor.Tensor bitwise_xor.Scalar", Arithmetic<ops::kXor>},
    {"ceil", Rounding<ops::kCeil>},
    {"clamp clamp.Tensor", [](C c) { return Limit(c, "min", "max"); }},
    {"cos", Unary<ops::kCos>},
    {"cosh", Unary<ops::kCosh>},
    {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode true_divide.Tensor", Divide},
    {"elu", Elu},
    {"eq.Tensor eq.Scalar", Compare<ops::kEq>},
    {"erf", Unary<ops::kErf>},
    {"exp", Unary<ops::kExp>},
    {"exp2", [](C c) { return Pow(2, c.Promoted()); }},
    {"expm1", Unary<ops::kExpm1>},
    {"floor", Rounding<ops::kFloor>},
    {"fmod.Tensor fmod.Scalar", Arithmetic<ops::kRem>},
    {"ge.Tensor ge.Scalar", Compare<ops::kLe, true>},
    {"gelu", [](C c) { return Gelu(c.Promoted(), c.String("approximate") == "tanh"); }},
    {"gt.Tensor gt.Scalar", Compare<ops::kLt, true>},
    {"hardtanh", [](C c) { return Limit(c, "min_val", "max_val"); }},
    {"isinf", IsInf},
    {"isnan", [](C c) { return Not(Eq(Widen(c.input()), Widen(c.input()))); }},
    {"le.Tensor le.Scalar", Compare<ops::kLe>},
    {"leaky_relu", LeakyRelu},
    {"log", Unary<ops::kLog>},
    {"log10", [](C c) { return Log(c.Operand("self", DType::kF64)) / std::numbers::ln10; }},
    {"log1p", Unary<ops::kLog1p>},
    {"log2", [](C c) { return Log(c.Operand("self", DType::kF64)) / std::numbers::ln2; }},
    {"logical_and", Logic<ops::kAnd>},
    {"logical_not", Unary<ops::kNot>},
    {"logical_or", Logic<ops::kOr>},
    {"logical_xor", Logic<ops::kXor>},
    {"lt.Tensor lt.Scalar", Compare<ops::kLt>},
    {"maximum", Arithmetic<ops::kMax, ops::kOr>},
    {"minimum", Arithmetic<ops::kMin, ops::kAnd>},
    {"mul.Tensor mul.Scalar", Arithmetic<ops::kMul, ops::kAnd>},
    {"ne.Tensor ne.Scalar", [](C c) { return Not(Compare<ops::kEq>(c)); }},
    {"neg", Unary<ops::kNeg>},
    {"pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", Power},
    {"reciprocal", [](C c) { return 1 / c.Promoted(); }},
    {"relu", [](C c) { return Max(0, c.input()); }},
    {"remainder.Tensor remainder.Scalar",
     [](C c) { return FlooredRemainder(c.Promoted(), c.Promoted("other")); }},
    {"round", Rounding<ops::kRound>},
    {"rsqrt", [](C c) { return 1 / Sqrt(c.Promoted()); }},
    {"sigmoid", Unary<ops::kSigmoid>},
    {"sign", [](C c) { return Select(Eq(c.input(), c.input()), Sign(c.input()), 0); }},
    {"sin", Unary<ops::kSin>},
    {"sinh", Unary<ops::kSinh>},
    {"sqrt", Unary<ops::kSqrt>},
    {"sub.Tensor sub.Scalar", Arithmetic<ops::kSub>},
    {"tan", Unary<ops::kTan>},
    {"tanh", Unary<ops::kTanh>},
    {"trunc", [](C c) { return Truncate(c.Promoted()); }},
    {"where.self", Where},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
