#include "runtime/device/device_launcher.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

DeviceLauncher::DeviceLauncher(const Executable& executable, DeviceId id, Queue queue)
    : executable_(executable),
      device_(executable.device(id)),
      queue_(std::move(queue)),
      batcher_(executable.program(), device_) {
  for (int32_t index = 0; const Kernel& kernel : executable.program().kernels) {
    if (kernel.device == id && !kernel.failures.empty()) fallible_.push_back(index);
    ++index;
  }
  statuses_.resize(fallible_.size());
}

absl::StatusOr<DeviceLauncher> DeviceLauncher::Create(const Executable& executable, DeviceId id) {
  ABSL_ASSIGN_OR_RETURN(Queue queue, executable.device(id).CreateQueue());
  DeviceLauncher self(executable, id, std::move(queue));
  if (!self.fallible_.empty()) {
    ABSL_ASSIGN_OR_RETURN(self.status_memory_, self.device_.Allocate(self.status_bytes()));
  }
  return self;
}

absl::Status DeviceLauncher::Run(const Launch& launch, const Buffers& buffers,
                                 std::span<const int64_t> sizes) {
  const Kernel& kernel = executable_.program().kernels[launch.kernel];
  buffer_arguments_.clear();
  size_arguments_.clear();
  for (BufferId id : launch.buffers) buffer_arguments_.push_back(buffers.place(id).address);
  if (!kernel.failures.empty()) {
    const auto fallible = std::ranges::lower_bound(fallible_, launch.kernel);
    buffer_arguments_.push_back(StatusAddress(fallible - fallible_.begin()));
  }
  for (SizeId id : launch.sizes) size_arguments_.push_back(sizes[id]);

  batcher_.AddLaunch(launch, {.kernel = device_.kernel(launch.kernel),
                              .blocks = sizes[launch.tasks],
                              .buffers = buffer_arguments_.data(),
                              .buffer_count = buffer_arguments_.size(),
                              .sizes = size_arguments_.data(),
                              .size_count = size_arguments_.size(),
                              .shared_bytes = sizes[launch.scratch_bytes]});
  return batcher_.is_full() ? Flush() : absl::OkStatus();
}

absl::Status DeviceLauncher::Copy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes) {
  batcher_.AddCopy(to, from, bytes);
  return batcher_.is_full() ? Flush() : absl::OkStatus();
}

absl::Status DeviceLauncher::Flush() {
  if (batcher_.empty()) return absl::OkStatus();
  busy_ = true;
  statuses_are_stale_ = !statuses_.empty();
  return batcher_.Flush(queue_);
}

absl::Status DeviceLauncher::Follow(void* stream) {
  ABSL_RETURN_IF_ERROR(Flush());
  return queue_.Follow(stream);
}

absl::Status DeviceLauncher::Upload(HeddleDeviceAddress to, const void* from, int64_t bytes) {
  ABSL_RETURN_IF_ERROR(Flush());
  busy_ = true;
  return queue_.Upload(to, from, bytes);
}

absl::Status DeviceLauncher::Download(void* to, HeddleDeviceAddress from, int64_t bytes) {
  ABSL_RETURN_IF_ERROR(Flush());
  busy_ = true;
  // The words go first, so that the host never takes a failed kernel's output for good.
  if (device_.can_finish_download()) ABSL_RETURN_IF_ERROR(DownloadStatuses());
  return queue_.Download(to, from, bytes);
}

absl::Status DeviceLauncher::WaitForDownload(const void* to) {
  ABSL_RETURN_IF_ERROR(Flush());
  return device_.can_finish_download() ? ReadStatuses(queue_.FinishDownload(to)) : Wait();
}

absl::Status DeviceLauncher::Wait() {
  absl::Status status = Flush();
  if (!busy_) return status;
  status.Update(DownloadStatuses());
  status.Update(queue_.Finish());
  busy_ = false;
  return ReadStatuses(std::move(status));
}

absl::Status DeviceLauncher::DownloadStatuses() {
  if (!statuses_are_stale_) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(queue_.Download(statuses_.data(), StatusAddress(0), status_bytes()));
  statuses_are_stale_ = false;
  return absl::OkStatus();
}

absl::Status DeviceLauncher::ReadStatuses(absl::Status status) {
  // Kernels are numbered in order of first use, and a later one may have failed only because an
  // earlier one left it no sensible input.
  for (size_t i = 0; i < statuses_.size() && status.ok(); ++i) {
    status = executable_.KernelStatus(fallible_[i], statuses_[i].result);
  }
  if (!status.ok()) statuses_are_clear_ = false;
  return status;
}

absl::Status DeviceLauncher::ClearFailures() {
  if (statuses_are_clear_ || statuses_.empty()) return absl::OkStatus();
  std::ranges::fill(statuses_, StatusWord{});
  // If this fails the device stays idle, so that no Wait reads words that were never set.
  ABSL_RETURN_IF_ERROR(queue_.Upload(StatusAddress(0), statuses_.data(), status_bytes()));
  busy_ = statuses_are_clear_ = true;
  return absl::OkStatus();
}

HeddleDeviceAddress DeviceLauncher::StatusAddress(size_t index) const {
  return {status_memory_.get(), static_cast<int64_t>(index * sizeof(StatusWord))};
}

}  // namespace heddle::runtime
