#include "runtime/exec/machine.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

absl::Status Machine::Start() {
  for (auto id = static_cast<DeviceId>(devices_.size());
       id < std::ssize(executable_.program().devices); ++id) {
    ABSL_ASSIGN_OR_RETURN(DeviceLauncher device, DeviceLauncher::Create(executable_, id));
    devices_.push_back(std::move(device));
  }
  for (DeviceLauncher& device : devices_) ABSL_RETURN_IF_ERROR(device.ClearFailures());
  return absl::OkStatus();
}

absl::Status Machine::Run(const Launch& launch, const Buffers& buffers,
                          std::span<const int64_t> sizes) {
  const DeviceId device = executable_.program().kernels[launch.kernel].device;
  if (device != kHost) return devices_[device].Run(launch, buffers, sizes);
  if (!devices_.empty()) ABSL_RETURN_IF_ERROR(Flush());
  return host_.Run(launch, buffers, sizes);
}

absl::Status Machine::Flush() {
  absl::Status status;
  for (DeviceLauncher& device : devices_) status.Update(device.Flush());
  return status;
}

absl::Status Machine::Copy(const Place& to, const Place& from, int64_t bytes) {
  if (bytes <= 0) return absl::OkStatus();
  if (from.device == kHost) {
    if (to.device != kHost) {
      return devices_[to.device].Upload(to.address, from.data(), bytes);
    }
    std::memmove(to.data(), from.data(), bytes);
    return absl::OkStatus();
  }
  if (to.device != from.device) return StartTransfer(to, from, bytes);
  return devices_[to.device].Copy(to.address, from.address, bytes);
}

absl::Status Machine::StartTransfer(const Place& to, const Place& from, int64_t bytes) {
  const auto closed = std::ranges::find(transfers_, false, &Transfer::is_open);
  Transfer& transfer = closed == transfers_.end() ? transfers_.emplace_back() : *closed;
  transfer.source = from.device;
  transfer.to = to;
  transfer.bytes = bytes;
  if (to.device != kHost) ABSL_RETURN_IF_ERROR(transfer.staging.Reserve(bytes));
  ABSL_RETURN_IF_ERROR(devices_[from.device].Download(transfer.landing(), from.address, bytes));
  transfer.is_open = true;
  return absl::OkStatus();
}

absl::Status Machine::Finish(Transfer& transfer) {
  transfer.is_open = false;
  ABSL_RETURN_IF_ERROR(Flush());
  ABSL_RETURN_IF_ERROR(devices_[transfer.source].WaitForDownload(transfer.landing()));
  if (transfer.to.device == kHost) return absl::OkStatus();
  return Copy(transfer.to, Place::OnHost(transfer.landing()), transfer.bytes);
}

absl::Status Machine::Await(const Place& to) {
  for (Transfer& transfer : transfers_) {
    if (transfer.is_open && transfer.to == to) return Finish(transfer);
  }
  return absl::OkStatus();
}

absl::Status Machine::WaitForAll() {
  absl::Status status = Flush();
  for (Transfer& transfer : transfers_) {
    if (transfer.is_open && transfer.to.device != kHost) status.Update(Finish(transfer));
    transfer.is_open = false;
  }
  for (DeviceLauncher& device : devices_) status.Update(device.Wait());
  return status;
}

}  // namespace heddle::runtime
