// Compiles only if our declarations agree with the headers of cuBLASLt and cuDNN. Those come only
// with a gigabyte of libraries, so after changing a declaration, run
// runtime/drivers/vendor/check_headers.sh.

#include "runtime/drivers/cuda/cublas_api.h"
#include "runtime/drivers/cuda/cudnn_api.h"
#include "runtime/drivers/vendor/header_check.h"

// After our own headers, which their macros must not touch.
#include <cublasLt.h>
#include <cudnn.h>

namespace heddle::cuda::cublas {

HEDDLE_CUBLAS_ENTRY_POINTS(HEDDLE_CHECK_ENTRY_POINT)
HEDDLE_CHECK_SIGNATURE(cublasLtGetStatusString, vendor::DescribeResult);

static_assert(CUBLAS_STATUS_SUCCESS == 0 && kAllocationFailed == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);
static_assert(kFloat == CUDA_R_32F && kTypes[1] == CUDA_R_16F && kTypes[2] == CUDA_R_16BF);
static_assert(kComputeFloat == CUBLAS_COMPUTE_32F);
static_assert(kComputeTf32 == CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(kTransposeA == CUBLASLT_MATMUL_DESC_TRANSA);
static_assert(kTransposeB == CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(kBatchCount == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(kBatchStride == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(kMaxWorkspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(kAlignments[0] == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
static_assert(kAlignments[1] == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
static_assert(kAlignments[2] == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
static_assert(kAlignments[3] == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
static_assert(offsetof(Heuristic, algorithm) == offsetof(cublasLtMatmulHeuristicResult_t, algo));

}  // namespace heddle::cuda::cublas

namespace heddle::cuda::cudnn {

HEDDLE_CUDNN_ENTRY_POINTS(HEDDLE_CHECK_ENTRY_POINT)
HEDDLE_CHECK_SIGNATURE(cudnnGetErrorString, vendor::DescribeResult);

static_assert(CUDNN_STATUS_SUCCESS == 0);
static_assert(kHostAllocationFailed == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
static_assert(kDeviceAllocationFailed == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
static_assert(kFloat == CUDNN_DATA_FLOAT && kTypes[1] == CUDNN_DATA_HALF &&
              kTypes[2] == CUDNN_DATA_BFLOAT16);
static_assert(kTensorOpMath == CUDNN_TENSOR_OP_MATH);
static_assert(kNchw == CUDNN_TENSOR_NCHW);
static_assert(kCrossCorrelation == CUDNN_CROSS_CORRELATION);
static_assert(kDefaultMath == CUDNN_DEFAULT_MATH);
static_assert(kFmaMath == CUDNN_FMA_MATH);
static_assert(kAlgorithmCount == CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
static_assert(offsetof(Candidate, algorithm) == offsetof(cudnnConvolutionFwdAlgoPerf_t, algo));
static_assert(offsetof(Candidate, status) == offsetof(cudnnConvolutionFwdAlgoPerf_t, status));

}  // namespace heddle::cuda::cudnn
