#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/device/driver.h"

namespace heddle::runtime {

// Repeats the same work on a queue at less cost to the host. Capturing takes time, so work is
// captured only when it comes a second time.
class Replay {
 public:
  // Has the effect of `enqueue`, which must give the queue the same work on every call.
  absl::Status Run(Queue& queue, absl::FunctionRef<absl::Status()> enqueue);

 private:
  bool has_run_ = false;
  bool tried_capture_ = false;
  std::optional<Handle> graph_;
};

}  // namespace heddle::runtime
