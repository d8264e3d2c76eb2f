#include "tests/simulator/amdgpu_intrinsics.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>

#include "tests/simulator/block.h"
#include "tests/simulator/product.h"

namespace heddle::simulator::amdgpu {
namespace {

void Zero(const Call& call) { call.Return(0); }
int LaneOf(const Call& call) { return static_cast<int>(ThreadIndex() % call.wave_size); }

// Adds the number of the mask's bits that stand for lower lanes.
template <int kFirstLane>
void CountLowerLanes(const Call& call) {
  const uint64_t lower = (uint64_t{1} << LaneOf(call)) - 1;
  call.Return(call.Get<int32_t>(1) + std::popcount(call.Get<uint32_t>(0) & lower >> kFirstLane));
}

void Permute(const Call& call) {
  struct Lane {
    uint32_t address, given, taken;
  } own = {call.Get<uint32_t>(0), call.Get<uint32_t>(1)};
  const int width = static_cast<int>(call.wave_size);
  Together(width, call.site, own, [&](auto lane) {
    for (int i = 0; i < width; ++i) lane(i).taken = lane(lane(i).address / 4 % width).given;
  });
  call.Return(own.taken);
}

// The layouts are those that AMD's matrix instruction calculator gives. In all of these, a lane has
// row or column `lane % 16` of the operands, and that column of the sums.

template <int kK>
void Mfma(const Call& call, const char* operand_type, const char* sum_type) {
  if (call.wave_size != 64 || call.Get<int>(3) != 0 || call.Get<int>(4) != 0 ||
      call.Get<int>(5) != 0)
    Fault("the simulator has only plain MFMA");
  const ElementType type(operand_type);
  Call own = call;
  std::memcpy(call.result, call.operands[2], 4 * sizeof(uint32_t));
  Together(64, call.site, own, [&](auto lane) {
    Product product(16, 16, kK);
    for (int i = 0; i < 64; ++i) {
      for (int place = 0; place < kK / 4; ++place) {
        const int k = kK / 4 * (i / 16) + place;
        product.a(i % 16, k) = type.Read(lane(i).operands[0], place);
        product.b(i % 16, k) = type.Read(lane(i).operands[1], place);
      }
    }
    for (int i = 0; i < 64; ++i) {
      for (int place = 0; place < 4; ++place)
        ElementType(sum_type).Add(static_cast<uint32_t*>(lane(i).result)[place],
                                  product(4 * (i / 16) + place, i % 16));
    }
  });
}

// `a`, `b` and `sums` say which operands those are. Each half of the wave has all of a and b.
void Wmma(const Call& call, std::array<const char*, 3> types, int a, int b, int sums) {
  if (call.wave_size != 32) Fault("the simulator has WMMA only for waves of 32");
  Call own = call;
  std::memcpy(call.result, call.operands[sums], 8 * sizeof(uint32_t));
  const size_t bytes = 16 * ElementType(types[0]).bytes();
  Together(32, call.site, own, [&](auto lane) {
    Product product(16, 16, 16);
    for (int i = 0; i < 16; ++i) {
      for (const int operand : {a, b}) {
        if (std::memcmp(lane(i).operands[operand], lane(i + 16).operands[operand], bytes) != 0)
          Fault("the halves of a wave give WMMA different operands");
      }
      for (int k = 0; k < 16; ++k) {
        product.a(i, k) = ElementType(types[0]).Read(lane(i).operands[a], k);
        product.b(i, k) = ElementType(types[1]).Read(lane(i).operands[b], k);
      }
    }
    for (int i = 0; i < 32; ++i) {
      for (int place = 0; place < 8; ++place)
        ElementType(types[2]).Add(static_cast<uint32_t*>(lane(i).result)[place],
                                  product(2 * place + i / 16, i % 16));
    }
  });
}

void WmmaOfBytes(const Call& call) {
  if (call.Get<bool>(5)) Fault("the simulator's WMMA does not clamp");
  Wmma(call, {call.Get<bool>(0) ? "s8" : "u8", call.Get<bool>(2) ? "s8" : "u8", "s32"}, 1, 3, 4);
}

// Part number `segment` of 2/pi, of 53 bits, for reducing the argument `x`.
double TwoOverPi(double x, int segment) {
  static constexpr std::array<uint64_t, 19> kBits = {
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(x) >> 52 & 0x7ff);
  const int shift = segment * 53 + std::max(exponent - 1077, 0);
  uint64_t part = 0;
  for (int bit = shift; bit < shift + 53; ++bit)
    part = part << 1 | (bit < 1201 ? kBits[bit / 64] >> (63 - bit % 64) & 1 : 0);
  return std::ldexp(static_cast<double>(part), -53 - shift + (exponent >= 1968 ? 128 : 0));
}

template <typename T>
T Fraction(T x) {
  return std::min(x - std::floor(x), std::nextafter(T{1}, T{0}));
}

template <typename T, bool kGivesExponent>
void Split(const Call& call) {
  int exponent = 0;
  const T mantissa =
      std::isfinite(call.Get<T>(0)) ? std::frexp(call.Get<T>(0), &exponent) : call.Get<T>(0);
  kGivesExponent ? call.Return(exponent) : call.Return(mantissa);
}

// The instructions for f32 flush subnormals, but for which the compiler scales around them.
float Flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

template <float (*kFunction)(float)>
void Approximate(const Call& call) {
  call.Return(Flushed(kFunction(Flushed(call.Get<float>(0)))));
}

}  // namespace

Intrinsic FindIntrinsic(std::string_view name) {
  // clang-format off
  static const std::map<std::string_view, Intrinsic> kIntrinsics = {
      {"workitem.id.x", [](const Call& c) { c.Return(ThreadIndex()); }},
      {"workgroup.id.x", [](const Call& c) { c.Return(static_cast<int32_t>(BlockIndex())); }},
      {"workitem.id.y", Zero}, {"workitem.id.z", Zero}, {"workgroup.id.y", Zero}, {"workgroup.id.z", Zero},
      {"s.barrier", [](const Call& c) { Barrier(c.site); }},
      {"mbcnt.lo", CountLowerLanes<0>},
      {"mbcnt.hi", CountLowerLanes<32>},
      {"ds.bpermute", Permute},
      {"mfma.f32.16x16x4f32", [](const Call& c) { Mfma<4>(c, "f32", "f32"); }},
      {"mfma.f32.16x16x16f16", [](const Call& c) { Mfma<16>(c, "f16", "f32"); }},
      {"mfma.f32.16x16x16bf16.1k", [](const Call& c) { Mfma<16>(c, "bf16", "f32"); }},
      {"mfma.i32.16x16x16i8", [](const Call& c) { Mfma<16>(c, "s8", "s32"); }},
      {"mfma.i32.16x16x32.i8", [](const Call& c) { Mfma<32>(c, "s8", "s32"); }},
      {"wmma.f32.16x16x16.f16.v8f32.v16f16", [](const Call& c) { Wmma(c, {"f16", "f16", "f32"}, 0, 1, 2); }},
      {"wmma.f32.16x16x16.bf16.v8f32.v16i16", [](const Call& c) { Wmma(c, {"bf16", "bf16", "f32"}, 0, 1, 2); }},
      {"wmma.i32.16x16x16.iu8.v8i32.v4i32", WmmaOfBytes},
      {"rcp.f32", Approximate<[](float x) { return 1 / x; }>},
      {"sqrt.f32", Approximate<sqrtf>},
      {"rsq.f32", Approximate<[](float x) { return 1 / sqrtf(x); }>},
      {"exp2.f32", Approximate<exp2f>},
      {"log.f32", Approximate<log2f>},
      {"rcp.f64", [](const Call& c) { c.Return(1 / c.Get<double>(0)); }},
      {"rsq.f64", [](const Call& c) { c.Return(1 / std::sqrt(c.Get<double>(0))); }},
      {"frexp.mant.f32", Split<float, false>}, {"frexp.exp.i32.f32", Split<float, true>},
      {"frexp.mant.f64", Split<double, false>}, {"frexp.exp.i32.f64", Split<double, true>},
      {"fract.f32", [](const Call& c) { c.Return(Fraction(c.Get<float>(0))); }},
      {"fract.f64", [](const Call& c) { c.Return(Fraction(c.Get<double>(0))); }},
      {"trig.preop.f64", [](const Call& c) { c.Return(TwoOverPi(c.Get<double>(0), c.Get<int>(1))); }},
  };
  // clang-format on
  const auto found = kIntrinsics.find(name);
  return found == kIntrinsics.end() ? nullptr : found->second;
}

}  // namespace heddle::simulator::amdgpu
