#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/expr_walk.h"

namespace heddle::schedule {

// Where the lanes of a load fall on this few elements, those are each loaded once and blended.
inline constexpr int kMostBlendedLoads = 4;

// Turns a scalar expression into the loop IR's form, for all values of one variable at once:
//
//   If(lane < n, x[i + lane], 0) * y[j]  =>  load(x, ramp(i, 1), ramp(0, 1) < n) * broadcast(y[j])
//
// What does not depend on the lane stays scalar. Each If becomes predicates on what it guards.
class Vectorizer {
 public:
  // Lanes outside `mask` touch no memory and cannot fail, but what all lanes share is evaluated
  // whatever the mask. `vectors` gives the vector values of scalar variables.
  Vectorizer(ir::Expr lane, int lanes, ir::Expr mask, ir::ExprMap vectors = {});

  // Evaluates `e` where `guard`, which is already vectorised, holds.
  ir::Expr Vectorize(const ir::Expr& e, ir::Expr guard = ir::Bool(true));
  // The same for an index, which becomes a ramp if it is linear in the lane. Otherwise what all
  // lanes share is added last.
  ir::Expr VectorizeIndex(const ir::Expr& index, const ir::Expr& guard = ir::Bool(true));

 private:
  ir::Expr Build(const ir::Expr& e, const ir::Expr& guard);
  ir::Expr Load(const ir::Expr& buffer, const ir::Expr& index, const ir::Expr& guard) const;
  // Returns nothing unless the load's lanes are runs that each share an element, and few.
  std::optional<ir::Expr> Blend(const ir::Expr& load, const ir::Expr& guard);
  // Returns nothing unless `e` compares indices that are linear in the lane.
  std::optional<ir::Expr> CompareNarrowly(const ir::Expr& e) const;
  // Whether any lane evaluates what `guard` protects.
  ir::Expr AnyLane(const ir::Expr& guard) const;

  ir::Expr lane_;
  int lanes_;
  ir::Expr mask_;
  ir::ExprMap vectors_;
  absl::flat_hash_map<std::pair<ir::Expr, ir::Expr>, ir::Expr> done_;  // By expression and guard.
};

// The terms of `index` that depend on `var`.
ir::Expr TermsIn(const ir::Expr& index, const ir::Expr& var);

// Transposes a square of vectors, whose number is a power of two, without leaving the registers.
std::vector<ir::Expr> Transposed(std::vector<ir::Expr> vectors);

}  // namespace heddle::schedule
