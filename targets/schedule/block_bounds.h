#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/kernel/stage.h"

namespace heddle::schedule {

// Bounds an expression over a block of points, at far less than the cost of computing it there. It
// is interval arithmetic, done when the kernel runs:
//
//   select(key <= row, sum of q * k, -inf)  is at most  -inf, if the first key is past the last row
//
// A sum of products is bounded by the magnitudes of its operands, and anything else that has no
// rule by its own extremes. Those are reductions, which the caller computes first.
class BlockBounds {
 public:
  // If a float may be NaN, both of its bounds are.
  struct Interval {
    Expr low;
    Expr high;
  };
  // A variable that the bounds may use, and the reduction that it stands for.
  struct Measure {
    Expr var;
    Expr reduction;
  };

  explicit BlockBounds(std::vector<Axis> block) : block_(std::move(block)) {}

  // Returns nothing if `e` holds a reduction that it cannot bound.
  std::optional<Interval> Of(const Expr& e);
  // The greatest magnitude that a float has, over the block and `more`.
  Expr Magnitude(const Expr& e, std::span<const Axis> more);

  // Those that `e` uses.
  std::vector<Measure> MeasuresIn(const Expr& e) const;

 private:
  std::optional<Interval> Build(const Expr& e);
  std::optional<Interval> OfSum(const Expr& reduce);
  std::optional<Interval> OfIndex(const Expr& index) const;
  Expr Extreme(ExprKind kind, const Expr& e, std::span<const Axis> more = {});

  std::vector<Axis> block_;
  std::vector<Measure> measures_;
  absl::flat_hash_map<Expr, std::optional<Interval>> known_;
};

}  // namespace heddle::schedule
