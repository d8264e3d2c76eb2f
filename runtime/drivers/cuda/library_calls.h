// The kernels that stand for calls into cuBLASLt and cuDNN: what the code generator and the driver
// agree on. Each takes two operands and a result, and the fields of its struct as its sizes.
//
// Compiled files hold these names, so a change to a struct needs a new name.

#pragma once

#include <string_view>

namespace heddle::cuda {

inline constexpr std::string_view kMatmulCall = "cublaslt.matmul";
inline constexpr std::string_view kConvolutionCall = "cudnn.convolution";
// Operands and results are f32, unless these follow the name. The operands are of one of the first
// two types, and with the third the result is too. With the last, the library may round them to
// TF32.
inline constexpr std::string_view kF16Suffix = ".f16";
inline constexpr std::string_view kBf16Suffix = ".bf16";
inline constexpr std::string_view kRoundedSuffix = ".rounded";
inline constexpr std::string_view kTf32Suffix = ".tf32";

// c[batch, m, n] is the sum over k of a[batch, m, k] * b[batch, k, n]. The result is dense.
template <typename Size>
struct Matmul {
  struct Operand {
    Size transposed;  // 0 if the elements of a row are adjacent, and 1 if those of a column are.
    Size leading;     // The stride of the other axis.
    Size batch_stride;
  };
  Size batch, m, n, k;
  Operand a, b;
};

// Correlates images [batch, channels, y, x] with filters [filters, channels / groups, y, x].
template <typename Size>
struct Convolution {
  struct Axis {
    Size input, window, output;
    Size padding;  // At each end.
    Size stride, dilation;
  };
  Size batch, channels, filters, groups;
  Axis y, x;
};

}  // namespace heddle::cuda
