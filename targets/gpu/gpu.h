// GPU schedules and their source emitter, for any target whose language is C with blocks of
// threads. A target describes its language and its hardware, and compiles the text that it gets:
//
//   gpu::Source source = gpu::GenerateSource(requests, {.dialect = kMyDialect});
//
// This header has the promise of plugins/sdk.h. The text and the plans may differ in each release.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/te.h"
#include "plugins/target.h"

namespace heddle::gpu {

// The words in which C-like GPU languages differ.
struct Dialect {
  // Starts the source. It must define the types i8 to i64 and u8 to u64, and these functions or
  // macros, beside C's math functions overloaded for float and double:
  //
  //   u32 f32_bits(float), float bits_f32(u32), u64 f64_bits(double), double bits_f64(u64)
  //   u32 exchange(u32 value, int distance)   A butterfly shuffle; only if warp_width > 1.
  //   warp_product_f16(c0, c1, c2, c3, a0, a1, a2, a3, b0, b1), and warp_product_bf16
  //       PTX's mma.m16n8k16, on four float variables and six u32 that each hold two elements,
  //       the first in the low half; only if has_warp_product.
  //
  // It may define from_f16, to_f16 and to_bf16 as macros, to replace the portable conversions.
  std::string prelude;
  std::string kernel;    // Precedes a kernel's name, `void` included. $0 is its threads per block.
  std::string function;  // Precedes a helper function's type.
  std::string global;    // Qualifies a pointer to device memory.
  std::string shared;    // Qualifies an array that a block shares, and goes first.
  std::string shared_pointer;  // Qualifies a pointer into such an array.
  std::string restrict;
  std::string block_index;
  std::string thread_index;
  std::string barrier;  // Orders shared and device memory within a block. No semicolon.
  // Whether a buffer arrives as two arguments, its allocation and an i64 byte offset into that.
  bool buffers_have_offsets = false;
  // For a kernel with warp products: what stands for `kernel`, and what opens its body.
  std::string warp_kernel;
  std::string warp_kernel_start;
  // Internal, and optional. A function that returns its i32 argument, unknown to the optimiser.
  std::string obscure;
};

// Internal. The dialects of CUDA and HIP as their run-time compilers take them, with no header.
// Forbid those to fuse multiplies and adds, since the source says fma wherever it means it.
Dialect CudaDialect();
Dialect HipDialect();

struct Hardware {
  // How many threads can exchange values without shared memory: a power of two, or 1 if none can.
  int warp_width = 1;
  int64_t shared_bytes = 32 << 10;  // Per block. A block never has more than 256 threads.
  bool has_warp_product = false;    // Whether tensor cores multiply matrices of f16 and of bf16.

  // The rest is internal.
  //
  // Those of further matrix units, and "copy_async". The dialect spells them by their own names.
  std::vector<std::string> features;
  bool plain_mma = false;  // Whether plain loops stand in for all of those, to test schedules.
  int64_t dynamic_shared_bytes = 0;  // How much a block may have if its launch asks for that.
  int64_t processors = 128;          // About how many blocks it takes to occupy a large device.
};

// Internal. A vendor library's way to compute a reduction. It is launched as a kernel of this name,
// with one task, on the operands' buffers and then the result's. All are dense and row-major.
struct LibraryCall {
  std::string name;
  std::vector<te::Tensor> operands;
  std::vector<ir::Expr> sizes;
  std::optional<DType> rounds_to;  // The result's type, if it is not the reduction's.
};

struct Options {
  Dialect dialect;
  Hardware hardware;
  // Internal. If set, it is offered the reduction of each request that has exactly one, with the
  // type that all its users round it to, if there is one.
  std::function<std::optional<LibraryCall>(const te::Tensor& reduction,
                                           std::optional<DType> rounded)>
      find_library_call;
};

struct Source {
  std::vector<KernelPlan> plans;  // One per request.
  std::string text;               // All the kernels, as one translation unit.
};

// A kernel's arguments are its buffers, then a status word if it can fail, then its sizes as i64.
// Grids and blocks are one-dimensional, and buffers are aligned to 16 bytes or more.
Source GenerateSource(std::span<const KernelRequest> requests, const Options& options);

}  // namespace heddle::gpu
