// What we use of the CUDA driver API and NVRTC, beyond what they share with HIP.

#pragma once

#include "absl/strings/str_cat.h"
#include "runtime/drivers/vendor/api.h"

#define HEDDLE_CUDA_ENTRY_POINTS(X)                                   \
  X(cuDeviceGetAttribute, int*, int, int)                             \
  X(cuDevicePrimaryCtxRetain, void**, int)                            \
  X(cuDevicePrimaryCtxRelease_v2, int)                                \
  X(cuCtxPushCurrent_v2, void*)                                       \
  X(cuCtxPopCurrent_v2, void**)                                       \
  X(cuFuncSetAttribute, void*, int, int)                              \
  X(cuGraphExecUpdate_v2, void*, void*, ::heddle::cuda::GraphUpdate*) \
  X(cuMemsetD8Async, void*, unsigned char, size_t, void*)

#define HEDDLE_NVRTC_ENTRY_POINTS(X) \
  X(nvrtcVersion, int*, int*)        \
  X(nvrtcGetNumSupportedArchs, int*) \
  X(nvrtcGetSupportedArchs, int*)

namespace heddle::cuda {

inline constexpr char kInstallFolder[] = "/usr/local/cuda/lib64";

inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;

inline constexpr int kMaxDynamicSharedBytes = 8;

struct GraphUpdate {
  int result;
  void* nodes[2];
};

using GetErrorString = int(int result, const char** words);

struct DriverApi : vendor::RuntimeApi {
  DriverApi()
      : RuntimeApi(vendor::Family::kCuda, {.title = "NVIDIA's driver",
                                           .files = {"libcuda.so.1"},
                                           .remedy = "Install a driver for CUDA 12 or 13.",
                                           .describe_symbol = "cuGetErrorString",
                                           .describe = Describe,
                                           .out_of_memory = {vendor::kErrorOutOfMemory}}) {}

  static const char* Describe(void* function, int result) {
    const char* words = nullptr;
    reinterpret_cast<GetErrorString*>(function)(result, &words);
    return words;
  }

  HEDDLE_CUDA_ENTRY_POINTS(HEDDLE_ENTRY_POINT)
};

struct Nvrtc : vendor::CompilerApi {
  Nvrtc()
      : CompilerApi(vendor::Family::kCuda,
                    {.title = "NVIDIA's kernel compiler NVRTC",
                     .files = {"libnvrtc.so.13", "libnvrtc.so.12"},
                     .folder = kInstallFolder,
                     .remedy = "Install the CUDA toolkit 12 or 13, or add the folder that has it "
                               "to LD_LIBRARY_PATH.",
                     .describe_symbol = "nvrtcGetErrorString"}) {
    // NVRTC opens this by its bare name, which the loader does not look for beside NVRTC itself.
    int major = 0;
    int minor = 0;
    if (library.status().ok() && nvrtcVersion(&major, &minor).ok()) {
      library.OpenSibling(absl::StrCat("libnvrtc-builtins.so.", major, ".", minor));
    }
  }

  HEDDLE_NVRTC_ENTRY_POINTS(HEDDLE_ENTRY_POINT)
};

}  // namespace heddle::cuda
