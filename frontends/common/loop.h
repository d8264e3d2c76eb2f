// Builds `loop` nodes, for a format's own loops and for the ops that are defined by iteration.

#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "frontends/common/emitter.h"
#include "frontends/common/error.h"
#include "frontends/common/value.h"

namespace heddle::frontend {

// What one pass through a loop's body gives.
template <typename Carried>
struct IterationOf {
  Carried carried;  // For the next pass. A tensor's dimensions may change, but not its rank.
  Terms stacked;    // Gathered from all passes.
  std::optional<Term> proceed;  // Ends the loop early if it is false.
};
using Iteration = IterationOf<Terms>;

// Emits the body for an i64 scalar that counts passes, and the carried values. It may be called
// more than once, to find what changes.
template <typename Carried>
using LoopBodyOf = absl::FunctionRef<absl::StatusOr<IterationOf<Carried>>(const Term& index,
                                                                          const Carried& carried)>;
using LoopBody = LoopBodyOf<Terms>;

struct LoopResults {
  Values carried;
  std::vector<Sequence> stacked;
};

// Runs `body` up to `limit` times if `enter` holds; both are scalars.
absl::StatusOr<LoopResults> EmitValueLoop(const Term& enter, const Term& limit,
                                          const Values& initial, LoopBodyOf<Values> body);

// The same over tensors. Returns the last carried values, and then each stack as one tensor.
Outputs EmitLoop(const Term& enter, const Term& limit, const Terms& initial, LoopBody body);

// The same for exactly `count` passes, which the stacks then have as their first dimension.
Outputs EmitCountedLoop(Emitter& emitter, const Expr& count, const Terms& initial, LoopBody body);

}  // namespace heddle::frontend
