#include "runtime/drivers/cuda/library_runner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "runtime/drivers/cuda/cublas_api.h"
#include "runtime/drivers/cuda/cudnn_api.h"
#include "runtime/drivers/cuda/library_plan.h"

namespace heddle::cuda {
namespace {

// Bounds the memory of a server whose shapes keep changing. Graphs do not need their plans.
constexpr size_t kMaxPlans = 4096;

// All that a plan depends on.
struct Call {
  bool is_matmul = false;
  CallTypes types;
  uint32_t alignment = 0;
  std::array<int64_t, sizeof(Convolution<int64_t>) / sizeof(int64_t)> sizes = {};

  template <typename Fields>
  Fields As() const {
    Fields fields;
    std::memcpy(&fields, sizes.data(), sizeof(fields));
    return fields;
  }

  friend auto operator<=>(const Call&, const Call&) = default;
};

// Takes the suffixes off a call's name.
CallTypes ConsumeTypes(std::string_view& name) {
  CallTypes types = {.tf32 = absl::ConsumeSuffix(&name, kTf32Suffix)};
  const bool is_rounded = absl::ConsumeSuffix(&name, kRoundedSuffix);
  if (absl::ConsumeSuffix(&name, kF16Suffix)) types.operands = CallTypes::kF16;
  if (absl::ConsumeSuffix(&name, kBf16Suffix)) types.operands = CallTypes::kBf16;
  if (is_rounded) types.result = types.operands;
  return types;
}

absl::StatusOr<Call> Decode(std::string_view name, std::span<void* const> buffers,
                            std::span<const int64_t> sizes) {
  Call call = {.is_matmul = name.starts_with(kMatmulCall), .types = ConsumeTypes(name)};
  const size_t bytes = call.is_matmul ? sizeof(Matmul<int64_t>) : sizeof(Convolution<int64_t>);
  if (buffers.size() != 3 || sizes.size_bytes() != bytes) {
    return absl::InvalidArgumentError(absl::StrCat(name, " got the wrong number of arguments"));
  }
  if (!std::ranges::all_of(sizes, [](int64_t size) { return std::in_range<int32_t>(size); })) {
    return absl::OutOfRangeError(absl::StrCat(
        name,
        " takes sizes of 32 bits. For larger ones, compile with --target cuda:libraries=off."));
  }
  std::ranges::copy(sizes, call.sizes.begin());
  uintptr_t bits = 256;  // No algorithm asks for more.
  for (void* buffer : buffers) bits |= reinterpret_cast<uintptr_t>(buffer);
  call.alignment = 1u << std::countr_zero(bits);
  return call;
}

// The elements of the result, and whether any of them has a term to add.
std::pair<int64_t, bool> Work(const Call& call) {
  if (call.is_matmul) {
    const auto p = call.As<Matmul<int64_t>>();
    return {p.batch * p.m * p.n, p.k > 0};
  }
  const auto p = call.As<Convolution<int64_t>>();
  return {p.batch * p.filters * p.y.output * p.x.output, p.y.input > 0 && p.x.input > 0};
}

class Runner final : public vendor::LibraryRunner {
 public:
  Runner(const DriverApi& api, void* stream) : api_(api), context_{.stream = stream} {}

  absl::Status Run(std::string_view name, std::span<void* const> buffers,
                   std::span<const int64_t> sizes) override {
    ABSL_ASSIGN_OR_RETURN(const Call call, Decode(name, buffers, sizes));
    // The libraries refuse empty tensors.
    const auto [elements, has_terms] = Work(call);
    if (elements == 0) return absl::OkStatus();
    if (!has_terms) {
      return api_.cuMemsetD8Async(buffers[2], 0,
                                  elements * (call.types.result == CallTypes::kF32 ? 4 : 2),
                                  context_.stream);
    }
    auto plan = plans_.find(call);
    if (plan == plans_.end()) {
      ABSL_ASSIGN_OR_RETURN(std::unique_ptr<LibraryPlan> made, Plan(call));
      if (plans_.size() == kMaxPlans) plans_.clear();
      plan = plans_.emplace(call, std::move(made)).first;
    }
    return plan->second->Run(buffers[0], buffers[1], buffers[2]);
  }

 private:
  absl::StatusOr<std::unique_ptr<LibraryPlan>> Plan(const Call& call) {
    if (context_.workspace == nullptr) {
      ABSL_ASSIGN_OR_RETURN(context_.workspace, vendor::MakeHandle(api_.allocate, api_.release,
                                                                   context_.kWorkspaceBytes));
    }
    return call.is_matmul
               ? PlanMatmul(context_, call.As<Matmul<int64_t>>(), call.alignment, call.types)
               : PlanConvolution(context_, call.As<Convolution<int64_t>>(), call.types);
  }

  const DriverApi& api_;
  LibraryContext context_;
  std::map<Call, std::unique_ptr<LibraryPlan>> plans_;
};

}  // namespace

absl::StatusOr<bool> IsLibraryCall(std::string_view name) {
  ConsumeTypes(name);
  if (name == kMatmulCall) ABSL_RETURN_IF_ERROR(vendor::Load<cublas::Api>().status());
  if (name == kConvolutionCall) ABSL_RETURN_IF_ERROR(vendor::Load<cudnn::Api>().status());
  return name == kMatmulCall || name == kConvolutionCall;
}

std::unique_ptr<vendor::LibraryRunner> MakeLibraryRunner(const DriverApi& api, void* stream) {
  return std::make_unique<Runner>(api, stream);
}

}  // namespace heddle::cuda
