#include "ir/expr.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/analysis/arithmetic.h"

namespace heddle::ir {
namespace {

using enum ExprKind;

constexpr auto kNames = std::to_array<std::string_view>(
    {"int",   "float",     "symbol", "var",   "cast",      "bitcast",   "not",   "neg",
     "abs",   "floor",     "ceil",   "round", "sqrt",      "exp",       "expm1", "log",
     "log1p", "sigmoid",   "erf",    "sin",   "cos",       "tan",       "asin",  "acos",
     "atan",  "sinh",      "cosh",   "tanh",  "asinh",     "acosh",     "atanh", "add",
     "sub",   "mul",       "div",    "rem",   "floor_div", "floor_mod", "min",   "max",
     "pow",   "and",       "or",     "xor",   "shl",       "shr",       "eq",    "lt",
     "le",    "fma",       "select", "if",    "read",      "reduce",    "fail",  "load",
     "ramp",  "broadcast", "lanes",  "zip",   "any"});
static_assert(kNames.size() == static_cast<size_t>(kAny) + 1);

bool IsComparison(ExprKind kind) { return kind == kEq || kind == kLt || kind == kLe; }
bool IsChoice(ExprKind kind) { return kind == kSelect || kind == kIf; }
bool IsConstant(const Expr& e) { return e.is(kInt) || e.is(kFloat); }

// The scalar that `e` repeats, or `e` itself.
const Expr& Unbroadcast(const Expr& e) { return e.is(kBroadcast) ? e.operand(0) : e; }

bool Equals(const Expr& e, int value) {
  const Expr& scalar = Unbroadcast(e);
  // Comparing bits keeps -0 apart from 0.
  return scalar.AsInt() == value ||
         (scalar.is(kFloat) && scalar.node().payload == std::bit_cast<int64_t, double>(value));
}

Expr Fold(ExprKind kind, DType dtype, std::span<const Expr> operands) {
  std::array<Scalar, 3> values = {};
  std::array<const Scalar*, 3> pointers = {};
  for (size_t i = 0; i < operands.size(); ++i) {
    values[i] = std::bit_cast<Scalar>(operands[i].node().payload);
    pointers[i] = &values[i];
  }
  Scalar result = {};
  Apply(kind, operands.back().dtype(), dtype, std::span(pointers).first(operands.size()),
        {&result, 1});
  return IsFloat(dtype) ? Float(dtype, result.f) : Int(dtype, result.i);
}

// Rules that hold for every value, NaN and -0 among them. Returns an undefined Expr if none does.
Expr ApplyIdentity(ExprKind kind, std::span<const Expr> operands) {
  const Expr& a = operands.front();
  const Expr& b = operands.back();
  const bool exact = !IsFloat(b.dtype());
  const bool logical = b.dtype() == DType::kBool;
  switch (kind) {
    case kNot:
    case kNeg:
      if (a.is(kind)) return a.operand(0);
      break;
    case kAdd:
      if (exact && Equals(a, 0)) return b;
      if (exact && Equals(b, 0)) return a;
      break;
    case kSub:
      if (Equals(b, 0)) return a;
      break;
    case kMul:
      if (Equals(a, 1) || (exact && Equals(b, 0))) return b;
      if (Equals(b, 1) || (exact && Equals(a, 0))) return a;
      break;
    case kDiv:
      if (Equals(b, 1)) return a;
      break;
    case kFloorDiv:
      if (Equals(b, 1)) return a;
      [[fallthrough]];
    case kFloorMod:  // As in the indices of an empty tensor.
      if (Unbroadcast(b).AsInt().value_or(1) <= 0) return Broadcast(0, b.lanes());
      break;
    case kPow:
      if (Equals(b, 1)) return a;
      if (Equals(b, 2)) return a * a;
      break;
    case kMin:
    case kMax:
      if (a == b) return a;
      break;
    case kAnd:
    case kOr: {
      const int neutral = kind == kAnd;
      if (a == b || (logical && (Equals(b, neutral) || Equals(a, !neutral)))) return a;
      if (logical && (Equals(a, neutral) || Equals(b, !neutral))) return b;
      break;
    }
    case kSelect:
    case kIf:
      if (Equals(a, 1) || operands[1] == b) return operands[1];
      if (Equals(a, 0)) return b;
      break;
    default:
      break;
  }
  return {};
}

// Builds an arithmetic node of type `dtype` over operands that are known to fit.
Expr Build(ExprKind kind, DType dtype, std::vector<Expr> operands) {
  int lanes = 1;
  for (const Expr& operand : operands) lanes = std::max(lanes, operand.lanes());
  if (lanes > 1 &&
      std::ranges::all_of(operands, [](auto& e) { return Unbroadcast(e).lanes() == 1; })) {
    for (Expr& operand : operands) operand = Expr(Unbroadcast(operand));
    return Broadcast(Build(kind, dtype, std::move(operands)), lanes);
  }
  if (std::ranges::all_of(operands, IsConstant)) return Fold(kind, dtype, operands);
  for (Expr& operand : operands) operand = Broadcast(operand, lanes);
  if (Expr simpler = ApplyIdentity(kind, operands)) return simpler;
  return Expr::Intern(
      {.kind = kind, .dtype = dtype, .lanes = lanes, .operands = std::move(operands)});
}

}  // namespace

std::string_view Name(ExprKind kind) { return kNames[static_cast<size_t>(kind)]; }

std::optional<int> ArithmeticArity(ExprKind kind) {
  if (kind < kCast || kind > kIf) return std::nullopt;
  return kind < kAdd ? 1 : kind < kFma ? 2 : 3;
}

bool IsMathFunction(ExprKind kind) { return (kind >= kFloor && kind <= kAtanh) || kind == kPow; }

Expr Expr::Index(int64_t value) { return Int(DType::kI64, value); }

std::optional<int64_t> Expr::AsInt() const {
  return is(kInt) ? std::optional(node_->payload) : std::nullopt;
}

std::optional<double> Expr::AsFloat() const {
  return is(kFloat) ? std::optional(std::bit_cast<double>(node_->payload)) : std::nullopt;
}

Expr Int(DType dtype, int64_t value) {
  CHECK(!IsFloat(dtype));
  return Expr::Intern({.kind = kInt, .dtype = dtype, .payload = WrapTo(dtype, value)});
}

Expr Float(DType dtype, double value) {
  CHECK(IsFloat(dtype));
  return Expr::Intern(
      {.kind = kFloat, .dtype = dtype, .payload = std::bit_cast<int64_t>(RoundTo(dtype, value))});
}

Expr Bool(bool value) { return Int(DType::kBool, value); }

Expr Constant(DType dtype, double value) {
  return IsFloat(dtype) ? Float(dtype, value) : Cast(dtype, Float(DType::kF64, value));
}

Expr Lowest(DType dtype) {
  if (dtype == DType::kBool) return Bool(false);
  return Constant(dtype, -std::numeric_limits<double>::infinity());
}

Expr Highest(DType dtype) { return Constant(dtype, std::numeric_limits<double>::infinity()); }

Expr Symbol(std::string name) { return Expr::Intern({.kind = kSymbol, .text = std::move(name)}); }

Expr SignedSymbol(std::string name) {
  return Expr::Intern({.kind = kSymbol, .payload = 1, .text = std::move(name)});
}

bool IsSignedSymbol(const Expr& e) { return e.is(kSymbol) && e.node().payload == 1; }

// The payload has the two ends in its halves. The upper one is raised by 1, so that it is never 0.
Expr Symbol(std::string name, SizeHint hint) {
  const auto half = [](int64_t end) { return std::clamp<int64_t>(end, 0, INT32_MAX - 1); };
  const int64_t payload = (half(hint.most) + 1) << 32 | half(hint.least);
  return Expr::Intern({.kind = kSymbol, .payload = payload, .text = std::move(name)});
}

std::optional<SizeHint> HintOf(const Expr& symbol) {
  const int64_t payload = symbol.node().payload;
  if (!symbol.is(kSymbol) || payload >> 32 == 0) return std::nullopt;
  return SizeHint{payload & UINT32_MAX, (payload >> 32) - 1};
}

Expr Var(std::string name, DType dtype, int lanes) {
  static std::atomic<int64_t> serial = 0;
  return Expr::Intern(
      {.kind = kVar, .dtype = dtype, .lanes = lanes, .payload = serial++, .text = std::move(name)});
}

std::optional<std::string> CheckOperands(ExprKind kind, std::span<const Expr> operands) {
  const std::optional<int> arity = ArithmeticArity(kind);
  if (!arity || kind == kCast || kind == kBitcast) {
    return absl::StrCat(Name(kind), " is not an arithmetic operation");
  }
  if (std::ssize(operands) != *arity) {
    return absl::StrCat(Name(kind), " takes ", *arity, " operands, not ", operands.size());
  }
  if (IsChoice(kind)) {
    if (operands[0].dtype() != DType::kBool) {
      return absl::StrCat("the condition must be bool, not ", Name(operands[0].dtype()));
    }
    operands = operands.subspan(1);
  }
  const DType dtype = operands[0].dtype();
  for (const Expr& operand : operands) {
    if (operand.dtype() != dtype) {
      return absl::StrCat(Name(kind), " needs operands of one type, but has ", Name(dtype), " and ",
                          Name(operand.dtype()));
    }
  }
  if (IsNarrow(dtype) && !IsChoice(kind)) {
    return absl::StrCat(Name(kind), " is not defined on ", Name(dtype),
                        ", which is for storage. Cast to a wider type first.");
  }
  bool defined = dtype != DType::kBool;
  if (IsMathFunction(kind)) defined = IsFloat(dtype);
  if (kind == kNot || kind == kAnd || kind == kOr || kind == kXor) defined = !IsFloat(dtype);
  if (kind == kShl || kind == kShr) defined = IsInteger(dtype);
  if (kind == kFloorDiv || kind == kFloorMod) defined = dtype == DType::kI64;
  if (IsChoice(kind) || IsComparison(kind) || kind == kMin || kind == kMax) defined = true;
  if (dtype == DType::kString) defined = IsChoice(kind) || kind == kEq;
  if (!defined) return absl::StrCat(Name(kind), " is not defined on ", Name(dtype));
  return std::nullopt;
}

Expr Make(ExprKind kind, std::vector<Expr> operands) {
  if (const auto problem = CheckOperands(kind, operands)) LOG(FATAL) << *problem;
  const DType dtype = IsComparison(kind) ? DType::kBool : operands.back().dtype();
  return Build(kind, dtype, std::move(operands));
}

Expr WithOperands(const Expr& e, std::vector<Expr> operands) {
  if (operands == e.operands()) return e;
  if (e.is(kCast)) return Cast(e.dtype(), operands[0]);
  if (e.is(kBitcast)) return Bitcast(e.dtype(), operands[0]);
  if (ArithmeticArity(e.kind())) return Make(e.kind(), std::move(operands));
  ExprNode node = e.node();
  node.operands = std::move(operands);
  return Expr::Intern(std::move(node));
}

Expr Cast(DType dtype, const Expr& value) {
  return value.dtype() == dtype ? value : Build(kCast, dtype, {value});
}

Expr Bitcast(DType dtype, const Expr& value) {
  CHECK_EQ(BitWidth(dtype), BitWidth(value.dtype()));
  return value.dtype() == dtype ? value : Build(kBitcast, dtype, {value});
}

Expr Broadcast(const Expr& value, int lanes) {
  if (value.lanes() == lanes) return value;
  CHECK_EQ(value.lanes(), 1);
  return Expr::Intern(
      {.kind = kBroadcast, .dtype = value.dtype(), .lanes = lanes, .operands = {value}});
}

Expr Fail(DType dtype, std::string message) {
  return Expr::Intern({.kind = kFail, .dtype = dtype, .text = std::move(message)});
}

Expr Product(std::span<const Expr> factors) {
  Expr product = 1;
  for (const Expr& factor : factors) product = product * factor;
  return product;
}

}  // namespace heddle::ir
