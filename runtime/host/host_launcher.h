#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "runtime/exec/executable.h"
#include "runtime/host/workers.h"
#include "runtime/memory/buffers.h"
#include "runtime/memory/reusable_block.h"

namespace heddle::runtime {

// Runs kernels on the host's threads, each of which has its own scratch memory.
class HostLauncher {
 public:
  HostLauncher(const Executable& executable, std::shared_ptr<Workers> workers)
      : executable_(executable), workers_(std::move(workers)), scratch_(workers_->threads()) {}

  Workers& workers() { return *workers_; }

  // Returns when all tasks are done. `sizes` holds the values of the program's sizes.
  absl::Status Run(const Launch& launch, const Buffers& buffers, std::span<const int64_t> sizes);

 private:
  absl::Status ReserveScratch(int64_t bytes);

  const Executable& executable_;
  const std::shared_ptr<Workers> workers_;
  std::vector<ReusableBlock> scratch_;  // By thread.

  // Members only so that their capacity is reused.
  std::vector<void*> buffer_arguments_;
  std::vector<int64_t> size_arguments_;
};

}  // namespace heddle::runtime
