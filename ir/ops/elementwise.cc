#include "ir/ops/broadcast.h"
#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

Tensors DefineElementwise(ExprKind kind, OpContext& context) {
  Shape shape;
  std::vector<Expr> samples;
  for (const te::Tensor& input : context.inputs()) {
    ABSL_ASSIGN_OR_RETURN(shape, BroadcastShapes(context, shape, input.shape()));
    samples.push_back(Constant(input.dtype(), 0));
  }
  if (const auto problem = CheckOperands(kind, samples)) return Invalid(*problem);
  return One(te::Compute(std::string(Name(kind)), shape, [&](te::Indices i) {
    std::vector<Expr> operands;
    for (const te::Tensor& x : context.inputs()) {
      operands.push_back(x(BroadcastIndices(x.shape(), shape, i)));
    }
    Expr value = Make(kind, operands);
    if ((kind != ExprKind::kDiv && kind != ExprKind::kRem) || IsFloat(value.dtype())) return value;
    return If(Eq(operands[1], samples[1]), Fail(value.dtype(), "an integer is divided by zero"),
              value);
  }));
}

Tensors DefineCast(OpContext& context) {
  const DType to = context.attr<DType>("to");
  if ((to == DType::kString) != (context.input().dtype() == DType::kString)) {
    return Invalid(TypeName(context.input()), " cannot be cast to ", Name(to),
                   ": only a host function can read or write a string's text");
  }
  return One(CastTo(to, context.input()));
}

template <ExprKind kKind>
OpDef Elementwise(std::string_view description) {
  return {.name = Name(kKind),
          .description = description,
          .arity = {*ArithmeticArity(kKind)},
          .fusion = FusionKind::kElementwise,
          .define = [](OpContext& context) { return DefineElementwise(kKind, context); }};
}

}  // namespace

const OpDef kNot = Elementwise<ExprKind::kNot>("Logical or bitwise negation.");
const OpDef kNeg = Elementwise<ExprKind::kNeg>("-x.");
const OpDef kAbs = Elementwise<ExprKind::kAbs>("The absolute value.");
const OpDef kFloor = Elementwise<ExprKind::kFloor>("Rounds down.");
const OpDef kCeil = Elementwise<ExprKind::kCeil>("Rounds up.");
const OpDef kRound = Elementwise<ExprKind::kRound>("Rounds to the nearest integer, ties to even.");
const OpDef kSqrt = Elementwise<ExprKind::kSqrt>("The square root.");
const OpDef kExp = Elementwise<ExprKind::kExp>("e to the x.");
const OpDef kExpm1 = Elementwise<ExprKind::kExpm1>("exp(x) - 1, accurate near 0.");
const OpDef kLog = Elementwise<ExprKind::kLog>("The natural logarithm.");
const OpDef kLog1p = Elementwise<ExprKind::kLog1p>("log(1 + x), accurate near 0.");
const OpDef kSigmoid = Elementwise<ExprKind::kSigmoid>("1 / (1 + exp(-x)).");
const OpDef kErf = Elementwise<ExprKind::kErf>("The error function.");
const OpDef kSin = Elementwise<ExprKind::kSin>("The sine.");
const OpDef kCos = Elementwise<ExprKind::kCos>("The cosine.");
const OpDef kTan = Elementwise<ExprKind::kTan>("The tangent.");
const OpDef kAsin = Elementwise<ExprKind::kAsin>("The inverse sine.");
const OpDef kAcos = Elementwise<ExprKind::kAcos>("The inverse cosine.");
const OpDef kAtan = Elementwise<ExprKind::kAtan>("The inverse tangent.");
const OpDef kSinh = Elementwise<ExprKind::kSinh>("The hyperbolic sine.");
const OpDef kCosh = Elementwise<ExprKind::kCosh>("The hyperbolic cosine.");
const OpDef kTanh = Elementwise<ExprKind::kTanh>("The hyperbolic tangent.");
const OpDef kAsinh = Elementwise<ExprKind::kAsinh>("The inverse hyperbolic sine.");
const OpDef kAcosh = Elementwise<ExprKind::kAcosh>("The inverse hyperbolic cosine.");
const OpDef kAtanh = Elementwise<ExprKind::kAtanh>("The inverse hyperbolic tangent.");
const OpDef kAdd = Elementwise<ExprKind::kAdd>("a + b.");
const OpDef kSub = Elementwise<ExprKind::kSub>("a - b.");
const OpDef kMul = Elementwise<ExprKind::kMul>("a * b.");
const OpDef kDiv = Elementwise<ExprKind::kDiv>("a / b. Integers round toward zero.");
const OpDef kRem = Elementwise<ExprKind::kRem>("The remainder of a / b, with the sign of a.");
const OpDef kMin = Elementwise<ExprKind::kMin>("The lesser of a and b, or NaN.");
const OpDef kMax = Elementwise<ExprKind::kMax>("The greater of a and b, or NaN.");
const OpDef kPow = Elementwise<ExprKind::kPow>("a to the power b.");
const OpDef kAnd = Elementwise<ExprKind::kAnd>("Logical or bitwise and.");
const OpDef kOr = Elementwise<ExprKind::kOr>("Logical or bitwise or.");
const OpDef kXor = Elementwise<ExprKind::kXor>("Logical or bitwise exclusive or.");
const OpDef kShl = Elementwise<ExprKind::kShl>("a shifted left by b bits.");
const OpDef kShr = Elementwise<ExprKind::kShr>("a shifted right by b bits.");
const OpDef kEq = Elementwise<ExprKind::kEq>("a == b.");
const OpDef kLt = Elementwise<ExprKind::kLt>("a < b.");
const OpDef kLe = Elementwise<ExprKind::kLe>("a <= b.");
const OpDef kSelect =
    Elementwise<ExprKind::kSelect>("a where the condition holds, and b elsewhere.");

const OpDef kCast = {
    .name = "cast",
    .description = "Converts each element to another type.",
    .arity = {1},
    .attrs = {{"to", AttrKind::kDType}},
    .fusion = FusionKind::kElementwise,
    .define = DefineCast,
};

}  // namespace heddle::ir::ops
