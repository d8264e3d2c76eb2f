// Compiles only if our declarations agree with HIP's headers. Conda does not have those, so after
// changing a declaration, run runtime/drivers/vendor/check_headers.sh with the headers of HIP 5.

#include "runtime/drivers/vendor/header_check.h"

#include "runtime/drivers/rocm/api.h"

// After our own headers, which their macros must not touch.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

namespace heddle::rocm {

HEDDLE_RUNTIME_ENTRY_POINTS(HEDDLE_CHECK_HIP)
HEDDLE_COMPILER_ENTRY_POINTS(HEDDLE_CHECK_HIP)
HEDDLE_HIP_ENTRY_POINTS(HEDDLE_CHECK_ENTRY_POINT)
HEDDLE_CHECK_SIGNATURE(hipGetErrorString, vendor::DescribeResult);
HEDDLE_CHECK_SIGNATURE(hiprtcGetErrorString, vendor::DescribeResult);

static_assert(hipSuccess == 0 && HIPRTC_SUCCESS == 0);
static_assert(vendor::kErrorOutOfMemory == hipErrorOutOfMemory);
static_assert(vendor::kStreamNonBlocking == hipStreamNonBlocking);
static_assert(vendor::kEventDisableTiming == hipEventDisableTiming);
static_assert(vendor::kCaptureThreadLocal == hipStreamCaptureModeThreadLocal);
static_assert(offsetof(DeviceProperties, architecture) == offsetof(hipDeviceProp_t, gcnArchName));

}  // namespace heddle::rocm
