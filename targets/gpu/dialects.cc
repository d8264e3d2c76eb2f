#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "ir/kernel/matrix_unit.h"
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
#define MMA(form, sum, c0, c1, c2, c3, a0, a1, a2, a3, b0, b1)                  \
  asm volatile("mma.sync.aligned." form                                         \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(c0), sum(c1), sum(c2), sum(c3)                             \
               : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1))
#define warp_product_f16(...) MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", __VA_ARGS__)
#define warp_product_bf16(...) MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f", __VA_ARGS__)
#define mma_i8_i8(...) MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", __VA_ARGS__)
#define mma_i8_u8(...) MMA("m16n8k32.row.col.s32.s8.u8.s32", "+r", __VA_ARGS__)
#define mma_u8_i8(...) MMA("m16n8k32.row.col.s32.u8.s8.s32", "+r", __VA_ARGS__)

#define SHARED(pointer) ((u32)__cvta_generic_to_shared(pointer))
#define ORDERED(instruction, ...) asm volatile(instruction : : __VA_ARGS__ : "memory")
#define copy_async(to, from, valid) \
  ORDERED("cp.async.cg.shared.global [%0], [%1], 16, %2;", "r"(SHARED(to)), "l"(from), "r"((valid) ? 16 : 0))
#define commit_copies() ORDERED("cp.async.commit_group;")
#define await_copies(count) ORDERED("cp.async.wait_group %0;", "n"(count))
#define init_signal(signal) ORDERED("mbarrier.init.shared::cta.b64 [%0], 1;", "r"(SHARED(signal)))
#define copy_in_bulk(to, from, bytes, signal)                                                  \
  ORDERED("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"                             \
          "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", \
          "r"(SHARED(to)), "l"(from), "n"(bytes), "r"(SHARED(signal)))
#define await_signal(signal, parity)                                                           \
  for (u32 done = 0; !done;)                                                                   \
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"       \
                 "selp.u32 %0, 1, 0, p; }"                                                     \
                 : "=r"(done) : "r"(SHARED(signal)), "r"((u32)(parity)) : "memory")
#define fence_async() ORDERED("fence.proxy.async.shared::cta;")
#define start_mmas() ORDERED("wgmma.fence.sync.aligned;")
#define commit_mmas() ORDERED("wgmma.commit_group.sync.aligned;")
#define await_mmas(count) ORDERED("wgmma.wait_group.sync.aligned %0;", "n"(count))
#define claim_sums(sum) asm volatile("" : "+f"(sum) : : "memory")
// In units of 16 bytes: the address, the way to the next run, and that to the eighth row on.
#define DESCRIPTOR(first, stride) \
  ((u64)((SHARED(first) & 0x3ffff) >> 4 | (u32)((stride) * sizeof(*(first)) >> 4) << 16) | 8ull << 32)
)cuda";

// wgmma names each of its sums, so its macros are too long to write out.
std::string WgmmaMacros() {
  std::string text;
  for (const loop::MatrixUnit& unit : loop::MatrixUnits()) {
    if (!unit.reads_shared) continue;
    const int count = unit.sums.size();
    const auto each = [&](std::string_view pattern) {
      std::vector<std::string> parts;
      for (int i = 0; i < count; ++i) parts.push_back(absl::Substitute(pattern, i));
      return absl::StrJoin(parts, ", ");
    };
    absl::SubstituteAndAppend(&text, R"(#define $0($1, a, a_stride, b, b_stride) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n$2k16.f32.$3.$3 {$4}, %$5, %$6, 1, 1, 1, 0, 0;" \
               : $7 : "l"(DESCRIPTOR(a, a_stride)), "l"(DESCRIPTOR(b, b_stride)) : "memory")
)",
                              unit.spelling, each("c$0"), unit.n, Name(unit.a.dtype), each("%$0"),
                              count, count + 1, each("\"+f\"(c$0)"));
  }
  return text;
}

constexpr std::string_view kHipPrelude = R"hip(
#define exchange(value, distance) __shfl_xor(value, distance)
#define from_f16(x) ((float)__builtin_bit_cast(_Float16, (u16)(x)))
#define to_f16(x) __builtin_bit_cast(u16, (_Float16)(float)(x))

__device__ inline i32 obscure(i32 x) {
  asm("" : "+v"(x));
  return x;
}

template <typename T, int N> using Vector = T __attribute__((ext_vector_type(N)));
template <typename To, typename... Words> __device__ inline To join(Words... words) {
  return __builtin_bit_cast(To, Vector<u32, sizeof...(words)>{(u32)words...});
}
template <typename V, typename... Sums> __device__ inline void part(V all, Sums&... sums) {
  int i = 0;
  ((sums = all[i++]), ...);
}
using f16x4 = Vector<_Float16, 4>; using i16x4 = Vector<i16, 4>; using i32x4 = Vector<i32, 4>;
using f16x16 = Vector<_Float16, 16>; using i16x16 = Vector<i16, 16>;
#define MFMA(form, Sum, a, b, ...) \
  part(__builtin_amdgcn_mfma_##form(a, b, Vector<Sum, 4>{__VA_ARGS__}, 0, 0, 0), __VA_ARGS__)
#define MFMA2(form, Sum, T, c0, c1, c2, c3, a0, a1, b0, b1) \
  MFMA(form, Sum, join<T>(a0, a1), join<T>(b0, b1), c0, c1, c2, c3)
#define mfma_f16(...) MFMA2(f32_16x16x16f16, float, f16x4, __VA_ARGS__)
#define mfma_bf16(...) MFMA2(f32_16x16x16bf16_1k, float, i16x4, __VA_ARGS__)
#define mfma_32_i8(...) MFMA2(i32_16x16x32_i8, i32, i64, __VA_ARGS__)
#define mfma_16_i8(c0, c1, c2, c3, a, b) MFMA(i32_16x16x16i8, i32, (i32)(a), (i32)(b), c0, c1, c2, c3)
#define mfma_f32(c0, c1, c2, c3, a, b) MFMA(f32_16x16x4f32, float, bits_f32(a), bits_f32(b), c0, c1, c2, c3)
#define WMMA(form, T, c0, c1, c2, c3, c4, c5, c6, c7, a0, a1, a2, a3, a4, a5, a6, a7, ...)         \
  part(__builtin_amdgcn_wmma_f32_16x16x16_##form##_w32(                                            \
           join<T>(a0, a1, a2, a3, a4, a5, a6, a7), join<T>(__VA_ARGS__),                          \
           Vector<float, 8>{c0, c1, c2, c3, c4, c5, c6, c7}), c0, c1, c2, c3, c4, c5, c6, c7)
#define wmma_f16(...) WMMA(f16, f16x16, __VA_ARGS__)
#define wmma_bf16(...) WMMA(bf16, i16x16, __VA_ARGS__)
#define wmma_i8(c0, c1, c2, c3, c4, c5, c6, c7, a0, a1, a2, a3, ...)                               \
  part(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(                                                 \
           true, join<i32x4>(a0, a1, a2, a3), true, join<i32x4>(__VA_ARGS__),                      \
           Vector<i32, 8>{c0, c1, c2, c3, c4, c5, c6, c7}, false), c0, c1, c2, c3, c4, c5, c6, c7)
)hip";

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
  Dialect dialect = CudaLike(absl::StrCat(kCudaPrelude, WgmmaMacros()));
  // Unless it is told that one block may fill a multiprocessor, ptxas saves registers by moving the
  // loads of the next slice behind the products that were to hide them.
  dialect.warp_kernel = "extern \"C\" __global__ void __launch_bounds__($0, 1)";
  return dialect;
}

Dialect HipDialect() {
  Dialect dialect = CudaLike(kHipPrelude);
  dialect.warp_kernel = dialect.kernel;
  dialect.obscure = "obscure";
  return dialect;
}

}  // namespace heddle::gpu
