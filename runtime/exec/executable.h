#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/strings.h"
#include "plugins/host_function.h"
#include "runtime/device/driver.h"
#include "runtime/device/loaded_device.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

class NativeCode;

// Returns the host function of this name, or null if no plugin provides it.
using FindHostFunction = std::function<const HeddleHostFunction*(std::string_view name)>;

// A program that is verified and whose code is loaded. It is immutable, so any number of contexts
// may share it, on any threads.
class Executable {
 public:
  // Fails if the program is malformed, a plugin that it needs is missing or this machine cannot run
  // its code. Each device is opened and given its constants.
  static absl::StatusOr<std::shared_ptr<const Executable>> Load(
      Program program, const FindDriver& find_driver = nullptr,
      const FindHostFunction& find_host_function = nullptr);
  ~Executable();

  const Program& program() const { return program_; }
  const LoadedDevice& device(DeviceId id) const { return devices_[id]; }
  const LoadedDevice* DeviceOrNull(DeviceId id) const {
    return id == kHost ? nullptr : &devices_[id];
  }
  const HeddleHostFunction& host_function(int32_t index) const { return *host_functions_[index]; }
  const StringTable& strings() const { return strings_; }

  // Calls host kernel `index`, whether it is compiled or interpreted. See KernelSignature.
  int32_t CallKernel(int32_t index, void* const* buffers, const int64_t* sizes, int64_t begin,
                     int64_t end, void* scratch) const;
  // What it means that kernel `index`, on the host or a device, gave `result`.
  absl::Status KernelStatus(int32_t index, int32_t result) const;

 private:
  explicit Executable(Program program);

  [[gnu::visibility("hidden")]] absl::Status LoadHostKernels();
  [[gnu::visibility("hidden")]] absl::Status FindHostFunctions(const FindHostFunction& find);

  Program program_;
  std::vector<std::unique_ptr<NativeCode>> code_;  // Null where it is not for the host.
  std::vector<KernelSignature*> compiled_;         // By kernel; null unless it is in `code_`.
  std::vector<const HeddleHostFunction*> host_functions_;
  std::vector<LoadedDevice> devices_;
  StringTable strings_;
};

}  // namespace heddle::runtime
