// What we use of the HIP runtime, beyond what it shares with CUDA.

#pragma once

#include "runtime/drivers/vendor/api.h"

// The unversioned hipGetDeviceProperties keeps the struct of HIP 5 in later releases too.
#define HEDDLE_HIP_ENTRY_POINTS(X) \
  X(hipGetDevice, int*)            \
  X(hipSetDevice, int)             \
  X(hipGetDeviceProperties, ::heddle::rocm::DeviceProperties*, int)

namespace heddle::rocm {

inline constexpr char kInstallFolder[] = "/opt/rocm/lib";

struct alignas(8) DeviceProperties {
  char before[396];
  char architecture[256];  // With its features, as in "gfx90a:sramecc+:xnack-".
  char after[140];
};

struct HipApi : vendor::RuntimeApi {
  HipApi()
      : RuntimeApi(vendor::Family::kHip, {.title = "AMD's HIP runtime",
                                          .files = {"libamdhip64.so.7", "libamdhip64.so.6"},
                                          .folder = kInstallFolder,
                                          .remedy = "Install ROCm 6 or 7.",
                                          .describe_symbol = "hipGetErrorString",
                                          .out_of_memory = {vendor::kErrorOutOfMemory}}) {}

  HEDDLE_HIP_ENTRY_POINTS(HEDDLE_ENTRY_POINT)
};

}  // namespace heddle::rocm
