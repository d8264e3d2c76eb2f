// Lets whoever started a compilation watch it and stop it. A pass that may take long calls
// Checkpoint as it goes, as RewriteNodes does.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace heddle::ir {

// `done` of a step's `total` parts are finished. The total is 0 if it is not known.
struct Watcher {
  bool (*proceeds)(const char* step, int64_t done, int64_t total, void* data) = nullptr;
  void* data = nullptr;
};

// Sets the watcher of this thread's compilations, and returns the one before.
Watcher Watch(Watcher watcher);

// Lasts for one compilation, whose watcher is not asked again once it has said no.
class WatchedCompilation {
 public:
  WatchedCompilation();
  ~WatchedCompilation();
};

// These fail with kCancelled if the compilation is to stop. The first always asks the watcher, and
// the second only if a while has passed. `step` must last until the next one starts.
absl::Status StartStep(const char* step);
absl::Status Checkpoint(int64_t done = 0, int64_t total = 0);

// Runs one of a step's parts, unless the compilation is to stop. Any thread may call it.
using RunPart = absl::FunctionRef<void(absl::FunctionRef<void()> part)>;
// Runs a step whose `total` parts `share_out` gives to threads, of which this must be one.
absl::Status InParts(int64_t total, absl::FunctionRef<void(RunPart)> share_out);

}  // namespace heddle::ir
