#include "runtime/device/loaded_device.h"

#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {

absl::StatusOr<LoadedDevice> LoadedDevice::Load(const Program& program, DeviceId id,
                                                const FindDriver& find_driver) {
  const DeviceSpec& device = program.devices[id];
  const HeddleDriver* table = find_driver ? find_driver(device.driver) : nullptr;
  ABSL_ASSIGN_OR_RETURN(const Driver driver, Driver::Wrap(device.driver, table));
  ABSL_ASSIGN_OR_RETURN(OpenDevice opened, Open(driver, device.ordinal));
  LoadedDevice loaded(std::move(opened));
  ABSL_RETURN_IF_ERROR(loaded.LoadKernels(program, id));
  ABSL_RETURN_IF_ERROR(loaded.UploadConstants(program, id));
  return loaded;
}

absl::Status LoadedDevice::LoadKernels(const Program& program, DeviceId id) {
  modules_.resize(program.code.size());
  for (const Kernel& kernel : program.kernels) {
    void*& handle = kernels_.emplace_back();
    if (kernel.device != id) continue;
    std::optional<Handle>& module = modules_[kernel.code];
    if (!module) {
      const Code& code = program.code[kernel.code];
      ABSL_ASSIGN_OR_RETURN(module, LoadModule(code.architecture, code.image));
    }
    ABSL_ASSIGN_OR_RETURN(handle, FindKernel(*module, kernel.symbol));
  }
  return absl::OkStatus();
}

absl::Status LoadedDevice::UploadConstants(const Program& program, DeviceId id) {
  std::set<int32_t> used;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.kind == Buffer::Kind::kConstant && buffer.device == id) used.insert(buffer.index);
  }
  if (used.empty()) return absl::OkStatus();

  offsets_.resize(program.constants.size());
  int64_t total = 0;
  for (const int32_t index : used) {
    offsets_[index] = total;
    total += RoundUpToCacheLine(program.constants[index].bytes);
  }
  ABSL_ASSIGN_OR_RETURN(constants_, Allocate(total));
  // After a failure, destroying the queue waits for the uploads before their memory goes.
  ABSL_ASSIGN_OR_RETURN(Queue queue, CreateQueue());
  for (const int32_t index : used) {
    const auto& [storage, bytes] = program.constants[index];
    if (bytes > 0) ABSL_RETURN_IF_ERROR(queue.Upload(constant(index), storage.get(), bytes));
  }
  return queue.Finish();
}

}  // namespace heddle::runtime
