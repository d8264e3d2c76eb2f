#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/exec/context.h"
#include "runtime/exec/machine.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// A dense, row-major array on one of a program's devices, or on the host.
struct DeviceTensor {
  DeviceId device = kHost;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  Handle memory;  // The driver's handle, or on the host an address.
};

// Joins a caller's tensors, wherever they are, to the buffers of a program's inputs, outputs and
// weights. It shares memory where both are on the host, and otherwise copies.
class Boundary {
 public:
  Boundary(const Executable& executable, Buffers& buffers, Traffic::Total& traffic);

  // Lets kernels write straight to the tensors that Context::Run has in `into`, where they can.
  void LendOutputs(std::span<const DeviceTensor> outputs, std::span<const Tensor> into);

  // These may leave work queued on `machine`. `sizes` holds the values of the program's sizes.
  absl::Status BindInputs(std::span<const DeviceTensor> inputs, std::span<const int64_t> sizes,
                          Machine& machine);
  // Sets the shape and the memory of each output, whose device is given.
  absl::Status PublishOutputs(std::span<DeviceTensor> outputs, std::span<const Tensor> into,
                              std::span<const int64_t> sizes, Machine& machine);
  absl::Status SetWeight(std::string_view name, const Tensor& value, Machine& machine);

 private:
  absl::Status Copy(const Place& to, const Place& from, int64_t bytes, Machine& machine);
  // Starts a copy to memory that lasts through the run, and for as long as the result is held.
  absl::StatusOr<Handle> CopyTo(DeviceId device, const Place& from, int64_t bytes,
                                Machine& machine);

  const Executable& executable_;
  const Program& program_;
  Buffers& buffers_;
  Traffic::Total& traffic_;
  const std::vector<bool> can_borrow_;  // By buffer.
  const std::vector<bool> repeats_;     // By output. The caller may write to each, so it is copied.
  std::vector<Tensor> weights_;  // By entry of Program::weights, any value that has replaced it.
  std::vector<ReusableBlock> uploaded_;  // By weight, and then by device.
};

}  // namespace heddle::runtime
