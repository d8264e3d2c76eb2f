#include "runtime/context.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/boundary.h"
#include "runtime/buffers.h"
#include "runtime/executor.h"
#include "runtime/inputs.h"
#include "runtime/machine.h"
#include "runtime/state.h"
#include "runtime/workers.h"

namespace heddle::runtime {

class Context::Impl {
 public:
  Impl(std::shared_ptr<const Executable> executable, const ContextOptions& options)
      : executable_(std::move(executable)),
        program_(executable_->program()),
        strings_(&executable_->strings()),
        buffers_(*executable_, options.guard_bytes),
        boundary_(*executable_, buffers_, traffic_.boundary),
        state_(program_, buffers_),
        machine_(*executable_, options.threads == kSharedThreads
                                   ? Workers::Shared()
                                   : std::make_shared<Workers>(options.threads)),
        executor_(*executable_, buffers_, machine_, strings_, traffic_, options) {
    for (const Port& port : program_.outputs) {
      outputs_.push_back({.dtype = port.dtype});
      host_outputs_.emplace_back(port.dtype, std::vector<int64_t>(), nullptr);
    }
  }

  const Program& program() const { return program_; }
  StringTable& strings() { return strings_; }
  const Traffic& traffic() const { return traffic_; }
  Executor& executor() { return executor_; }

  absl::StatusOr<std::span<const Tensor>> Run(std::span<const Tensor> inputs,
                                              std::span<const Tensor> into) {
    inputs_.resize(inputs.size());
    for (size_t i = 0; DeviceTensor& input : inputs_) {
      const Tensor& given = inputs[i++];
      input.device = kHost;
      input.dtype = given.dtype();
      input.shape = given.shape();
      input.memory = given.storage();
    }
    for (DeviceTensor& output : outputs_) output.device = kHost;
    ABSL_RETURN_IF_ERROR(RunHeldInputs(into));
    for (size_t i = 0; DeviceTensor& output : outputs_) {
      host_outputs_[i++].Reset(output.shape, std::static_pointer_cast<std::byte>(output.memory));
    }
    return host_outputs_;
  }

  absl::StatusOr<std::span<const DeviceTensor>> Run(std::span<const DeviceTensor> inputs,
                                                    std::span<const DeviceId> output_devices) {
    if (output_devices.size() != outputs_.size()) {
      return absl::InvalidArgumentError(absl::StrCat("the model has ", outputs_.size(),
                                                     " outputs, but devices are given for ",
                                                     output_devices.size()));
    }
    for (const DeviceId device : output_devices) ABSL_RETURN_IF_ERROR(CheckDevice(device));
    for (const DeviceTensor& input : inputs) ABSL_RETURN_IF_ERROR(CheckDevice(input.device));
    inputs_.assign(inputs.begin(), inputs.end());
    for (size_t i = 0; DeviceTensor& output : outputs_) output.device = output_devices[i++];
    ABSL_RETURN_IF_ERROR(RunHeldInputs(/*into=*/{}));
    return outputs_;
  }

  absl::StatusOr<DeviceTensor> CopyTo(DeviceId device, const DeviceTensor& tensor) {
    ABSL_RETURN_IF_ERROR(CheckDevice(device));
    ABSL_RETURN_IF_ERROR(CheckDevice(tensor.device));
    ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(tensor.dtype, tensor.shape));
    ReusableBlock block;
    ABSL_RETURN_IF_ERROR(block.Reserve(bytes, executable_->DeviceOrNull(device)));
    ABSL_RETURN_IF_ERROR(OnMachine([&] {
      return machine_.Copy({device, {block.memory().get()}}, {tensor.device, {tensor.memory.get()}},
                           bytes);
    }));
    return DeviceTensor{device, tensor.dtype, tensor.shape, block.memory()};
  }

  absl::Status SetWeight(std::string_view name, const Tensor& value) {
    return OnMachine([&]() -> absl::Status {
      ABSL_ASSIGN_OR_RETURN(const bool moved, boundary_.SetWeight(name, value, machine_));
      if (moved) executor_.DropRecordings();
      return absl::OkStatus();
    });
  }

  void Reset() {
    if (!state_.types().empty()) planned_ = false;
    state_.Reset();
  }

 private:
  absl::Status CheckDevice(DeviceId device) const {
    if (device >= kHost && device < std::ssize(program_.devices)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat("there is no device ", device,
                                                   "; the program has ", program_.devices.size(),
                                                   ", numbered from 0"));
  }

  // Leaves nothing queued, whether or not `work` fails.
  absl::Status OnMachine(absl::FunctionRef<absl::Status()> work) {
    absl::Status status = machine_.Start();
    if (status.ok()) status = work();
    absl::Status finished = machine_.WaitForAll();
    // A kernel's failure is heard of late, but came before whatever stopped the host.
    return status.ok() || absl::IsInvalidArgument(finished) ? finished : status;
  }

  // The inputs may be the last run's outputs, so they are held before those are let go.
  absl::Status RunHeldInputs(std::span<const Tensor> into) {
    const absl::Cleanup release_inputs = [this] {
      for (DeviceTensor& input : inputs_) input.memory.reset();
    };
    if (!IsPlanned()) ABSL_RETURN_IF_ERROR(Plan());
    ABSL_RETURN_IF_ERROR(DropUnusedStrings());
    for (DeviceTensor& output : outputs_) output.memory.reset();
    for (Tensor& output : host_outputs_) output.ReleaseStorage();
    buffers_.Reset();
    boundary_.LendOutputs(into);
    traffic_ = {};
    sizes_ = planned_sizes_;
    ABSL_RETURN_IF_ERROR(OnMachine([&]() -> absl::Status {
      ABSL_RETURN_IF_ERROR(boundary_.BindInputs(inputs_, sizes_, machine_));
      ABSL_RETURN_IF_ERROR(state_.Lend(sizes_, machine_));
      ABSL_RETURN_IF_ERROR(executor_.Run(sizes_));
      ABSL_RETURN_IF_ERROR(state_.Collect(machine_));
      return boundary_.PublishOutputs(outputs_, into, sizes_, machine_);
    }));
    if (state_.Commit(sizes_)) planned_ = false;
    return absl::OkStatus();
  }

  bool IsPlanned() const {
    const auto same = [](const DeviceTensor& a, const Tensor& b) {
      return a.dtype == b.dtype() && a.shape == b.shape();
    };
    return planned_ && std::ranges::equal(inputs_, planned_for_, same);
  }

  // Does all that depends only on the shapes of the inputs and the state.
  absl::Status Plan() {
    std::vector<Tensor> types;
    for (const DeviceTensor& input : inputs_) types.emplace_back(input.dtype, input.shape, nullptr);
    ABSL_ASSIGN_OR_RETURN(planned_sizes_, SizesForInputs(program_, types, state_.types()));
    planned_ = false;
    planned_for_ = std::move(types);
    executor_.DropRecordings();
    ABSL_RETURN_IF_ERROR(buffers_.Plan(planned_sizes_));
    planned_ = true;
    return absl::OkStatus();
  }

  absl::Status DropUnusedStrings() {
    StringTable kept(&executable_->strings());
    // A handle without a text is an error only once the text is needed.
    const auto keep = [&](const void* handles, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const auto text = strings_.Find(LoadInt(DType::kI64, handles, i));
        if (text.ok()) kept.Add(*text).IgnoreError();  // It cannot clash, since it did not before.
      }
    };
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].dtype != DType::kString) continue;
      if (inputs_[i].device != kHost) {
        return absl::InvalidArgumentError(absl::StrCat(
            "input \"", program_.inputs[i].name, "\" holds strings, so it must be on the host"));
      }
      keep(inputs_[i].memory.get(), planned_for_[i].size());
    }
    for (const Tensor& weight : boundary_.weights()) {
      if (weight.dtype() == DType::kString) keep(weight.data(), weight.size());
    }
    strings_ = std::move(kept);
    return absl::OkStatus();
  }

  const std::shared_ptr<const Executable> executable_;
  const Program& program_;

  bool planned_ = false;
  std::vector<Tensor> planned_for_;     // The inputs' types and shapes.
  std::vector<int64_t> planned_sizes_;  // The sizes with which every run starts.

  // Of the current or the last run.
  std::vector<DeviceTensor> inputs_;
  std::vector<DeviceTensor> outputs_;
  std::vector<Tensor> host_outputs_;
  std::vector<int64_t> sizes_;
  StringTable strings_;
  Traffic traffic_;

  // Each of these is destroyed ahead of the memory that it uses.
  Buffers buffers_;
  Boundary boundary_;
  StateStore state_;
  Machine machine_;
  Executor executor_;
};

Context::Context(std::shared_ptr<const Executable> executable, const ContextOptions& options)
    : impl_(std::make_unique<Impl>(std::move(executable), options)) {}

Context::Context(std::shared_ptr<const Executable> executable, int threads)
    : Context(std::move(executable), ContextOptions{.threads = threads}) {}

Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

const Program& Context::program() const { return impl_->program(); }

absl::StatusOr<std::span<const Tensor>> Context::Run(std::span<const Tensor> inputs,
                                                     std::span<const Tensor> into) {
  ABSL_CHECK(into.empty() || into.size() == program().outputs.size());
  return impl_->Run(inputs, into);
}

absl::StatusOr<std::span<const DeviceTensor>> Context::Run(
    std::span<const DeviceTensor> inputs, std::span<const DeviceId> output_devices) {
  return impl_->Run(inputs, output_devices);
}

absl::StatusOr<DeviceTensor> Context::Upload(const Tensor& tensor, DeviceId device) {
  return impl_->CopyTo(device, {kHost, tensor.dtype(), tensor.shape(), tensor.storage()});
}

absl::StatusOr<Tensor> Context::Download(const DeviceTensor& tensor) {
  ABSL_ASSIGN_OR_RETURN(const DeviceTensor copy, impl_->CopyTo(kHost, tensor));
  return Tensor(copy.dtype, copy.shape, std::static_pointer_cast<std::byte>(copy.memory));
}

absl::Status Context::SetWeight(std::string_view name, const Tensor& value) {
  return impl_->SetWeight(name, value);
}

void Context::Reset() { impl_->Reset(); }

StringTable& Context::strings() { return impl_->strings(); }

const Traffic& Context::traffic() const { return impl_->traffic(); }

void Context::StartProfiling() { impl_->executor().StartProfiling(); }

std::vector<LaunchProfile> Context::StopProfiling() { return impl_->executor().StopProfiling(); }

}  // namespace heddle::runtime
