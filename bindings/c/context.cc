// Running models.

#include "bindings/c/context.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "bindings/c/dlpack.h"
#include "bindings/c/errors.h"
#include "bindings/c/model.h"
#include "bindings/c/options.h"
#include "runtime/exec/dispatcher.h"
#include "runtime/exec/value_ports.h"
#include "runtime/host/workers.h"

namespace heddle::c_api {
namespace {

using runtime::ValuePorts;

absl::Status Named(std::string_view what, std::string_view name, const absl::Status& status) {
  return {status.code(), absl::StrCat(what, " \"", name, "\" ", status.message())};
}

absl::Status CheckCount(std::string_view what, std::span<const ValuePorts> values, size_t given) {
  if (given == values.size()) return absl::OkStatus();
  const auto quote = [](std::string* out, const ValuePorts& value) {
    absl::StrAppend(out, "\"", value.name(), "\"");
  };
  return Invalid("wrong number of ", what, ": needed ", values.size(), " (",
                 absl::StrJoin(values, ", ", quote), "), but got ", given);
}

bool IsPlain(const ValuePorts& value) { return value.kind == ValueKind(); }

bool Overlap(const Tensor& a, const Tensor& b) {
  return a.data() != nullptr && b.data() != nullptr &&
         std::less()(std::max(a.data(), b.data(), std::less()),
                     std::min(a.data() + a.bytes(), b.data() + b.bytes(), std::less()));
}

// Returns the number of threads, which is a context's only option.
absl::StatusOr<int> ParseContextOptions(const HeddleOption* options, size_t count) {
  int threads = runtime::kSharedThreads;
  ABSL_ASSIGN_OR_RETURN(const std::span<const HeddleOption> given, CheckOptions(options, count));
  for (const HeddleOption& option : given) {
    if (std::string_view(option.name) != "threads") return UnknownOption(option, "threads");
    ABSL_ASSIGN_OR_RETURN(threads, runtime::ParseThreads(option.value),
                          _.SetPrepend() << "--threads " << option.value << ": ");
  }
  return threads;
}

// A context that speaks DLPack.
class Caller {
 public:
  // The ports have been grouped once already, for the model.
  Caller(std::shared_ptr<runtime::Variants> variants, int threads)
      : dispatcher_(std::move(variants),
                    {.threads = threads, .is_cancelled = [this] { return TakeCancellation(); }}),
        program_(dispatcher_.program()),
        inputs_(GroupPorts(program_.inputs).value()),
        outputs_(GroupPorts(program_.outputs).value()),
        arguments_(program_.inputs.size()),
        buffers_(program_.outputs.size()) {}

  runtime::Dispatcher& dispatcher() { return dispatcher_; }

  // Sharing a context between threads is an easy mistake, and would otherwise corrupt memory.
  absl::Status Exclusively(absl::FunctionRef<absl::Status()> work) {
    if (is_busy_.exchange(true, std::memory_order_acquire)) {
      return Invalid("the context is in use on another thread. Give each thread its own.");
    }
    const absl::Cleanup leave = [this] { is_busy_.store(false, std::memory_order_release); };
    return work();
  }

  absl::Status SetWeight(std::string_view name, const DLTensor& value) {
    HostValue weight;
    const absl::StatusOr<Tensor> tensor = ImportTensor(value, weight.strings);
    if (!tensor.ok()) return Named("weight", name, tensor.status());
    ABSL_ASSIGN_OR_RETURN(const MappedFile copy, Owned({tensor->storage(), tensor->bytes()}));
    weight.tensors = {Tensor(tensor->dtype(), tensor->shape(), copy.storage)};
    return dispatcher_.SetWeight(std::string(name), std::move(weight));
  }

  void Cancel() { is_cancelled_ = true; }

  absl::Status SetPoll(void (*poll)(void*), void* data) {
    poll_ = poll;
    poll_data_ = data;
    return absl::OkStatus();
  }

  absl::Status SetStream(void* stream) {
    residence_.stream = stream;
    return absl::OkStatus();
  }

  absl::Status Run(std::span<const DLTensor* const> inputs, const DLTensor* const* buffers,
                   DLManagedTensorVersioned** outputs, size_t output_count) {
    ABSL_RETURN_IF_ERROR(CheckCount("inputs", inputs_, inputs.size()));
    ABSL_RETURN_IF_ERROR(CheckCount("outputs", outputs_, output_count));
    const absl::Cleanup forget = [this] {
      for (Tensor& tensor : arguments_) tensor.ReleaseStorage();
      for (Tensor& tensor : buffers_) tensor.ReleaseStorage();
      texts_.Clear();
      gpu_ = kNoGpu;
      dispatcher_.context().ForgetStrings();
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      ABSL_RETURN_IF_ERROR(SetInput(inputs_[i], inputs[i]));
    }
    for (const ValuePorts& output : std::span(outputs_).first(has_gpu() ? outputs_.size() : 0))
      residence_.outputs[output.first] =
          IsPlain(output) && output.contents().dtype != DType::kString;
    for (size_t i = 0; buffers != nullptr && i < output_count; ++i) {
      if (buffers[i] != nullptr) ABSL_RETURN_IF_ERROR(SetBuffer(outputs_[i], *buffers[i]));
    }
    ABSL_ASSIGN_OR_RETURN(
        const std::span<const Tensor> results,
        dispatcher_.Run(arguments_, buffers_, texts_, has_gpu() ? &residence_ : nullptr));
    return outputs == nullptr ? absl::OkStatus() : Export(results, {outputs, output_count});
  }

 private:
  static constexpr DLDevice kNoGpu = {kDLCPU, 0};
  bool has_gpu() const { return gpu_.device_type != kDLCPU; }

  // Borrows a tensor, and notes in `flags` whether it is on a GPU.
  absl::StatusOr<Tensor> Borrow(const DLTensor& given, std::vector<bool>& flags, size_t port) {
    const auto [type, ordinal] = given.device;
    const char* const driver = DriverOf(type);
    if (driver != nullptr && !has_gpu()) {
      gpu_ = given.device;
      residence_.device = {driver, ordinal};
      residence_.inputs.assign(arguments_.size(), false);
      residence_.outputs.assign(buffers_.size(), false);
    }
    if (driver != nullptr && (type != gpu_.device_type || ordinal != gpu_.device_id))
      return Invalid("is on another GPU than the tensors before it");
    if (has_gpu()) flags[port] = driver != nullptr;
    return BorrowTensor(given);
  }

  bool TakeCancellation() {
    if (poll_ != nullptr) poll_(poll_data_);
    return is_cancelled_ && is_cancelled_.exchange(false);  // A load is cheaper than an exchange.
  }

  absl::Status SetInput(const ValuePorts& input, const DLTensor* given) {
    if (IsPlain(input) && given != nullptr) {
      absl::StatusOr<Tensor> tensor = DriverOf(given->device.device_type)
                                          ? Borrow(*given, residence_.inputs, input.first)
                                          : ImportTensor(*given, texts_);
      if (!tensor.ok()) return Named("input", input.name(), tensor.status());
      arguments_[input.first] = *std::move(tensor);
      return absl::OkStatus();
    }
    const absl::StatusOr<HostValue> value = ImportValue(given, input.kind.map);
    if (!value.ok()) return Named("input", input.name(), value.status());
    ABSL_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, ToTensors(*value, input, program_, texts_),
                          _.SetPrepend() << "input ");
    std::ranges::move(tensors, &arguments_[input.first]);
    return absl::OkStatus();
  }

  absl::Status SetBuffer(const ValuePorts& output, const DLTensor& given) {
    const auto fail = [&](const absl::Status& status) {
      return Named("the buffer for output", output.name(), status);
    };
    if (!IsPlain(output)) return fail(Invalid("cannot hold a sequence, an optional or a map"));
    absl::StatusOr<Tensor> buffer = Borrow(given, residence_.outputs, output.first);
    if (!buffer.ok()) return fail(buffer.status());
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (!Overlap(*buffer, arguments_[i])) continue;
      return fail(Invalid("overlaps input \"", program_.inputs[i].name, "\""));
    }
    for (size_t i = 0; i < output.first; ++i) {
      if (!Overlap(*buffer, buffers_[i])) continue;
      return fail(Invalid("overlaps that for \"", program_.outputs[i].name, "\""));
    }
    buffers_[output.first] = *std::move(buffer);
    return absl::OkStatus();
  }

  // Gives the caller all of the outputs that have no buffer, or none.
  absl::Status Export(std::span<const Tensor> results,
                      std::span<DLManagedTensorVersioned*> exported) {
    absl::Cleanup take_back = [&] {
      for (DLManagedTensorVersioned*& output : exported) {
        if (output != nullptr) output->deleter(output);
        output = nullptr;
      }
    };
    const StringTable& strings = dispatcher_.context().strings();
    for (size_t i = 0; i < exported.size(); ++i) {
      const ValuePorts& output = outputs_[i];
      if (!IsPlain(output)) {
        ABSL_ASSIGN_OR_RETURN(const HostValue value, FromTensors(results, output, strings));
        ABSL_ASSIGN_OR_RETURN(exported[i], ExportValue(value));
      } else if (buffers_[output.first].data() == nullptr) {
        ABSL_ASSIGN_OR_RETURN(exported[i], ExportTensor(results[output.first], strings));
        if (has_gpu() && residence_.outputs[output.first]) exported[i]->dl_tensor.device = gpu_;
      }
    }
    std::move(take_back).Cancel();
    return absl::OkStatus();
  }

  runtime::Dispatcher dispatcher_;
  const runtime::Program& program_;
  const std::vector<ValuePorts> inputs_;
  const std::vector<ValuePorts> outputs_;
  std::atomic<bool> is_busy_ = false;

  std::atomic<bool> is_cancelled_ = false;
  static_assert(std::atomic<bool>::is_always_lock_free, "a signal handler may set it");
  void (*poll_)(void*) = nullptr;
  void* poll_data_ = nullptr;

  // By port, during a run.
  std::vector<Tensor> arguments_;
  std::vector<Tensor> buffers_;
  StringTable texts_;      // Of the arguments.
  DLDevice gpu_ = kNoGpu;  // Where some are, as `residence_` says.
  runtime::Residence residence_;
};

}  // namespace
}  // namespace heddle::c_api

struct HeddleContext : heddle::c_api::Caller {
  using Caller::Caller;
};

namespace heddle::c_api {

absl::Status Use(HeddleContext* context,
                 absl::FunctionRef<absl::Status(runtime::Dispatcher&)> work) {
  ABSL_RETURN_IF_ERROR(CheckNotNull({{"context", context}}));
  return context->Exclusively([&] { return work(context->dispatcher()); });
}

extern "C" {

HeddleError* heddle_context_create(const HeddleModel* model, const HeddleOption* options,
                                   size_t option_count, HeddleContext** context) {
  Clear(context);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"model", model}, {"context", context}}));
    ABSL_ASSIGN_OR_RETURN(const int threads, ParseContextOptions(options, option_count));
    auto created = std::make_unique<HeddleContext>(model->variants, threads);
    ABSL_RETURN_IF_ERROR(created->dispatcher().Start());
    *context = created.release();
    return absl::OkStatus();
  });
}

HeddleError* heddle_context_fork(HeddleContext* context, HeddleContext** fork) {
  Clear(fork);
  return Guard([&] {
    return Use(context, [&](runtime::Dispatcher& parent) -> absl::Status {
      ABSL_RETURN_IF_ERROR(CheckNotNull({{"fork", fork}}));
      auto created = std::make_unique<HeddleContext>(parent.variants(), runtime::kSharedThreads);
      ABSL_RETURN_IF_ERROR(created->dispatcher().StartFrom(parent));
      *fork = created.release();
      return absl::OkStatus();
    });
  });
}

void heddle_context_free(HeddleContext* context) { delete context; }

HeddleError* heddle_context_set_weight(HeddleContext* context, const char* name,
                                       const DLTensor* value) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"context", context}, {"name", name}, {"value", value}}));
    return context->Exclusively([&] { return context->SetWeight(name, *value); });
  });
}

HeddleError* heddle_run(HeddleContext* context, const DLTensor* const* inputs, size_t input_count,
                        DLManagedTensorVersioned** outputs, size_t output_count) {
  return heddle_run_into(context, inputs, input_count, nullptr, outputs, output_count);
}

HeddleError* heddle_run_into(HeddleContext* context, const DLTensor* const* inputs,
                             size_t input_count, const DLTensor* const* buffers,
                             DLManagedTensorVersioned** outputs, size_t output_count) {
  if (outputs != nullptr) std::fill_n(outputs, output_count, nullptr);
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"context", context},
                                       {"inputs", inputs, input_count},
                                       {"outputs", outputs, buffers ? 0 : output_count}}));
    return context->Exclusively(
        [&] { return context->Run({inputs, input_count}, buffers, outputs, output_count); });
  });
}

HeddleError* heddle_context_set_stream(HeddleContext* context, void* stream) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"context", context}}));
    return context->Exclusively([&] { return context->SetStream(stream); });
  });
}

void heddle_context_cancel(HeddleContext* context) {
  if (context != nullptr) context->Cancel();
}

HeddleError* heddle_context_set_poll(HeddleContext* context, void (*poll)(void*), void* data) {
  return Guard([&]() -> absl::Status {
    ABSL_RETURN_IF_ERROR(CheckNotNull({{"context", context}}));
    return context->Exclusively([&] { return context->SetPoll(poll, data); });
  });
}

}  // extern "C"
}  // namespace heddle::c_api
