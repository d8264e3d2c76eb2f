#include "runtime/host/host_launcher.h"

#include <atomic>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

absl::Status HostLauncher::Run(const Launch& launch, const Buffers& buffers,
                               std::span<const int64_t> sizes) {
  buffer_arguments_.clear();
  size_arguments_.clear();
  for (BufferId id : launch.buffers) buffer_arguments_.push_back(buffers.place(id).data());
  for (SizeId id : launch.sizes) size_arguments_.push_back(sizes[id]);
  ABSL_RETURN_IF_ERROR(ReserveScratch(sizes[launch.scratch_bytes]));

  std::atomic<int32_t> failure = 0;
  workers_->ParallelFor(sizes[launch.tasks], [&](int64_t begin, int64_t end, int thread) {
    const int32_t result =
        executable_.CallKernel(launch.kernel, buffer_arguments_.data(), size_arguments_.data(),
                               begin, end, scratch_[thread].memory().get());
    if (result != 0) failure.store(result, std::memory_order_relaxed);
  });
  return executable_.KernelStatus(launch.kernel, failure);
}

// The last block is emptied first and filled last, so even after a failure all have its size.
absl::Status HostLauncher::ReserveScratch(int64_t bytes) {
  if (scratch_.back().HasRoom(bytes)) return absl::OkStatus();
  scratch_.back() = {};
  for (ReusableBlock& block : scratch_) ABSL_RETURN_IF_ERROR(block.Reserve(bytes));
  return absl::OkStatus();
}

}  // namespace heddle::runtime
