// Index arithmetic: simplifying and bounding i64 expressions over axes and symbols.
//
// Indices are polynomials over variables, symbols, quotients, remainders, minima and maxima. The
// rules take it that they do not overflow and that no divisor is zero.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/expr.h"

namespace heddle::ir {

// Whether an axis tells elements apart or is combined over. A reduction marks its own.
enum class AxisKind : uint8_t { kParallel, kReduction };

// A variable that takes the values min, ..., min + extent - 1.
struct Axis {
  Expr var;
  Expr extent;
  Expr min = 0;
  AxisKind kind = AxisKind::kParallel;
  std::string thread_tag;  // A hint for a target, such as "threadIdx.x". It never changes a result.
};

// An axis over [0, extent), on a fresh variable.
Axis MakeAxis(std::string name, const Expr& extent);
std::vector<Expr> Vars(std::span<const Axis> axes);
Shape Extents(std::span<const Axis> axes);

// Knows the ranges of some axes, and simplifies expressions that are evaluated inside them.
//
//   Simplifier({{i, n}, {j, 8}}).Simplify(FloorDiv(i * 8 + j, 8))  =>  i
class Simplifier {
 public:
  Simplifier() = default;
  explicit Simplifier(std::span<const Axis> axes);

  void Bind(const Axis& axis);

  // Puts every index within `e` into a normal form and settles the comparisons that it can.
  // Arithmetic on data is left alone, since that may round or wrap.
  Expr Simplify(const Expr& e);
  bool CanProve(const Expr& condition) { return Simplify(condition) == Bool(true); }

 private:
  friend class IndexRules;

  absl::flat_hash_map<Expr, Axis> axes_;
  absl::flat_hash_map<Expr, Expr> simplified_;
};

// The same, with no axes: for dimensions.
Expr Simplify(const Expr& e);
bool CanProve(const Expr& condition);

// Returns s if `index` is `s * var + rest`, where neither s nor rest mentions `var`.
std::optional<Expr> Stride(const Expr& index, const Expr& var);

// The position of `indices` in a row-major array of `shape`, and the reverse.
Expr FlattenIndex(std::span<const Expr> indices, std::span<const Expr> shape);
std::vector<Expr> UnflattenIndex(const Expr& position, std::span<const Expr> shape);

// Whether the runtime can evaluate `e`: i64 and bool arithmetic over symbols.
bool IsSizeExpr(const Expr& e);

// A plausible value of a size, for cost models. It is exact for a constant. A symbol counts as the
// middle of its hint, or else as 64.
int64_t Estimate(const Expr& size);
// The same at the ends of the hints. A symbol that has none goes from 1 to a million.
SizeHint EstimateRange(const Expr& size);
// Estimates the number of points of `axes`, but as at least 1.
int64_t EstimatePoints(std::span<const Axis> axes);

}  // namespace heddle::ir
