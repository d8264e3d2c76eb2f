// The target that generates OpenCL C. The driver compiles that text for the device that it finds.

#include <bit>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "plugins/sdk.h"
#include "targets/gpu/gpu.h"
#include "targets/roofline/roofline.h"

namespace heddle::opencl {
namespace {

constexpr char kPrelude[] = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef char i8; typedef short i16; typedef int i32; typedef long i64;
typedef uchar u8; typedef ushort u16; typedef uint u32; typedef ulong u64;
#define f32_bits(x) as_uint((float)(x))
#define bits_f32(x) as_float((u32)(x))
#define f64_bits(x) as_ulong((double)(x))
#define bits_f64(x) as_double((u64)(x))
)";

// A butterfly is right on sub-groups of any multiple of the width, but only this attribute can
// promise that they are not narrower.
constexpr char kSubgroupPrelude[] = R"(
#if !defined(cl_khr_subgroup_shuffle) || !defined(cl_intel_required_subgroup_size)
#error "The target option subgroup needs cl_khr_subgroup_shuffle and \
cl_intel_required_subgroup_size, and this device lacks one. Leave the option out."
#endif
#define SUBGROUP __attribute__((intel_reqd_sub_group_size($0)))
#define exchange(value, distance) sub_group_shuffle_xor((u32)(value), (u32)(distance))
)";

gpu::Dialect OpenClDialect(const gpu::Hardware& hardware) {
  gpu::Dialect dialect = {
      .prelude = kPrelude,
      .kernel = "__kernel __attribute__((reqd_work_group_size($0, 1, 1))) void",
      .function = "static inline",
      .global = "__global",
      .shared = "__local",
      .shared_pointer = "__local",
      .restrict = "restrict",
      .block_index = "get_group_id(0)",
      .thread_index = "get_local_id(0)",
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)",
      .buffers_have_offsets = true,
  };
  if (hardware.warp_width > 1) {
    dialect.prelude += absl::Substitute(kSubgroupPrelude, hardware.warp_width);
    dialect.kernel.insert(0, "SUBGROUP ");
  }
  return dialect;
}

// The source is compiled for no device in particular, so the user says what the device is like.
struct Options {
  gpu::Hardware hardware;
  bool has_f64 = true;
  double gflops = 1000;  // A modest GPU's.
};

absl::StatusOr<Options> ReadOptions(const ir::Target& target) {
  Options options;
  for (const auto& [key, value] : target.options) {
    const auto must_be = [&](std::string_view what) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the option ", key, " of the target opencl is ", what, ", not \"", value, "\""));
    };
    if (key == "subgroup") {
      unsigned width = 0;
      if (!absl::SimpleAtoi(value, &width) || !std::has_single_bit(width) || width > 64) {
        return must_be("a power of two up to 64");
      }
      options.hardware.warp_width = static_cast<int>(width);
    } else if (key == "test_features") {
      // As "wgmma+copy_async": the schedules for those, with plain loops in their place.
      options.hardware.features = absl::StrSplit(value, '+');
      options.hardware.plain_mma = true;
      options.hardware.shared_bytes = 224 << 10;
      options.hardware.processors = 1;
    } else if (key == "f64") {
      if (value != "on" && value != "off") return must_be("on or off");
      options.has_f64 = value == "on";
    } else if (key == "gflops") {
      const bool valid = absl::SimpleAtod(value, &options.gflops) && options.gflops >= 1e-3 &&
                         options.gflops <= 1e9;
      if (!valid) return must_be("a number from 0.001 to 1e9");
    } else {
      return absl::InvalidArgumentError(
          absl::StrCat("the target opencl has no option \"", key,
                       "\". It has f64, gflops, subgroup, device and memory."));
    }
  }
  return options;
}

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int threads) {
  ABSL_ASSIGN_OR_RETURN(const Options options, ReadOptions(target));
  gpu::Source source = gpu::GenerateSource(
      requests, {.dialect = OpenClDialect(options.hardware), .hardware = options.hardware});
  return GeneratedCode{.plans = std::move(source.plans), .code = {.image = std::move(source.text)}};
}

absl::StatusOr<double> EstimateKernel(const ir::Target& target, const te::Program& program) {
  ABSL_ASSIGN_OR_RETURN(const Options options, ReadOptions(target));
  if (!options.has_f64 && UsesType(program, DType::kF64)) {
    return absl::UnimplementedError("it uses f64, which the device lacks");
  }
  constexpr double kOperationsPerByte = 10;
  const Roofline roofline = {.operations_per_second = options.gflops * 1e9,
                             .bytes_per_second = options.gflops * 1e9 / kOperationsPerByte,
                             .launch_seconds = 10e-6};
  return roofline.Seconds(program);
}

const TargetDef kTarget = {
    .name = "opencl",
    .description = "OpenCL C for any device with OpenCL 1.2 or later.",
    .generate = Generate,
    .driver = "opencl",
    .shares_buffers = true,
    .estimate_kernel = EstimateKernel,
    .estimate_copy = BusCopySeconds,
    .describe_toolchain = [](const ir::Target&) { return absl::StatusOr<std::string>(""); },
};

}  // namespace
}  // namespace heddle::opencl

HEDDLE_PLUGIN("opencl", heddle::Entry(heddle::opencl::kTarget));
