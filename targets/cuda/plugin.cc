// The target that compiles kernels for NVIDIA's GPUs.

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "glog/logging.h"
#include "ir/index.h"
#include "plugins/sdk.h"
#include "runtime/drivers/cuda/api.h"
#include "runtime/drivers/cuda/cublas_api.h"
#include "runtime/drivers/cuda/cudnn_api.h"
#include "runtime/drivers/cuda/library_calls.h"
#include "targets/cuda/match.h"
#include "targets/gpu/gpu.h"
#include "targets/roofline/roofline.h"
#include "targets/vendor/compile.h"

namespace heddle::cuda {
namespace {

// Code for this one runs on no other, and may use wgmma.
constexpr std::string_view kHopper = "sm_90a";

gpu::Hardware HardwareOf(const std::string& arch) {
  int number = 0;
  CHECK(absl::SimpleAtoi(absl::StripSuffix(absl::StripPrefix(arch, "sm_"), "a"), &number)) << arch;
  gpu::Hardware hardware = {
      .warp_width = 32, .shared_bytes = 48 << 10, .has_warp_product = number >= 80};
  if (number < 80) return hardware;
  hardware.features = {"copy_async", "mma_of_bytes"};
  if (arch == kHopper) hardware.features.emplace_back("wgmma");
  // The least of any GPU that the code may run on.
  hardware.dynamic_shared_bytes = (arch == kHopper ? 227 : 99) << 10;
  return hardware;
}

// Reads an option that is "on" or "off", if it is given.
absl::StatusOr<std::optional<bool>> Switch(const ir::Target& target, const std::string& key) {
  const auto option = target.options.find(key);
  if (option == target.options.end()) return std::nullopt;
  if (option->second == "on" || option->second == "off") return option->second == "on";
  return absl::InvalidArgumentError(absl::StrCat(
      "the option ", key, " of the target cuda is on or off, not \"", option->second, "\""));
}

absl::Status CheckArchitecture(const Nvrtc& nvrtc, const std::string& arch) {
  int count = 0;
  ABSL_RETURN_IF_ERROR(nvrtc.nvrtcGetNumSupportedArchs(&count));
  std::vector<int> numbers(count);
  ABSL_RETURN_IF_ERROR(nvrtc.nvrtcGetSupportedArchs(numbers.data()));
  std::vector<std::string> names;
  for (const int number : numbers) {
    names.push_back(absl::StrCat("sm_", number));
    if (number == 90) names.emplace_back(kHopper);
  }
  if (std::ranges::count(names, arch) > 0) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(nvrtc.library.file(), " has no architecture \"",
                                                 arch, "\". It has ", absl::StrJoin(names, ", "),
                                                 "."));
}

template <typename Api>
bool IsInstalled() {
  const absl::Status status = vendor::Load<Api>().status();
  VLOG_IF(1, !status.ok()) << "generating a kernel in place of a call, as " << status.message();
  return status.ok();
}

// The libraries are large, so one is opened only when there is a use for it.
std::optional<gpu::LibraryCall> FindLibraryCall(const te::Tensor& reduction,
                                                std::optional<DType> rounded, bool forced) {
  if (auto call = MatchMatmul(reduction, rounded)) {
    // On tensor cores, only a large product makes up for the launch that its epilogue then needs.
    constexpr int64_t kFewestProducts = int64_t{1} << 32;
    const bool pays = call->operands[0].dtype() == DType::kF32 ||
                      ir::Estimate(ir::Product(std::span(call->sizes).first(4))) >= kFewestProducts;
    if (forced || (pays && IsInstalled<cublas::Api>())) return call;
  }
  if (auto call = MatchConvolution(reduction, rounded);
      call && (forced || IsInstalled<cudnn::Api>()))
    return call;
  return std::nullopt;
}

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int threads) {
  ABSL_ASSIGN_OR_RETURN(const std::string arch,
                        vendor::CheckOptions(target, {"arch", "libraries", "tf32"}));
  ABSL_ASSIGN_OR_RETURN(const std::optional<bool> libraries, Switch(target, "libraries"));
  ABSL_ASSIGN_OR_RETURN(const std::optional<bool> tf32, Switch(target, "tf32"));
  ABSL_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, vendor::Load<Nvrtc>());
  ABSL_RETURN_IF_ERROR(CheckArchitecture(*nvrtc, arch));

  gpu::Options options = {.dialect = gpu::CudaDialect(), .hardware = HardwareOf(arch)};
  vendor::ApplyTestOptions(target, options.hardware);
  if (libraries.value_or(true)) {
    options.find_library_call = [&](const te::Tensor& reduction, std::optional<DType> rounded) {
      std::optional<gpu::LibraryCall> call =
          FindLibraryCall(reduction, rounded, libraries.has_value());
      if (call && tf32.value_or(false) && call->operands[0].dtype() == DType::kF32)
        call->name += kTf32Suffix;
      return call;
    };
  }
  const std::string flags[] = {"--gpu-architecture=" + arch, "--fmad=false", "-w"};
  return vendor::Compile(*nvrtc, gpu::GenerateSource(requests, options), arch, flags);
}

// A typical GPU of this kind. The figures are nominal, and the same for every architecture.
absl::StatusOr<double> EstimateKernel(const ir::Target&, const te::Program& program) {
  return Roofline{.operations_per_second = 15e12, .bytes_per_second = 800e9, .launch_seconds = 2e-6}
      .Seconds(program);
}

absl::StatusOr<std::string> DescribeToolchain(const ir::Target& target) {
  ABSL_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, vendor::Load<Nvrtc>());
  if (target.options.contains("libraries")) return nvrtc->library.Identity();
  return absl::StrCat(nvrtc->library.Identity(), " ", IsInstalled<cublas::Api>(),
                      IsInstalled<cudnn::Api>());
}

const TargetDef kTarget = {
    .name = "cuda",
    .description = "Cubins for NVIDIA GPUs, with calls into cuBLASLt and cuDNN.",
    .generate = Generate,
    .driver = "cuda",
    .needs_arch = true,
    .shares_buffers = true,
    .estimate_kernel = EstimateKernel,
    .estimate_copy = BusCopySeconds,
    .describe_toolchain = DescribeToolchain,
};

}  // namespace
}  // namespace heddle::cuda

HEDDLE_PLUGIN("cuda", heddle::Entry(heddle::cuda::kTarget));
