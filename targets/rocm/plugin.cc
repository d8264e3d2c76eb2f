// The target that compiles kernels for AMD's GPUs.

#include <algorithm>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "plugins/sdk.h"
#include "runtime/drivers/rocm/api.h"
#include "targets/gpu/gpu.h"
#include "targets/roofline/roofline.h"
#include "targets/vendor/compile.h"

namespace heddle::rocm {
namespace {

constexpr char kHiprtc6[] = "libhiprtc.so.6";
constexpr char kRemedy[] = "Install ROCm 6 or 7, or add the folder that has it to LD_LIBRARY_PATH.";

// hipRTC crashes on a name that it does not know, and has no way to list those that it does.
constexpr std::string_view kArchitectures[] = {
    "gfx900",  "gfx906",  "gfx908",  "gfx90a",  "gfx942",  "gfx950",
    "gfx1030", "gfx1031", "gfx1032", "gfx1100", "gfx1101", "gfx1102",
    "gfx1103", "gfx1150", "gfx1151", "gfx1200", "gfx1201"};

struct Hiprtc : vendor::CompilerApi {
  Hiprtc()
      : CompilerApi(vendor::Family::kHip, {.title = "AMD's kernel compiler hipRTC",
                                           .files = {"libhiprtc.so.7", kHiprtc6},
                                           .folder = kInstallFolder,
                                           .remedy = kRemedy,
                                           .describe_symbol = "hiprtcGetErrorString"}) {}
};

// hipRTC opens this library by name on first use, and crashes if that fails. Opening it first turns
// the crash into an error, and lets hipRTC find it wherever Heddle does.
struct Comgr {
  vendor::Library library{{.title = "AMD's code object manager, which hipRTC needs,",
                           .files = {"libamd_comgr.so.3", "libamd_comgr.so.2"},
                           .folder = kInstallFolder,
                           .remedy = kRemedy}};
};

gpu::Hardware HardwareOf(const std::string& arch) {
  gpu::Hardware hardware = {.warp_width = arch.starts_with("gfx9") ? 64 : 32,
                            .shared_bytes = 64 << 10};
  if (arch == "gfx90a") hardware.features = {"mfma", "cdna2"};
  if (arch == "gfx942" || arch == "gfx950") hardware.features = {"mfma", "cdna3"};
  if (arch.starts_with("gfx11")) hardware.features = {"wmma"};
  return hardware;
}

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int threads) {
  ABSL_ASSIGN_OR_RETURN(const std::string arch, vendor::CheckOptions(target, {"arch"}));
  if (std::ranges::count(kArchitectures, arch) == 0) {
    return absl::InvalidArgumentError(absl::StrCat("the target rocm has no architecture \"", arch,
                                                   "\". It has ",
                                                   absl::StrJoin(kArchitectures, ", "), "."));
  }
  ABSL_ASSIGN_OR_RETURN(const Hiprtc* hiprtc, vendor::Load<Hiprtc>());
  ABSL_RETURN_IF_ERROR(vendor::Load<Comgr>().status());
  if (arch == "gfx950" && hiprtc->library.file() == kHiprtc6) {
    return absl::FailedPreconditionError("gfx950 needs ROCm 7, but ROCm 6 is installed");
  }
  gpu::Options options = {.dialect = gpu::HipDialect(), .hardware = HardwareOf(arch)};
  vendor::ApplyTestOptions(target, options.hardware);
  // The schedules unroll their register tiles. Left to itself, clang also unrolls the loops round
  // those, and then wants so many registers that it spills hundreds.
  const std::string flags[] = {"--offload-arch=" + arch, "-std=c++17", "-O3", "-ffp-contract=off",
                               "-fno-unroll-loops"};
  return vendor::Compile(*hiprtc, gpu::GenerateSource(requests, options), arch, flags);
}

// A typical GPU of this kind. The figures are nominal, and the same for every architecture.
absl::StatusOr<double> EstimateKernel(const ir::Target&, const te::Program& program) {
  return Roofline{.operations_per_second = 15e12, .bytes_per_second = 800e9, .launch_seconds = 3e-6}
      .Seconds(program);
}

absl::StatusOr<std::string> DescribeToolchain(const ir::Target&) {
  ABSL_ASSIGN_OR_RETURN(const Hiprtc* hiprtc, vendor::Load<Hiprtc>());
  ABSL_ASSIGN_OR_RETURN(const Comgr* comgr, vendor::Load<Comgr>());
  return absl::StrCat(hiprtc->library.Identity(), " ", comgr->library.Identity());
}

const TargetDef kTarget = {
    .name = "rocm",
    .description = "Code objects for AMD GPUs.",
    .generate = Generate,
    .driver = "rocm",
    .needs_arch = true,
    .shares_buffers = true,
    .estimate_kernel = EstimateKernel,
    .estimate_copy = BusCopySeconds,
    .describe_toolchain = DescribeToolchain,
};

}  // namespace
}  // namespace heddle::rocm

HEDDLE_PLUGIN("rocm", heddle::Entry(heddle::rocm::kTarget));
