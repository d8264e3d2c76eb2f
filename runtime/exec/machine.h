#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "runtime/device/device_launcher.h"
#include "runtime/exec/executable.h"
#include "runtime/host/host_launcher.h"
#include "runtime/memory/buffers.h"
#include "runtime/memory/reusable_block.h"

namespace heddle::runtime {

// The host and the devices, as one context uses them. Each does its own work in order, and the host
// waits for a device only when it is told to.
class Machine {
 public:
  Machine(const Executable& executable, std::shared_ptr<Workers> workers)
      : executable_(executable), host_(executable, std::move(workers)) {}

  // All work comes between this and WaitForAll.
  absl::Status Start();
  DeviceLauncher& device(DeviceId id) { return devices_[id]; }
  Workers& workers() { return host_.workers(); }

  // `sizes` holds the values of the program's sizes.
  absl::Status Run(const Launch& launch, const Buffers& buffers, std::span<const int64_t> sizes);
  // A copy out of a device only starts. Either of the next two functions ends it.
  absl::Status Copy(const Place& to, const Place& from, int64_t bytes);

  // Sets going what the devices have been holding back, ahead of the host's own work.
  absl::Status Flush();

  // Waits for the copy into `to`, if there is one, and for no later work.
  absl::Status Await(const Place& to);
  absl::Status WaitForAll();

 private:
  // A copy out of a device. If it is for another device, it is uploaded once it is on the host.
  struct Transfer {
    bool is_open = false;
    DeviceId source = kHost;
    Place to;
    int64_t bytes = 0;
    ReusableBlock staging;

    void* landing() const { return to.device == kHost ? to.data() : staging.memory().get(); }
  };

  absl::Status StartTransfer(const Place& to, const Place& from, int64_t bytes);
  absl::Status Finish(Transfer& transfer);

  const Executable& executable_;
  HostLauncher host_;
  std::vector<Transfer> transfers_;  // Closed ones are kept for their staging memory.
  std::vector<DeviceLauncher> devices_;
};

}  // namespace heddle::runtime
