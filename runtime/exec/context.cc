#include "runtime/exec/context.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/float_mode.h"
#include "base/invalid.h"
#include "glog/logging.h"
#include "runtime/exec/boundary.h"
#include "runtime/exec/executor.h"
#include "runtime/exec/inputs.h"
#include "runtime/exec/machine.h"
#include "runtime/exec/state.h"
#include "runtime/host/workers.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

class Context::Impl {
 public:
  [[clang::minsize]] Impl(std::shared_ptr<const Executable> executable,
                          const ContextOptions& options)
      : executable_(std::move(executable)),
        program_(executable_->program()),
        weight_strings_(&executable_->strings()),
        strings_(&weight_strings_),
        buffers_(*executable_, options.guard_bytes),
        boundary_(*executable_, buffers_, traffic_.boundary),
        state_(program_, buffers_),
        machine_(*executable_, options.workers ? options.workers : Workers::For(options.threads)),
        executor_(*executable_, buffers_, machine_, strings_, traffic_, options) {
    for (const Port& port : program_.outputs) {
      outputs_.push_back({.dtype = port.dtype});
      results_.emplace_back(port.dtype, std::vector<int64_t>(), nullptr);
    }
  }

  const Program& program() const { return program_; }
  StringTable& strings() { return strings_; }
  const Traffic& traffic() const { return traffic_; }
  Executor& executor() { return executor_; }

  absl::StatusOr<std::span<const Tensor>> Run(std::span<const Tensor> inputs,
                                              std::span<const Tensor> into,
                                              const StringTable& texts,
                                              const Residence* residence) {
    DeviceId device = kHost;
    if (residence != nullptr) {
      ABSL_ASSIGN_OR_RETURN(device, Find(residence->device));
    }
    strings_.Clear();
    inputs_.resize(inputs.size());
    for (size_t i = 0; DeviceTensor& input : inputs_) {
      input.device = residence && residence->inputs[i] ? device : kHost;
      const Tensor& given = inputs[i++];
      input.dtype = given.dtype();
      input.shape = given.shape();
      input.memory = given.storage();
      if (given.dtype() != DType::kString) continue;
      ABSL_ASSIGN_OR_RETURN(const Tensor handles, strings_.Import(given, texts));
      input.memory = handles.storage();
    }
    for (size_t i = 0; DeviceTensor& output : outputs_)
      output.device = residence && residence->outputs[i++] ? device : kHost;
    ABSL_RETURN_IF_ERROR(RunHeldInputs(into, device, residence ? residence->stream : nullptr));
    for (size_t i = 0; DeviceTensor& output : outputs_) {
      results_[i++].Reset(output.shape, std::static_pointer_cast<std::byte>(output.memory));
    }
    return results_;
  }

  [[clang::minsize]] absl::Status SetWeight(std::string_view name, const Tensor& value,
                                            const StringTable& texts) {
    if (value.dtype() != DType::kString) return BindWeight(name, value);
    // The table is made afresh, so that it holds no text of a value that has been replaced.
    StringTable table(&executable_->strings());
    std::map<std::string, Tensor, std::less<>> weights;
    ABSL_ASSIGN_OR_RETURN(const Tensor fresh, table.Import(value, texts));
    for (const auto& [other, old] : string_weights_) {
      if (other == name) continue;
      ABSL_ASSIGN_OR_RETURN(weights[other], table.Import(old, weight_strings_));
    }
    ABSL_RETURN_IF_ERROR(BindWeight(name, fresh));
    for (const auto& [other, renewed] : weights) ABSL_RETURN_IF_ERROR(BindWeight(other, renewed));
    weights[std::string(name)] = fresh;
    string_weights_ = std::move(weights);
    strings_.Clear();
    weight_strings_ = std::move(table);
    return absl::OkStatus();
  }

  void Reset() {
    if (!state_.types().empty()) planned_ = false;
    state_.Reset();
  }

  [[clang::minsize]] absl::Status CopyStateOf(Impl& other) {
    planned_ = false;
    const std::span<const Tensor> types = other.state_.types();
    for (size_t i = 0; i < types.size(); ++i) {
      const Port& port = program_.states[i].input;
      if (port.dtype == types[i].dtype() && port.shape.size() == types[i].shape().size()) continue;
      return Invalid("these inputs would change the rank of the state \"", port.name, "\"");
    }
    ABSL_RETURN_IF_ERROR(state_.Resize(types, *executable_));
    std::shared_ptr<Pages::File> file;
    for (size_t i = 0; i < types.size(); ++i) {
      if (state_.Share(i, other.state_, file)) continue;
      const int64_t bytes = types[i].bytes();
      ABSL_ASSIGN_OR_RETURN(const Storage copy, AllocateStorage(bytes));
      const Place between = Place::OnHost(copy.get());
      ABSL_RETURN_IF_ERROR(other.CopyNow(between, other.state_.place(i), bytes));
      ABSL_RETURN_IF_ERROR(CopyNow(state_.place(i), between, bytes));
    }
    return absl::OkStatus();
  }

  std::span<const Tensor> state_types() const { return state_.types(); }

  [[clang::minsize]] absl::StatusOr<std::vector<Tensor>> ReadState() {
    std::vector<Tensor> states;
    for (size_t i = 0; const Tensor& type : state_.types()) {
      ABSL_ASSIGN_OR_RETURN(states.emplace_back(), Tensor::Allocate(type.dtype(), type.shape()));
      ABSL_RETURN_IF_ERROR(
          CopyNow(Place::OnHost(states.back().data()), state_.place(i++), type.bytes()));
    }
    return states;
  }

  // The old state stays until the new one is whole.
  [[clang::minsize]] absl::Status WriteState(std::span<const Tensor> states) {
    StateStore fresh(program_, buffers_);
    ABSL_RETURN_IF_ERROR(fresh.Resize(states, *executable_));
    for (size_t i = 0; const Tensor& state : states)
      ABSL_RETURN_IF_ERROR(CopyNow(fresh.place(i++), Place::OnHost(state.data()), state.bytes()));
    state_.Swap(fresh);
    planned_ = false;
    return absl::OkStatus();
  }

  void Rewind(int64_t count) {
    state_.Rewind(count);
    planned_ = false;
  }

  bool HasSeen(std::span<const Tensor> inputs) const {
    return std::ranges::equal(inputs, planned_for_, [](const Tensor& a, const Tensor& b) {
      return a.dtype() == b.dtype() && a.shape() == b.shape();
    });
  }

 private:
  absl::StatusOr<DeviceId> Find(const DeviceSpec& device) const {
    const auto found = std::ranges::find(program_.devices, device);
    if (found != program_.devices.end())
      return static_cast<DeviceId>(found - program_.devices.begin());
    return absl::UnimplementedError(absl::StrCat(
        "a tensor is on ", device.driver, ":", device.ordinal,
        ", which the model does not use. Move the tensor, or compile for that device."));
  }

  // Leaves nothing queued, whether or not `work` fails.
  absl::Status OnMachine(absl::FunctionRef<absl::Status()> work) {
    absl::Status status = machine_.Start();
    if (status.ok()) status = work();
    absl::Status finished = machine_.WaitForAll();
    // A kernel's failure is heard of late, but came before whatever stopped the host.
    return status.ok() || absl::IsInvalidArgument(finished) ? finished : status;
  }

  absl::Status CopyNow(const Place& to, const Place& from, int64_t bytes) {
    return OnMachine([&] { return machine_.Copy(to, from, bytes); });
  }

  [[clang::minsize]] absl::Status BindWeight(std::string_view name, const Tensor& value) {
    return OnMachine([&] { return boundary_.SetWeight(name, value, machine_); });
  }

  // The inputs may be the last run's outputs, so they are held before those are let go.
  absl::Status RunHeldInputs(std::span<const Tensor> into, DeviceId callers, void* stream) {
    const absl::Cleanup release_inputs = [this] {
      for (DeviceTensor& input : inputs_) input.memory.reset();
    };
    const DefaultFloatMode mode;
    if (!IsPlanned()) ABSL_RETURN_IF_ERROR(Plan());
    for (DeviceTensor& output : outputs_) output.memory.reset();
    for (Tensor& output : results_) output.ReleaseStorage();
    buffers_.Reset();
    boundary_.LendOutputs(outputs_, into);
    traffic_ = {};
    sizes_ = planned_sizes_;
    ABSL_RETURN_IF_ERROR(OnMachine([&]() -> absl::Status {
      if (callers != kHost) ABSL_RETURN_IF_ERROR(machine_.device(callers).Follow(stream));
      ABSL_RETURN_IF_ERROR(boundary_.BindInputs(inputs_, sizes_, machine_));
      // The caller's tensors move, so their copies stay out of the graph.
      if (callers != kHost) ABSL_RETURN_IF_ERROR(machine_.Flush());
      ABSL_RETURN_IF_ERROR(state_.Lend(sizes_, machine_));
      ABSL_RETURN_IF_ERROR(executor_.Run(sizes_));
      ABSL_RETURN_IF_ERROR(state_.Collect(machine_));
      if (callers != kHost) ABSL_RETURN_IF_ERROR(machine_.Flush());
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
    ABSL_RETURN_IF_ERROR(buffers_.Plan(planned_sizes_));
    planned_ = true;
    return absl::OkStatus();
  }

  const std::shared_ptr<const Executable> executable_;
  const Program& program_;

  bool planned_ = false;
  std::vector<Tensor> planned_for_;     // The inputs' types and shapes.
  std::vector<int64_t> planned_sizes_;  // The sizes with which every run starts.

  std::map<std::string, Tensor, std::less<>> string_weights_;  // Those that have been replaced.
  StringTable weight_strings_;

  // Of the current or the last run.
  std::vector<DeviceTensor> inputs_;
  std::vector<DeviceTensor> outputs_;
  std::vector<Tensor> results_;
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
                                                     std::span<const Tensor> into,
                                                     const StringTable& texts,
                                                     const Residence* residence) {
  CHECK(into.empty() || into.size() == program().outputs.size());
  return impl_->Run(inputs, into, texts, residence);
}

const Miss& Context::miss() const { return *impl_->executor().miss(); }

bool Context::HasSeen(std::span<const Tensor> inputs) const { return impl_->HasSeen(inputs); }

absl::Status Context::SetWeight(std::string_view name, const Tensor& value,
                                const StringTable& texts) {
  return impl_->SetWeight(name, value, texts);
}

void Context::Reset() { impl_->Reset(); }

absl::Status Context::CopyStateOf(Context& other) { return impl_->CopyStateOf(*other.impl_); }

std::span<const Tensor> Context::state_types() const { return impl_->state_types(); }

absl::StatusOr<std::vector<Tensor>> Context::ReadState() { return impl_->ReadState(); }

absl::Status Context::WriteState(std::span<const Tensor> states) {
  return impl_->WriteState(states);
}

void Context::Rewind(int64_t count) { impl_->Rewind(count); }

const StringTable& Context::strings() const { return impl_->strings(); }

void Context::ForgetStrings() { impl_->strings().Clear(); }

const Traffic& Context::traffic() const { return impl_->traffic(); }

void Context::StartProfiling() { impl_->executor().StartProfiling(); }

std::vector<LaunchProfile> Context::StopProfiling() { return impl_->executor().StopProfiling(); }

}  // namespace heddle::runtime
