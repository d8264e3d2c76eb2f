#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/batcher.h"
#include "runtime/device/driver.h"
#include "runtime/exec/executable.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// One context's work on one device. The work runs while the host goes on, so a kernel's failure is
// not known until the next wait.
class DeviceLauncher {
 public:
  static absl::StatusOr<DeviceLauncher> Create(const Executable& executable, DeviceId id);

  // `sizes` holds the values of the program's sizes.
  absl::Status Run(const Launch& launch, const Buffers& buffers, std::span<const int64_t> sizes);
  absl::Status Copy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes);
  // Those two are held back until this, or until any of the functions below.
  absl::Status Flush();

  absl::Status Follow(void* stream);
  absl::Status Upload(HeddleDeviceAddress to, const void* from, int64_t bytes);
  absl::Status Download(void* to, HeddleDeviceAddress from, int64_t bytes);

  // Waits for the download into `to`, and if the driver allows, for no later work. This and Wait
  // return the failure of the earliest kernel that had one.
  absl::Status WaitForDownload(const void* to);
  // Finishes all the work.
  absl::Status Wait();
  // Forgets any failure. Each run starts with this.
  absl::Status ClearFailures();

 private:
  // What a kernel writes if it fails. Like any of its buffers, it is aligned for vectors.
  struct alignas(16) StatusWord {
    int32_t result = 0;
  };

  DeviceLauncher(const Executable& executable, DeviceId id, Queue queue);

  absl::Status DownloadStatuses();
  // Returns `status` if that is a failure, and otherwise what the words say.
  absl::Status ReadStatuses(absl::Status status);
  HeddleDeviceAddress StatusAddress(size_t index) const;
  int64_t status_bytes() const { return std::ssize(statuses_) * int64_t{sizeof(StatusWord)}; }

  const Executable& executable_;
  const LoadedDevice& device_;

  std::vector<int32_t> fallible_;     // The device's kernels that have failures, in order.
  std::vector<StatusWord> statuses_;  // The host's copy of their words.
  Handle status_memory_;
  bool statuses_are_clear_ = false;
  bool statuses_are_stale_ = false;  // Work has been queued since their last download.

  Queue queue_;  // After the memory that its work uses, so that it is destroyed first.
  bool busy_ = false;
  Batcher batcher_;

  // Members only so that their capacity is reused.
  std::vector<HeddleDeviceAddress> buffer_arguments_;
  std::vector<int64_t> size_arguments_;
};

}  // namespace heddle::runtime
