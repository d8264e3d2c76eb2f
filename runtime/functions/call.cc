#include "runtime/functions/call.h"

#include <exception>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"

namespace heddle::host {
namespace {

std::vector<HeddlePluginEntry>& Registry() {
  static absl::NoDestructor<std::vector<HeddlePluginEntry>> registry;
  return *registry;
}

}  // namespace

Registration::Registration(std::span<const HeddlePluginEntry> functions) {
  Registry().insert(Registry().end(), functions.begin(), functions.end());
}

std::span<const HeddlePluginEntry> AllFunctions() { return Registry(); }

std::string_view Call::TextOf(String string) const {
  size_t length = 0;
  const char* text = call_.text_of(call_.runtime, static_cast<int64_t>(string), &length);
  return {text, length};
}

String Call::StringOf(std::string_view text) {
  return String{call_.handle_of(call_.runtime, text.data(), text.size())};
}

void Call::ParallelFor(int64_t count, Range body) const {
  const auto run = [](void* data, int64_t begin, int64_t end) {
    (*static_cast<Range*>(data))(begin, end);
  };
  call_.parallel_for(call_.runtime, count, run, &body);
}

size_t Call::Count(Dims shape) {
  size_t count = 1;
  for (const int64_t dim : shape) count *= dim;
  return count;
}

absl::Status Call::CheckInput(int index, DType dtype, int rank) const {
  const HeddleHostTensor& input = call_.inputs[index];
  if (const std::optional<DType> given = DTypeFromNumber(input.dtype); given != dtype) {
    return Invalid("operand ", index, " must hold ", Name(dtype), ", but holds ",
                   given ? Name(*given) : "an unknown type");
  }
  if (rank != kAnyRank && input.rank != rank) {
    return Invalid("operand ", index, " must have rank ", rank, ", but has rank ", input.rank);
  }
  return absl::OkStatus();
}

absl::StatusOr<void*> Call::Allocate(int index, DType dtype, Dims shape) {
  void* data = call_.allocate_output(call_.runtime, index, static_cast<int32_t>(dtype),
                                     static_cast<int32_t>(shape.size()), shape.data());
  // The runtime has recorded the cause, and the first failure counts.
  if (data == nullptr) return absl::AbortedError("a result could not be allocated");
  return data;
}

void Run(const HeddleHostCall& call, Body body, size_t inputs, size_t outputs) noexcept {
  try {
    Call wrapped(call);
    const absl::Status status =
        call.input_count == inputs && call.output_count == outputs
            ? body(wrapped)
            : Invalid("the function has ", inputs, " operands and ", outputs,
                      " results, but the call has ", call.input_count, " and ", call.output_count);
    if (!status.ok()) call.fail(call.runtime, std::string(status.message()).c_str());
  } catch (const std::bad_alloc&) {
    call.fail(call.runtime, "out of memory");
  } catch (const std::exception& error) {
    call.fail(call.runtime, error.what());
  }
}

}  // namespace heddle::host
