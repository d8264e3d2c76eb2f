// What callers can do to a context's state between runs. Here states have the model's order of
// axes, and are on the host. A failure leaves the state as it was.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/exec/context.h"

namespace heddle::runtime {

// The input port of `state`, in the model's order of axes.
Port PortOf(const State& state);

// There are none at the start, and setting none starts afresh.
absl::StatusOr<std::vector<Tensor>> GetState(Context& context);
absl::Status SetState(Context& context, std::span<const Tensor> states);

absl::Status Rewind(Context& context, int64_t count);

// A *sequence* is one entry along the axis that the states share with the inputs. This makes the
// batch of the sequences at `rows`.
absl::Status Reorder(Context& context, std::span<const int64_t> rows);
// Adds the sequences of `other`. The shorter states get zeros ahead of their start.
absl::Status Join(Context& context, Context& other);

absl::Status SaveState(Context& context, const std::string& path);
absl::Status RestoreState(Context& context, const std::string& path);

}  // namespace heddle::runtime
