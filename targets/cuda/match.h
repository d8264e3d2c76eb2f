// Recognises the reductions that cuBLASLt and cuDNN compute, by their structure alone.

#pragma once

#include <optional>

#include "ir/te.h"
#include "targets/gpu/gpu.h"

namespace heddle::cuda {

// Both take operands of f32, f16 or bf16, and the type that all users of the sum round it to.
//
// Matches an f32 sum of products whose operands are strided batches of matrices, however their axes
// are split or ordered. A convolution with a window of one pixel is such a sum too.
std::optional<gpu::LibraryCall> MatchMatmul(const te::Tensor& reduction,
                                            std::optional<DType> rounded = std::nullopt);

// Matches a two-dimensional convolution with equal padding at both ends. A depthwise one is
// left out: it is bound by memory, so fusing its epilogue gains more than a library could.
std::optional<gpu::LibraryCall> MatchConvolution(const te::Tensor& reduction,
                                                 std::optional<DType> rounded = std::nullopt);

}  // namespace heddle::cuda
