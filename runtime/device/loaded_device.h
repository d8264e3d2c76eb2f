#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/driver.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// One of a program's devices, open and holding its code and the constants that it reads.
class LoadedDevice : public OpenDevice {
 public:
  static absl::StatusOr<LoadedDevice> Load(const Program& program, DeviceId id,
                                           const FindDriver& find_driver);

  // These take indices into the program's tables, of entries that this device uses.
  void* kernel(int32_t index) const { return kernels_[index]; }
  HeddleDeviceAddress constant(int32_t index) const { return {constants_.get(), offsets_[index]}; }

 private:
  explicit LoadedDevice(OpenDevice device) : OpenDevice(std::move(device)) {}

  absl::Status LoadKernels(const Program& program, DeviceId id);
  absl::Status UploadConstants(const Program& program, DeviceId id);

  std::vector<std::optional<Handle>> modules_;  // By entry of Program::code.
  std::vector<void*> kernels_;
  Handle constants_;
  std::vector<int64_t> offsets_;
};

}  // namespace heddle::runtime
