#include "ir/kernel/matrix_unit.h"

#include <algorithm>
#include <optional>

namespace heddle::loop {
namespace {

using enum DType;
using ir::Expr;

constexpr int kDown = 0;
constexpr int kAcross = 1;

DType SumsOf(DType operand) { return IsFloat(operand) ? kF32 : kI32; }

// A CPU's dot product. Each 32-bit lane is a column, and `a` is one such word for all of them.
MatrixUnit Dot(std::string_view name, std::string_view feature, int lanes, DType a, DType b,
               std::string_view intrinsic) {
  const int k = 32 / BitWidth(a);
  return {.name = name,
          .feature = feature,
          .m = 1,
          .n = lanes,
          .k = k,
          .sums = {SumsOf(a), {.places = {{lanes, kAcross, 1}}}},
          .a = {a, {.places = {{k, kAcross, 1}}}},
          .b = {b, {.places = {{k, kDown, 1}, {lanes, kAcross, 1}}}},
          .rate = static_cast<double>(k),
          .spelling = intrinsic};
}

// From Arm's manual: two rows by two columns, with 8 bytes of each.
MatrixUnit Mmla(std::string_view name, std::string_view feature, DType dtype,
                std::string_view intrinsic) {
  const int k = 64 / BitWidth(dtype);
  return {.name = name,
          .feature = feature,
          .m = 2,
          .n = 2,
          .k = k,
          .sums = {SumsOf(dtype), {.places = {{2, kAcross, 1}, {2, kDown, 1}}}},
          .a = {dtype, {.places = {{k, kAcross, 1}, {2, kDown, 1}}}},
          .b = {dtype, {.places = {{k, kDown, 1}, {2, kAcross, 1}}}},
          .rate = static_cast<double>(k),
          .spelling = intrinsic};
}

// A block of 2 by 2 of AMX's tiles, each of which has 16 rows of 64 bytes.
MatrixUnit Amx(std::string_view name, std::string_view feature, DType a, DType b,
               std::string_view intrinsic) {
  const int word = 32 / BitWidth(a);
  return {.name = name,
          .feature = feature,
          .m = 32,
          .n = 32,
          .k = 16 * word,
          .sums = {SumsOf(a), {.places = {{32, kAcross, 1}, {32, kDown, 1}}}},
          .a = {a, {.places = {{16 * word, kAcross, 1}, {32, kDown, 1}}}},
          .b = {b, {.places = {{word, kDown, 1}, {32, kAcross, 1}, {16, kDown, word}}}},
          .rate = 8.0 * word,
          .spelling = intrinsic,
          .holds_sums = true};
}

MatrixUnit TakingBFirst(MatrixUnit unit) {
  unit.takes_b_first = true;
  return unit;
}

MatrixUnit WithoutSums(MatrixUnit unit) {
  unit.accumulates = false;
  return unit;
}

// Each half of a lane sums a pair of products. That saturates, so schedules must stay in range.
MatrixUnit SaturatingPairs(MatrixUnit unit) {
  unit.sums = {kI16, {.places = {{2, kDown, 0}, {unit.n, kAcross, 1}}}};
  return WithoutSums(unit);
}

// The same digits for `b` as these are for `a`.
FragmentLayout::Digits Turned(FragmentLayout::Digits digits) {
  for (FragmentLayout::Digit& digit : digits) digit.dimension = 1 - digit.dimension;
  return digits;
}

// A GPU's unit, whose name is also its spelling.
MatrixUnit OfGpu(std::string_view name, std::string_view feature, double rate, Fragment sums,
                 Fragment a, Fragment b) {
  const auto extent = [](const Fragment& fragment, int dimension) {
    return FragmentLayout::Count(fragment.layout.threads, dimension) *
           FragmentLayout::Count(fragment.layout.places, dimension);
  };
  return {name, feature, extent(sums, kDown), extent(sums, kAcross), extent(a, kAcross), sums, a, b,
          rate, name};
}

// From the PTX manual's matrix fragments for mma.m16n8k16 and mma.m16n8k32.
MatrixUnit MmaSync(std::string_view name, std::string_view feature, DType a, DType b) {
  const int word = 32 / BitWidth(a);
  const FragmentLayout::Digits threads = {{4, kAcross, word}, {8, kDown, 1}};
  return OfGpu(name, feature, 4.5 * word,
               {SumsOf(a), {{{4, kAcross, 2}, {8, kDown, 1}}, {{2, kAcross, 1}, {2, kDown, 8}}}},
               {a, {threads, {{word, kAcross, 1}, {2, kDown, 8}, {2, kAcross, 4 * word}}}},
               {b, {Turned(threads), {{word, kDown, 1}, {2, kDown, 4 * word}}}});
}

// From its register fragments and its unswizzled layout for wgmma.m64nNk16.
MatrixUnit Wgmma(std::string_view name, int n, DType dtype) {
  const auto shared = [](int rows) -> FragmentLayout::Digits {
    return {{8, kAcross, 1}, {rows, kDown, 1}, {2, kAcross, 8}};
  };
  MatrixUnit unit = OfGpu(name, "wgmma", 15,
                          {kF32,
                           {{{4, kAcross, 2}, {8, kDown, 1}, {4, kDown, 16}},
                            {{2, kAcross, 1}, {2, kDown, 8}, {n / 8, kAcross, 8}}}},
                          {dtype, {.places = shared(64)}}, {dtype, {.places = Turned(shared(n))}});
  unit.reads_shared = true;
  return unit;
}

// From AMD's CDNA guides, for 16 by 16 results.
MatrixUnit Mfma(std::string_view name, std::string_view feature, DType dtype, int k) {
  const FragmentLayout a = {{{16, kDown, 1}, {4, kAcross, k / 4}}, {{k / 4, kAcross, 1}}};
  return OfGpu(name, feature, k / 2.0,
               {SumsOf(dtype), {{{16, kAcross, 1}, {4, kDown, 4}}, {{4, kDown, 1}}}}, {dtype, a},
               {dtype, {Turned(a.threads), Turned(a.places)}});
}

// From AMD's RDNA 3 guide, for waves of 32.
MatrixUnit Wmma(std::string_view name, DType dtype) {
  const FragmentLayout a = {{{16, kDown, 1}, {2, kDown, 0}}, {{16, kAcross, 1}}};
  return OfGpu(name, "wmma", 2,
               {SumsOf(dtype), {{{16, kAcross, 1}, {2, kDown, 1}}, {{8, kDown, 2}}}}, {dtype, a},
               {dtype, {Turned(a.threads), Turned(a.places)}});
}

}  // namespace

std::span<const MatrixUnit> MatrixUnits() {
  // clang-format off
  static const auto* const kUnits = new std::vector<MatrixUnit>{
      MmaSync("mma_u8_i8", "mma_of_bytes", kU8, kI8),
      MmaSync("mma_i8_u8", "mma_of_bytes", kI8, kU8),
      MmaSync("mma_i8_i8", "mma_of_bytes", kI8, kI8),
      Wgmma("wgmma_256_f16", 256, kF16),
      Wgmma("wgmma_256_bf16", 256, kBF16),
      Wgmma("wgmma_128_f16", 128, kF16),
      Wgmma("wgmma_128_bf16", 128, kBF16),
      Wgmma("wgmma_64_f16", 64, kF16),
      Wgmma("wgmma_64_bf16", 64, kBF16),
      MmaSync("warp_product_f16", "warp_product", kF16, kF16),
      MmaSync("warp_product_bf16", "warp_product", kBF16, kBF16),
      Mfma("mfma_32_i8", "cdna3", kI8, 32),
      Mfma("mfma_16_i8", "cdna2", kI8, 16),
      Mfma("mfma_f16", "mfma", kF16, 16),
      Mfma("mfma_bf16", "mfma", kBF16, 16),
      Mfma("mfma_f32", "mfma", kF32, 4),
      Wmma("wmma_i8", kI8),
      Wmma("wmma_f16", kF16),
      Wmma("wmma_bf16", kBF16),
      Amx("tdpbusd", "amx-int8", kU8, kI8, "llvm.x86.tdpbusd"),
      Amx("tdpbsud", "amx-int8", kI8, kU8, "llvm.x86.tdpbsud"),
      Amx("tdpbssd", "amx-int8", kI8, kI8, "llvm.x86.tdpbssd"),
      Amx("tdpbuud", "amx-int8", kU8, kU8, "llvm.x86.tdpbuud"),
      Amx("tdpbf16ps", "amx-bf16", kBF16, kBF16, "llvm.x86.tdpbf16ps"),
      Mmla("smmla", "i8mm", kI8, "llvm.aarch64.neon.smmla"),
      Mmla("bfmmla", "bf16", kBF16, "llvm.aarch64.neon.bfmmla"),
      Dot("vpdpbusd_512",  "avx512vnni", 16, kU8, kI8, "llvm.x86.avx512.vpdpbusd.512"),
      Dot("vpdpbusd_256", "avxvnni", 8, kU8, kI8, "llvm.x86.avx512.vpdpbusd.256"),
      TakingBFirst(Dot("vpdpbusd_512_ba", "avx512vnni", 16, kI8, kU8, "llvm.x86.avx512.vpdpbusd.512")),
      TakingBFirst(Dot("vpdpbusd_256_ba", "avxvnni", 8, kI8, kU8, "llvm.x86.avx512.vpdpbusd.256")),
      TakingBFirst(Dot("sdot", "dotprod", 4, kI8, kI8, "llvm.aarch64.neon.sdot")),
      Dot("vdpbf16ps_512", "avx512bf16", 16, kBF16, kBF16, "llvm.x86.avx512bf16.dpbf16ps.512"),
      TakingBFirst(Dot("bfdot", "bf16", 4, kBF16, kBF16, "llvm.aarch64.neon.bfdot")),
      Dot("vpdpwssd_512", "avx512vnni", 16, kI16, kI16, "llvm.x86.avx512.vpdpwssd.512"),
      Dot("vpdpwssd_256", "avxvnni", 8, kI16, kI16, "llvm.x86.avx512.vpdpwssd.256"),
      SaturatingPairs(Dot("vpmaddubsw_256", "avx2", 8, kU8, kI8, "llvm.x86.avx2.pmadd.ub.sw")),
      SaturatingPairs(TakingBFirst(Dot("vpmaddubsw_512_ba", "avx512bw", 16, kI8, kU8, "llvm.x86.avx512.pmaddubs.w.512"))),
      SaturatingPairs(TakingBFirst(Dot("vpmaddubsw_256_ba", "avx2", 8, kI8, kU8, "llvm.x86.avx2.pmadd.ub.sw"))),
      WithoutSums(Dot("vpmaddwd_512", "avx512bw", 16, kI16, kI16, "llvm.x86.avx512.pmaddw.d.512")),
      WithoutSums(Dot("vpmaddwd_256", "avx2", 8, kI16, kI16, "llvm.x86.avx2.pmadd.wd")),
      WithoutSums(Dot("pmaddwd", "sse2", 4, kI16, kI16, "llvm.x86.sse2.pmadd.wd")),
  };
  // clang-format on
  return *kUnits;
}

const MatrixUnit* FindUnit(std::span<const MatrixUnit* const> units, DType a, DType b) {
  const auto found = std::ranges::find_if(
      units, [&](const MatrixUnit* unit) { return unit->a.dtype == a && unit->b.dtype == b; });
  return found == units.end() ? nullptr : *found;
}

int FragmentLayout::Count(const Digits& digits, std::optional<int> dimension) {
  int count = 1;
  for (const Digit& digit : digits) {
    if (!dimension || (dimension == digit.dimension && digit.stride != 0)) count *= digit.base;
  }
  return count;
}

Expr FragmentLayout::Number(const Digits& digits, const Position& position,
                            std::optional<int> dimension) {
  Expr number = 0;
  for (int weight = 1; const Digit& digit : digits) {
    if (dimension.value_or(digit.dimension) != digit.dimension) continue;
    if (digit.stride != 0)
      number =
          number + FloorMod(FloorDiv(position[digit.dimension], digit.stride), digit.base) * weight;
    weight *= digit.base;
  }
  return number;
}

FragmentLayout::Position FragmentLayout::PositionOf(const Expr& thread, const Expr& place) const {
  Position position = {0, 0};
  const auto add = [&](const Digits& digits, Expr number) {
    for (const auto& [base, dimension, stride] : digits) {
      position[dimension] = position[dimension] + FloorMod(number, base) * stride;
      number = FloorDiv(number, base);
    }
  };
  add(threads, thread);
  add(places, place);
  return position;
}

}  // namespace heddle::loop
