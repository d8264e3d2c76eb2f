// What we use of cuDNN.

#pragma once

#include <cstddef>

#include "runtime/drivers/cuda/api.h"

// clang-format off
#define HEDDLE_CUDNN_ENTRY_POINTS(X)                                                               \
  X(cudnnCreate, void**)                                                                           \
  X(cudnnDestroy, void*)                                                                           \
  X(cudnnSetStream, void*, void*)                                                                  \
  X(cudnnCreateTensorDescriptor, void**)                                                           \
  X(cudnnDestroyTensorDescriptor, void*)                                                           \
  X(cudnnSetTensor4dDescriptor, void*, int, int, int, int, int, int)                               \
  X(cudnnCreateFilterDescriptor, void**)                                                           \
  X(cudnnDestroyFilterDescriptor, void*)                                                           \
  X(cudnnSetFilter4dDescriptor, void*, int, int, int, int, int, int)                               \
  X(cudnnCreateConvolutionDescriptor, void**)                                                      \
  X(cudnnDestroyConvolutionDescriptor, void*)                                                      \
  X(cudnnSetConvolution2dDescriptor, void*, int, int, int, int, int, int, int, int)                \
  X(cudnnSetConvolutionGroupCount, void*, int)                                                     \
  X(cudnnSetConvolutionMathType, void*, int)                                                       \
  X(cudnnGetConvolutionForwardAlgorithm_v7, void*, void*, void*, void*, void*, int, int*,          \
    ::heddle::cuda::cudnn::Candidate*)                                                             \
  X(cudnnGetConvolutionForwardWorkspaceSize, void*, void*, void*, void*, void*, int, size_t*)      \
  X(cudnnConvolutionForward, void*, const void*, void*, const void*, void*, const void*, void*,    \
    int, void*, size_t, const void*, void*, void*)
// clang-format on

namespace heddle::cuda::cudnn {

inline constexpr int kHostAllocationFailed = 4003;
inline constexpr int kDeviceAllocationFailed = 4004;
inline constexpr int kFloat = 0;
inline constexpr int kTypes[] = {kFloat, 2, 9};  // By CallTypes::Element.
inline constexpr int kNchw = 0;
inline constexpr int kCrossCorrelation = 1;
inline constexpr int kDefaultMath = 0;  // Allows TF32.
inline constexpr int kTensorOpMath = 1;
inline constexpr int kFmaMath = 3;
inline constexpr int kAlgorithmCount = 8;

struct Candidate {
  int algorithm;
  int status;
  float time;
  size_t workspace_bytes;
  int determinism;
  int math;
  int reserved[3];
};

struct Api {
  vendor::Library library{{.title = "NVIDIA's cuDNN",
                           .files = {"libcudnn.so.9"},
                           .folder = kInstallFolder,
                           .remedy = "Install it, or compile with --target cuda:libraries=off.",
                           .describe_symbol = "cudnnGetErrorString",
                           .out_of_memory = {kHostAllocationFailed, kDeviceAllocationFailed}}};
  HEDDLE_CUDNN_ENTRY_POINTS(HEDDLE_ENTRY_POINT)
};

}  // namespace heddle::cuda::cudnn
