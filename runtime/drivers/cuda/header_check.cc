// Compiles only if our declarations agree with the headers of the CUDA driver and NVRTC.

#include "runtime/drivers/vendor/header_check.h"

#include "runtime/drivers/cuda/api.h"

// After our own headers, which their macros must not touch.
#include <cuda.h>
#include <nvrtc.h>

namespace heddle::cuda {

HEDDLE_RUNTIME_ENTRY_POINTS(HEDDLE_CHECK_CUDA)
HEDDLE_COMPILER_ENTRY_POINTS(HEDDLE_CHECK_CUDA)
HEDDLE_CUDA_ENTRY_POINTS(HEDDLE_CHECK_ENTRY_POINT)
HEDDLE_NVRTC_ENTRY_POINTS(HEDDLE_CHECK_ENTRY_POINT)
HEDDLE_CHECK_SIGNATURE(cuGetErrorString, GetErrorString);
HEDDLE_CHECK_SIGNATURE(nvrtcGetErrorString, vendor::DescribeResult);

static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0);
static_assert(vendor::kErrorOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(vendor::kStreamNonBlocking == CU_STREAM_NON_BLOCKING);
static_assert(vendor::kEventDisableTiming == CU_EVENT_DISABLE_TIMING);
static_assert(vendor::kCaptureThreadLocal == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(kMaxDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(kComputeCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(kComputeCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

}  // namespace heddle::cuda
