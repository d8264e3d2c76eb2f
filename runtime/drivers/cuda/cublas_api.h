// What we use of cuBLASLt.

#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/drivers/cuda/api.h"

// clang-format off
#define HEDDLE_CUBLAS_ENTRY_POINTS(X)                                                              \
  X(cublasLtCreate, void**)                                                                        \
  X(cublasLtDestroy, void*)                                                                        \
  X(cublasLtMatmulDescCreate, void**, int, int)                                                    \
  X(cublasLtMatmulDescDestroy, void*)                                                              \
  X(cublasLtMatmulDescSetAttribute, void*, int, const void*, size_t)                               \
  X(cublasLtMatrixLayoutCreate, void**, int, uint64_t, uint64_t, int64_t)                          \
  X(cublasLtMatrixLayoutDestroy, void*)                                                            \
  X(cublasLtMatrixLayoutSetAttribute, void*, int, const void*, size_t)                             \
  X(cublasLtMatmulPreferenceCreate, void**)                                                        \
  X(cublasLtMatmulPreferenceDestroy, void*)                                                        \
  X(cublasLtMatmulPreferenceSetAttribute, void*, int, const void*, size_t)                         \
  X(cublasLtMatmulAlgoGetHeuristic, void*, void*, void*, void*, void*, void*, void*, int,          \
    ::heddle::cuda::cublas::Heuristic*, int*)                                                      \
  X(cublasLtMatmul, void*, void*, const void*, const void*, void*, const void*, void*,             \
    const void*, const void*, void*, void*, void*, const ::heddle::cuda::cublas::Algorithm*,       \
    void*, size_t, void*)
// clang-format on

namespace heddle::cuda::cublas {

inline constexpr int kAllocationFailed = 3;
inline constexpr int kFloat = 0;
inline constexpr int kTypes[] = {kFloat, 2, 14};  // By CallTypes::Element.
inline constexpr int kComputeFloat = 68;
inline constexpr int kComputeTf32 = 77;

// Attributes, with the types of their values.
inline constexpr int kTransposeA = 3;               // int32_t: 0 or 1.
inline constexpr int kTransposeB = 4;               // int32_t: 0 or 1.
inline constexpr int kBatchCount = 5;               // int32_t.
inline constexpr int kBatchStride = 6;              // int64_t, in elements.
inline constexpr int kMaxWorkspace = 1;             // uint64_t, in bytes.
inline constexpr int kAlignments[] = {5, 6, 7, 8};  // uint32_t, in bytes, of A, B, C and D.

struct Algorithm {
  uint64_t opaque[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  int status;
  float waves;
  int reserved[4];
};

struct Api {
  vendor::Library library{{.title = "NVIDIA's cuBLASLt",
                           .files = {"libcublasLt.so.13", "libcublasLt.so.12"},
                           .folder = kInstallFolder,
                           .remedy = "Install it, or compile with --target cuda:libraries=off.",
                           .describe_symbol = "cublasLtGetStatusString",
                           .out_of_memory = {kAllocationFailed}}};
  HEDDLE_CUBLAS_ENTRY_POINTS(HEDDLE_ENTRY_POINT)
};

}  // namespace heddle::cuda::cublas
