// Scalar expressions: the one language of dimensions, tensor-expression bodies and loop bodies.
//
//   Expr n = Symbol("n"), i = Var("i");
//   Expr last = Min(i * 4 + 3, n - 1);
//
// Expressions are immutable and interned, so two that have the same structure are the same node.
// Comparing and hashing take constant time, and common subexpressions are always shared.

#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/dtype.h"

namespace heddle::ir {

enum class ExprKind : uint8_t {
  // Leaves.
  kInt,     // An integer or bool constant.
  kFloat,   // A floating-point constant.
  kSymbol,  // An i64 that is fixed while a kernel runs, such as a batch size. Known by its name.
  kVar,     // An axis, a loop variable or a buffer. Distinct from all others, whatever its name.

  // One operand.
  kCast,  // Floats become integers by truncating and saturating, NaN becoming 0. Integers wrap.
  kBitcast,
  kNot,  // Logical for bool, bitwise for integers. So are kAnd, kOr and kXor.
  kNeg,
  kAbs,
  kFloor,
  kCeil,
  kRound,  // Ties go to even.
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSigmoid,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,

  // Two operands of one type. Integer arithmetic wraps, and dividing an integer by 0 gives 0.
  kAdd,
  kSub,
  kMul,
  kDiv,       // Integers round toward zero.
  kRem,       // Has the sign of the dividend.
  kFloorDiv,  // For indices: i64, with a positive divisor. So is kFloorMod.
  kFloorMod,
  kMin,  // NaN if either operand is. So is kMax.
  kMax,
  kPow,  // Floats only.
  kAnd,
  kOr,
  kXor,
  kShl,  // Shifting by the type's width or more shifts every bit out.
  kShr,
  kEq,
  kLt,
  kLe,

  // Three operands.
  kFma,     // a * b + c, rounded once where the hardware can.
  kSelect,  // Evaluates both of its values.
  kIf,      // Evaluates only the value that it picks, so it can guard a read.

  // Tensor expressions (te.h).
  kRead,
  kReduce,
  kFail,  // Evaluating it fails the run, with its text as the message.

  // Internal: the loop IR (loop.h).
  kLoad,
  kRamp,
  kBroadcast,
  kLanes,
  kZip,
  kAny,
};

// The lower-case name of a kind, such as "floor_div". Math functions have their C names.
std::string_view Name(ExprKind kind);
// The operand count of the kinds from kCast to kIf, which compute a value from values alone.
std::optional<int> ArithmeticArity(ExprKind kind);
// Whether `kind` is defined on floats only.
bool IsMathFunction(ExprKind kind);

struct ExprNode;

class Expr {
 public:
  Expr() = default;  // Undefined, which is false as a bool.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Expr(T value) : Expr(Index(static_cast<int64_t>(value))) {}

  // Internal. Intern returns the one node with this content, as it is given.
  static Expr Intern(ExprNode node);
  const ExprNode& node() const { return *node_; }

  explicit operator bool() const { return node_ != nullptr; }
  ExprKind kind() const;
  DType dtype() const;
  int lanes() const;
  const std::vector<Expr>& operands() const;
  const Expr& operand(int index) const { return operands()[index]; }
  // The name of a variable or symbol, or the message of a failure.
  const std::string& text() const;

  bool is(ExprKind k) const { return kind() == k; }
  std::optional<int64_t> AsInt() const;
  std::optional<double> AsFloat() const;

  // Identity. Eq builds a comparison.
  friend bool operator==(const Expr& a, const Expr& b) { return a.node_ == b.node_; }
  template <typename H>
  friend H AbslHashValue(H state, const Expr& e) {
    return H::combine(std::move(state), e.node_.get());
  }

 private:
  static Expr Index(int64_t value);

  std::shared_ptr<const ExprNode> node_;
};

// Internal.
struct ExprNode {
  ExprKind kind = ExprKind::kInt;
  DType dtype = DType::kI64;
  int lanes = 1;
  std::vector<Expr> operands;
  int64_t payload = 0;  // A constant's bits, or whatever else tells nodes of one kind apart.
  std::string text;
  std::shared_ptr<const void> tensor;  // What a kRead reads.

  // Set by Intern.
  uint64_t fingerprint = 0;   // Of structure and names alone, so it is the same in every run.
  bool touches_data = false;  // Whether a read, a load or a failure is within.
  bool is_size = false;       // See IsSizeExpr.
  int depth = 1;              // The nodes on the longest path from here to a leaf.
  uint64_t leaves = 0;        // A Bloom filter of the variables and symbols within.
};

inline ExprKind Expr::kind() const { return node_->kind; }
inline DType Expr::dtype() const { return node_->dtype; }
inline int Expr::lanes() const { return node_->lanes; }
inline const std::vector<Expr>& Expr::operands() const { return node_->operands; }
inline const std::string& Expr::text() const { return node_->text; }

using Shape = std::vector<Expr>;

Expr Int(DType dtype, int64_t value);
Expr Float(DType dtype, double value);
Expr Bool(bool value);
// `value` in any type.
Expr Constant(DType dtype, double value);
// The least and greatest values of a type, which for floats are the infinities.
Expr Lowest(DType dtype);
Expr Highest(DType dtype);

// A size, which is never negative, and an integer of either sign that was read from data.
Expr Symbol(std::string name);
Expr SignedSymbol(std::string name);
bool IsSignedSymbol(const Expr& e);

// The values that a size is expected to take. They guide choices, and never change a result.
struct SizeHint {
  int64_t least = 0;
  int64_t most = 0;
};
// A size with a hint. It is another symbol than the one of this name that has none.
Expr Symbol(std::string name, SizeHint hint);
std::optional<SizeHint> HintOf(const Expr& symbol);

// A fresh variable.
Expr Var(std::string name, DType dtype = DType::kI64, int lanes = 1);

// Builds any arithmetic kind but the two casts, folding constants and exact identities. A scalar
// operand is broadcast to the others' lanes. Operands whose types do not fit are the caller's bug.
Expr Make(ExprKind kind, std::vector<Expr> operands);
// Returns why Make would refuse these operands, if it would.
std::optional<std::string> CheckOperands(ExprKind kind, std::span<const Expr> operands);
// Returns a node like `e` over other operands, folded as its builder would.
Expr WithOperands(const Expr& e, std::vector<Expr> operands);

Expr Cast(DType dtype, const Expr& value);
Expr Bitcast(DType dtype, const Expr& value);
// `lanes` copies of a scalar. A vector is returned as it is.
Expr Broadcast(const Expr& value, int lanes);
Expr Fail(DType dtype, std::string message);

inline Expr operator-(const Expr& a) { return Make(ExprKind::kNeg, {a}); }
inline Expr operator+(const Expr& a, const Expr& b) { return Make(ExprKind::kAdd, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return Make(ExprKind::kSub, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return Make(ExprKind::kMul, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return Make(ExprKind::kDiv, {a, b}); }
inline Expr FloorDiv(const Expr& a, const Expr& b) { return Make(ExprKind::kFloorDiv, {a, b}); }
inline Expr FloorMod(const Expr& a, const Expr& b) { return Make(ExprKind::kFloorMod, {a, b}); }
inline Expr CeilDiv(const Expr& a, const Expr& b) { return FloorDiv(a + (b - 1), b); }
inline Expr Min(const Expr& a, const Expr& b) { return Make(ExprKind::kMin, {a, b}); }
inline Expr Max(const Expr& a, const Expr& b) { return Make(ExprKind::kMax, {a, b}); }
inline Expr Clamp(const Expr& x, const Expr& low, const Expr& high) {
  return Min(Max(x, low), high);
}
inline Expr Not(const Expr& a) { return Make(ExprKind::kNot, {a}); }
inline Expr And(const Expr& a, const Expr& b) { return Make(ExprKind::kAnd, {a, b}); }
inline Expr Or(const Expr& a, const Expr& b) { return Make(ExprKind::kOr, {a, b}); }
inline Expr Shl(const Expr& a, int bits) { return Make(ExprKind::kShl, {a, Int(a.dtype(), bits)}); }
inline Expr Shr(const Expr& a, int bits) { return Make(ExprKind::kShr, {a, Int(a.dtype(), bits)}); }
inline Expr Eq(const Expr& a, const Expr& b) { return Make(ExprKind::kEq, {a, b}); }
inline Expr Ne(const Expr& a, const Expr& b) { return Not(Eq(a, b)); }
inline Expr Lt(const Expr& a, const Expr& b) { return Make(ExprKind::kLt, {a, b}); }
inline Expr Le(const Expr& a, const Expr& b) { return Make(ExprKind::kLe, {a, b}); }
inline Expr InRange(const Expr& index, const Expr& extent) {
  return And(Le(0, index), Lt(index, extent));
}
inline Expr Abs(const Expr& a) { return Make(ExprKind::kAbs, {a}); }
inline Expr Sqrt(const Expr& a) { return Make(ExprKind::kSqrt, {a}); }
inline Expr Exp(const Expr& a) { return Make(ExprKind::kExp, {a}); }
inline Expr Log(const Expr& a) { return Make(ExprKind::kLog, {a}); }
inline Expr Fma(const Expr& a, const Expr& b, const Expr& c) {
  return Make(ExprKind::kFma, {a, b, c});
}
inline Expr Select(const Expr& condition, const Expr& a, const Expr& b) {
  return Make(ExprKind::kSelect, {condition, a, b});
}
inline Expr If(const Expr& condition, const Expr& a, const Expr& b) {
  return Make(ExprKind::kIf, {condition, a, b});
}
Expr Product(std::span<const Expr> factors);

// The text form of an expression (docs/text-ir.md), and of a shape, as "[n,3]".
std::string ToString(const Expr& e);
std::string ToString(const Shape& shape);

}  // namespace heddle::ir
