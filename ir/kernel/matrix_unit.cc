#include "ir/kernel/matrix_unit.h"

#include <algorithm>

namespace heddle::loop {
namespace {

using enum DType;
using ir::Expr;

constexpr int kDown = 0;
constexpr int kAcross = 1;

// A CPU's dot product. Each 32-bit lane is a column, and `a` is one such word for all of them.
MatrixUnit Dot(std::string_view name, std::string_view feature, int lanes, DType a, DType b,
               std::string_view intrinsic) {
  const int k = 32 / BitWidth(a);
  return {.name = name,
          .feature = feature,
          .m = 1,
          .n = lanes,
          .k = k,
          .sums = {IsFloat(a) ? kF32 : kI32, {.places = {{lanes, kAcross, 1}}}},
          .a = {a, {.places = {{k, kAcross, 1}}}},
          .b = {b, {.places = {{k, kDown, 1}, {lanes, kAcross, 1}}}},
          .rate = static_cast<double>(k),
          .spelling = intrinsic};
}

MatrixUnit TakingBFirst(MatrixUnit unit) {
  unit.takes_b_first = true;
  return unit;
}

MatrixUnit WithoutSums(MatrixUnit unit) {
  unit.accumulates = false;
  return unit;
}

// From the PTX manual's "Matrix Fragments for mma.m16n8k16 with floating point type".
MatrixUnit MmaSync(std::string_view name, DType dtype, std::string_view function) {
  const FragmentLayout::Digits by_rows = {{4, kAcross, 2}, {8, kDown, 1}};
  const FragmentLayout::Digits by_columns = {{4, kDown, 2}, {8, kAcross, 1}};
  return {.name = name,
          .feature = "warp_product",
          .m = 16,
          .n = 8,
          .k = 16,
          .sums = {kF32, {by_rows, {{2, kAcross, 1}, {2, kDown, 8}}}},
          .a = {dtype, {by_rows, {{2, kAcross, 1}, {2, kDown, 8}, {2, kAcross, 8}}}},
          .b = {dtype, {by_columns, {{2, kDown, 1}, {2, kDown, 8}}}},
          .rate = 9,
          .spelling = function};
}

}  // namespace

std::span<const MatrixUnit> MatrixUnits() {
  // vpmaddubsw is not here, because it saturates.
  // clang-format off
  static const auto* const kUnits = new std::vector<MatrixUnit>{
      MmaSync("mma_f16", kF16, "warp_product_f16"),
      MmaSync("mma_bf16", kBF16, "warp_product_bf16"),
      Dot("vpdpbusd_512", "avx512vnni", 16, kU8, kI8, "llvm.x86.avx512.vpdpbusd.512"),
      Dot("vpdpbusd_256", "avxvnni", 8, kU8, kI8, "llvm.x86.avx512.vpdpbusd.256"),
      TakingBFirst(Dot("vpdpbusd_512_ba", "avx512vnni", 16, kI8, kU8, "llvm.x86.avx512.vpdpbusd.512")),
      TakingBFirst(Dot("vpdpbusd_256_ba", "avxvnni", 8, kI8, kU8, "llvm.x86.avx512.vpdpbusd.256")),
      Dot("sdot", "dotprod", 4, kI8, kI8, "llvm.aarch64.neon.sdot"),
      Dot("vdpbf16ps_512", "avx512bf16", 16, kBF16, kBF16, "llvm.x86.avx512bf16.dpbf16ps.512"),
      Dot("bfdot", "bf16", 4, kBF16, kBF16, "llvm.aarch64.neon.bfdot"),
      Dot("vpdpwssd_512", "avx512vnni", 16, kI16, kI16, "llvm.x86.avx512.vpdpwssd.512"),
      Dot("vpdpwssd_256", "avxvnni", 8, kI16, kI16, "llvm.x86.avx512.vpdpwssd.256"),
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
    if (dimension.value_or(digit.dimension) == digit.dimension) count *= digit.base;
  }
  return count;
}

Expr FragmentLayout::Number(const Digits& digits, const Position& position,
                            std::optional<int> dimension) {
  Expr number = 0;
  for (int weight = 1; const Digit& digit : digits) {
    if (dimension.value_or(digit.dimension) != digit.dimension) continue;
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
