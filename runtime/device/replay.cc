#include "runtime/device/replay.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

absl::Status Replay::Run(Queue& queue, absl::FunctionRef<absl::Status()> enqueue) {
  if (has_run_ && !std::exchange(tried_capture_, true)) {
    // Work that cannot be captured may still run. If it cannot, running it says why.
    if (absl::StatusOr<Handle> graph = queue.Capture(enqueue); graph.ok()) {
      graph_ = *std::move(graph);
    }
  }
  if (graph_) return queue.Replay(*graph_);
  ABSL_RETURN_IF_ERROR(enqueue());
  has_run_ = true;
  return absl::OkStatus();
}

}  // namespace heddle::runtime
