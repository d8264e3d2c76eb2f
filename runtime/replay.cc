#include "runtime/replay.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

absl::Status Replay::Run(Queue& queue, absl::FunctionRef<absl::Status()> enqueue) {
  if (has_run_ && !std::exchange(tried_recording_, true)) {
    // Work that cannot be recorded may still run. If it cannot, running it says why.
    if (absl::StatusOr<Handle> recording = queue.Record(enqueue); recording.ok()) {
      recording_ = *std::move(recording);
    }
  }
  if (recording_) return queue.Replay(*recording_);
  ABSL_RETURN_IF_ERROR(enqueue());
  has_run_ = true;
  return absl::OkStatus();
}

}  // namespace heddle::runtime
