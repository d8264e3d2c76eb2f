#include "absl/strings/str_cat.h"
#include "targets/gpu/gpu.h"

namespace heddle::gpu {
namespace {

constexpr std::string_view kCudaPrelude = R"cuda(
#define exchange(value, distance) __shfl_xor_sync(0xffffffffu, value, distance)
#define CONVERSION(name, instruction, To, to, From, from) \
  __device__ inline To name(From x) {                     \
    To y;                                                 \
    asm(instruction " %0, %1;" : to(y) : from(x));        \
    return y;                                             \
  }
CONVERSION(ptx_from_f16, "cvt.f32.f16", float, "=f", u16, "h")
CONVERSION(ptx_to_f16, "cvt.rn.f16.f32", u16, "=h", float, "f")
#define from_f16 ptx_from_f16
#define to_f16 ptx_to_f16
#if __CUDA_ARCH__ >= 800
CONVERSION(ptx_to_bf16, "cvt.rn.bf16.f32", u16, "=h", float, "f")
#define to_bf16 ptx_to_bf16
#endif
#define MMA(type, c0, c1, c2, c3, a0, a1, a2, a3, b0, b1)                       \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "   \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                         \
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))
#define warp_product_f16(...) MMA("f16", __VA_ARGS__)
#define warp_product_bf16(...) MMA("bf16", __VA_ARGS__)
)cuda";

constexpr std::string_view kHipPrelude = R"(
#define exchange(value, distance) __shfl_xor(value, distance)
)";

// HIP is CUDA but for the end of its prelude.
Dialect CudaLike(std::string_view own_prelude) {
  return {
      .prelude = absl::StrCat(R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
#define f32_bits(x) __float_as_uint(x)
#define bits_f32(x) __uint_as_float(x)
#define f64_bits(x) ((u64)__double_as_longlong(x))
#define bits_f64(x) __longlong_as_double((i64)(x)))",
                              own_prelude),
      .kernel = "extern \"C\" __global__ void __launch_bounds__($0)",
      .function = "__device__ inline",
      .shared = "__shared__",
      .restrict = "__restrict__",
      .block_index = "blockIdx.x",
      .thread_index = "threadIdx.x",
      .barrier = "__syncthreads()",
  };
}

}  // namespace

Dialect CudaDialect() {
  Dialect dialect = CudaLike(kCudaPrelude);
  // Unless it is told that one block may fill a multiprocessor, ptxas saves registers by moving the
  // loads of the next slice behind the products that were to hide them.
  dialect.warp_kernel = "extern \"C\" __global__ void __launch_bounds__($0, 1)";
  return dialect;
}

Dialect HipDialect() { return CudaLike(kHipPrelude); }

}  // namespace heddle::gpu
