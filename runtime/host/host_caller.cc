#include "runtime/host/host_caller.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace heddle::runtime {
namespace {

// The two enums list the same types in the same order.
static_assert(kHeddleTypeF32 == static_cast<int>(DType::kF32) &&
              kHeddleTypeString == static_cast<int>(DType::kString));

HostCaller& Self(void* runtime) { return *static_cast<HostCaller*>(runtime); }

}  // namespace

absl::Status HostCaller::Run(const HostCall& call, std::span<int64_t> sizes) {
  call_ = &call;
  sizes_ = sizes;
  status_ = absl::OkStatus();
  is_allocated_.assign(call.outputs.size(), false);

  const HeddleHostCall described = Describe(call);
  executable_.host_function(call.function).run(&described);
  const auto missing = std::find(is_allocated_.begin(), is_allocated_.end(), false);
  if (status_.ok() && missing != is_allocated_.end()) {
    status_ = Misbehaved(absl::StrCat("gave no output ", missing - is_allocated_.begin()));
  }
  ABSL_RETURN_IF_ERROR(status_).SetPrepend() << call.node << ": ";
  return absl::OkStatus();
}

template <typename T>
T HostCaller::OrFail(absl::StatusOr<T> result, T otherwise) {
  status_.Update(result.status());
  return result.value_or(otherwise);
}

HeddleHostCall HostCaller::Describe(const HostCall& call) {
  dimensions_.clear();
  for (const HostCall::Operand& input : call.inputs) {
    for (const SizeId id : input.shape) dimensions_.push_back(sizes_[id]);
  }
  inputs_.clear();
  for (const int64_t* shape = dimensions_.data(); const HostCall::Operand& input : call.inputs) {
    inputs_.push_back({static_cast<int32_t>(input.dtype), static_cast<int32_t>(input.shape.size()),
                       shape, buffers_.place(input.buffer).data()});
    shape += input.shape.size();
  }

  HeddleHostCall described = {.size = sizeof(described),
                              .inputs = inputs_.data(),
                              .input_count = inputs_.size(),
                              .output_count = call.outputs.size(),
                              .runtime = this};
  described.allocate_output = [](void* runtime, size_t index, int32_t dtype, int32_t rank,
                                 const int64_t* shape) {
    HostCaller& self = Self(runtime);
    const std::span<const int64_t> dimensions(shape, std::max(rank, 0));
    return self.OrFail<void*>(self.AllocateOutput(index, dtype, dimensions), nullptr);
  };
  described.text_of = [](void* runtime, int64_t handle, size_t* length) {
    HostCaller& self = Self(runtime);
    const auto text = self.OrFail<std::string_view>(self.strings_.Find(handle), "");
    *length = text.size();
    return text.data();
  };
  described.handle_of = [](void* runtime, const char* text, size_t length) {
    return Self(runtime).strings_.Add({text, length});
  };
  described.fail = [](void* runtime, const char* message) {
    Self(runtime).status_.Update(absl::InvalidArgumentError(message));
  };
  described.next_in_stream = [](void* runtime) {
    return Self(runtime).streams_->Next(Self(runtime).call_->node);
  };
  described.parallel_for = [](void* runtime, int64_t count, void (*body)(void*, int64_t, int64_t),
                              void* data) {
    Self(runtime).workers_.ParallelFor(
        count, [&](int64_t begin, int64_t end, int) { body(data, begin, end); });
  };
  return described;
}

absl::StatusOr<void*> HostCaller::AllocateOutput(size_t index, int32_t dtype,
                                                 std::span<const int64_t> shape) {
  if (index >= is_allocated_.size() || is_allocated_[index]) {
    return Misbehaved(absl::StrCat("gave an extra output ", index));
  }
  const HostCall::Operand& output = call_->outputs[index];
  const auto is_chosen = [&](SizeId id) { return absl::c_linear_search(call_->variables, id); };
  const auto agrees = [&](int64_t given, SizeId id) {
    return is_chosen(id) || sizes_[id] == given;
  };
  if (DTypeFromNumber(dtype) != output.dtype || !std::ranges::equal(shape, output.shape, agrees)) {
    const auto show = [&](std::string* out, SizeId id) {
      absl::StrAppend(out, is_chosen(id) ? "?" : absl::StrCat(sizes_[id]));
    };
    const std::optional<DType> given = DTypeFromNumber(dtype);
    return Misbehaved(absl::StrCat("gave ", given ? Name(*given) : "?", "[",
                                   absl::StrJoin(shape, ","), "] as output ", index,
                                   ", where the model has ", Name(output.dtype), "[",
                                   absl::StrJoin(output.shape, ",", show), "]"));
  }
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(output.dtype, shape));
  for (size_t axis = 0; axis < shape.size(); ++axis) sizes_[output.shape[axis]] = shape[axis];
  if (executable_.program().buffers[output.buffer].kind == Buffer::Kind::kDynamic) {
    ABSL_RETURN_IF_ERROR(buffers_.Allocate(output.buffer, bytes));
  }
  is_allocated_[index] = true;
  return buffers_.place(output.buffer).data();
}

absl::Status HostCaller::Misbehaved(std::string_view how) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "the host function \"", executable_.program().host_functions[call_->function], "\" ", how));
}

}  // namespace heddle::runtime
