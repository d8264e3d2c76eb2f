#include "runtime/exec/executable.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "runtime/format/verify_program.h"
#include "runtime/host/native_code.h"

namespace heddle::runtime {

Executable::Executable(Program program) : program_(std::move(program)) {}

Executable::~Executable() = default;

absl::StatusOr<std::shared_ptr<const Executable>> Executable::Load(
    Program program, const FindDriver& find_driver, const FindHostFunction& find_host_function) {
  ABSL_RETURN_IF_ERROR(VerifyProgram(program));
  std::shared_ptr<Executable> self(new Executable(std::move(program)));
  ABSL_RETURN_IF_ERROR(self->LoadHostKernels());
  ABSL_RETURN_IF_ERROR(self->FindHostFunctions(find_host_function));
  for (const std::string& text : self->program_.strings) self->strings_.Add(text);
  for (DeviceId id = 0; id < std::ssize(self->program_.devices); ++id) {
    ABSL_ASSIGN_OR_RETURN(LoadedDevice device, LoadedDevice::Load(self->program_, id, find_driver));
    self->devices_.push_back(std::move(device));
  }
  return self;
}

absl::Status Executable::LoadHostKernels() {
  code_.resize(program_.code.size());
  for (const Kernel& kernel : program_.kernels) {
    KernelSignature*& function = compiled_.emplace_back();
    if (kernel.device != kHost || kernel.interpreted) continue;
    std::unique_ptr<NativeCode>& code = code_[kernel.code];
    if (!code) {
      ABSL_ASSIGN_OR_RETURN(code, NativeCode::Load(program_.code[kernel.code]));
    }
    function = code->FindKernel(kernel.symbol);
    if (function == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("the program is malformed: its code has no kernel \"", kernel.symbol, "\""));
    }
  }
  return absl::OkStatus();
}

absl::Status Executable::FindHostFunctions(const FindHostFunction& find) {
  for (const std::string& name : program_.host_functions) {
    const HeddleHostFunction* function = find ? find(name) : nullptr;
    if (function == nullptr) {
      return absl::NotFoundError(
          absl::StrCat("no plugin provides the host function \"", name,
                       "\"; `heddle plugins` lists those that are installed"));
    }
    constexpr size_t kRequiredBytes = offsetof(HeddleHostFunction, run) + sizeof(function->run);
    if (function->size < kRequiredBytes || function->run == nullptr) {
      return absl::FailedPreconditionError(
          absl::StrCat("the host function \"", name,
                       "\" is incomplete. Rebuild its plugin against this Heddle."));
    }
    host_functions_.push_back(function);
  }
  return absl::OkStatus();
}

int32_t Executable::CallKernel(int32_t index, void* const* buffers, const int64_t* sizes,
                               int64_t begin, int64_t end, void* scratch) const {
  if (KernelSignature* function = compiled_[index]) {
    return function(buffers, sizes, begin, end, scratch);
  }
  return program_.kernels[index].interpreted(buffers, sizes, begin, end, scratch);
}

absl::Status Executable::KernelStatus(int32_t index, int32_t result) const {
  if (result == 0) return absl::OkStatus();
  const Kernel& kernel = program_.kernels[index];
  if (result < 0 || result > std::ssize(kernel.failures)) {
    return absl::InternalError(
        absl::StrCat("kernel \"", kernel.symbol, "\" gave the unknown result ", result));
  }
  return absl::InvalidArgumentError(kernel.failures[result - 1]);
}

}  // namespace heddle::runtime
