#include "ir/analysis/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "glog/logging.h"

namespace heddle::ir {
namespace {

using enum ExprKind;
using Operands = std::span<const Scalar* const>;

void Set(Scalar& out, double value) { out.f = value; }
void Set(Scalar& out, std::integral auto value) { out.i = static_cast<int64_t>(value); }

template <typename T>
T Get(Scalar value) {
  if constexpr (std::is_floating_point_v<T>) {
    return value.f;
  } else {
    return static_cast<T>(value.i);
  }
}

// Maps a function of one or two T over the operands.
template <typename T, typename F>
void Map(Operands in, std::span<Scalar> out, F f) {
  const Scalar* a = in.front();
  const Scalar* b = in.back();
  for (size_t i = 0; i < out.size(); ++i) {
    if constexpr (std::is_invocable_v<F, T>) {
      Set(out[i], f(Get<T>(a[i])));
    } else {
      Set(out[i], f(Get<T>(a[i]), Get<T>(b[i])));
    }
  }
}

using MathFunction = double (*)(double);

MathFunction MathFunctionOf(ExprKind kind) {
  switch (kind) {  // clang-format off
    case kFloor: return std::floor;
    case kCeil: return std::ceil;
    case kRound: return std::nearbyint;
    case kSqrt: return std::sqrt;
    case kExp: return std::exp;
    case kExpm1: return std::expm1;
    case kLog: return std::log;
    case kLog1p: return std::log1p;
    case kSigmoid: return [](double x) { return 1 / (1 + std::exp(-x)); };
    case kErf: return std::erf;
    case kSin: return std::sin;
    case kCos: return std::cos;
    case kTan: return std::tan;
    case kAsin: return std::asin;
    case kAcos: return std::acos;
    case kAtan: return std::atan;
    case kSinh: return std::sinh;
    case kCosh: return std::cosh;
    case kTanh: return std::tanh;
    case kAsinh: return std::asinh;
    case kAcosh: return std::acosh;
    case kAtanh: return std::atanh;
    default: LOG(FATAL) << "no float rule for " << Name(kind);
  }  // clang-format on
}

void ApplyToFloats(ExprKind kind, Operands in, std::span<Scalar> out) {
  const auto map = [&](auto f) { Map<double>(in, out, f); };
  switch (kind) {  // clang-format off
    case kNeg: return map([](double a) { return -a; });
    case kAbs: return map([](double a) { return std::fabs(a); });
    case kAdd: return map([](double a, double b) { return a + b; });
    case kSub: return map([](double a, double b) { return a - b; });
    case kMul: return map([](double a, double b) { return a * b; });
    case kDiv: return map([](double a, double b) { return a / b; });
    case kRem: return map([](double a, double b) { return std::fmod(a, b); });
    case kPow: return map([](double a, double b) { return std::pow(a, b); });
    case kMin: return map([](double a, double b) { return a < b || std::isnan(a) ? a : b; });
    case kMax: return map([](double a, double b) { return a > b || std::isnan(a) ? a : b; });
    case kEq: return map([](double a, double b) { return a == b; });
    case kLt: return map([](double a, double b) { return a < b; });
    case kLe: return map([](double a, double b) { return a <= b; });
    default: return map(MathFunctionOf(kind));
  }  // clang-format on
}

// T is int64_t or uint64_t. Whatever could overflow is done in U, where it wraps.
template <typename T>
void ApplyToIntegers(ExprKind kind, DType dtype, Operands in, std::span<Scalar> out) {
  using U = uint64_t;
  const auto map = [&](auto f) { Map<T>(in, out, f); };
  const auto wrapping = [&](auto f) { Map<U>(in, out, f); };
  const auto negates = [](T b) { return std::is_signed_v<T> && b == T(-1); };
  switch (kind) {  // clang-format off
    case kNot: return wrapping([&](U a) { return dtype == DType::kBool ? a ^ 1 : ~a; });
    case kNeg: return wrapping([](U a) { return -a; });
    case kAbs: return map([](T a) { return a > 0 ? U(a) : -U(a); });
    case kAdd: return wrapping([](U a, U b) { return a + b; });
    case kSub: return wrapping([](U a, U b) { return a - b; });
    case kMul: return wrapping([](U a, U b) { return a * b; });
    case kDiv: return map([&](T a, T b) { return b == 0 ? 0 : negates(b) ? -U(a) : U(a / b); });
    case kRem: return map([&](T a, T b) { return b == 0 || negates(b) ? 0 : a % b; });
    case kFloorDiv: return map([](T a, T b) { return b <= 0 ? 0 : a / b - (a % b < 0); });
    case kFloorMod: return map([](T a, T b) { return b <= 0 ? 0 : a % b + (a % b < 0 ? b : 0); });
    case kMin: return map([](T a, T b) { return std::min(a, b); });
    case kMax: return map([](T a, T b) { return std::max(a, b); });
    case kAnd: return wrapping([](U a, U b) { return a & b; });
    case kOr: return wrapping([](U a, U b) { return a | b; });
    case kXor: return wrapping([](U a, U b) { return a ^ b; });
    case kShl: return wrapping([](U a, U b) { return b < 64 ? a << b : 0; });
    case kShr: return map([](T a, T b) { return U(b) < 64 ? a >> b : a >> 63 >> 1; });
    case kEq: return map([](T a, T b) { return a == b; });
    case kLt: return map([](T a, T b) { return a < b; });
    case kLe: return map([](T a, T b) { return a <= b; });
    default: LOG(FATAL) << "no integer rule for " << Name(kind);
  }  // clang-format on
}

int64_t Saturate(DType to, double value) {
  if (to == DType::kBool) return value != 0;
  if (std::isnan(value)) return 0;
  const int bits = BitWidth(to) - IsSigned(to);
  const double limit = std::ldexp(1.0, bits);
  const uint64_t highest = ~uint64_t{0} >> (64 - bits);
  if (value >= limit) return static_cast<int64_t>(highest);
  if (IsSigned(to)) return static_cast<int64_t>(std::max(value, -limit));
  return static_cast<int64_t>(static_cast<uint64_t>(std::max(value, 0.0)));
}

void Convert(DType from, DType to, Operands in, std::span<Scalar> out) {
  if (IsFloat(from)) {
    if (IsFloat(to)) return Map<double>(in, out, [](double a) { return a; });
    return Map<double>(in, out, [&](double a) { return Saturate(to, a); });
  }
  if (!IsFloat(to)) return Map<int64_t>(in, out, [](int64_t a) { return a; });
  // Going through a double would round a 64-bit integer twice.
  const auto to_float = [&](auto a) {
    return to == DType::kF64 ? static_cast<double>(a) : static_cast<float>(a);
  };
  if (from == DType::kU64) return Map<uint64_t>(in, out, [&](uint64_t a) { return to_float(a); });
  Map<int64_t>(in, out, [&](int64_t a) { return to_float(a); });
}

// WrapTo, in a form that vectorises.
void Wrap(DType dtype, std::span<Scalar> values) {
  if (dtype == DType::kBool) {
    for (Scalar& value : values) value.i = value.i != 0;
    return;
  }
  const int64_t mask = (int64_t{1} << BitWidth(dtype)) - 1;
  const int64_t sign = IsSigned(dtype) ? mask / 2 + 1 : 0;
  for (Scalar& value : values) value.i = ((value.i & mask) ^ sign) - sign;
}

Scalar Reinterpret(DType from, DType to, Scalar value) {
  alignas(8) std::array<std::byte, 8> bits = {};
  IsFloat(from) ? StoreFloat(from, bits.data(), 0, value.f)
                : StoreInt(from, bits.data(), 0, value.i);
  return IsFloat(to) ? Scalar{.f = LoadFloat(to, bits.data(), 0)}
                     : Scalar{.i = LoadInt(to, bits.data(), 0)};
}

}  // namespace

void Apply(ExprKind kind, DType from, DType to, Operands operands, std::span<Scalar> result) {
  if (kind == kSelect || kind == kIf) {
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] = operands[0][i].i ? operands[1][i] : operands[2][i];
    }
    return;
  }
  if (kind == kBitcast) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = Reinterpret(from, to, operands[0][i]);
  } else if (kind == kCast) {
    Convert(from, to, operands, result);
  } else if (kind == kFma) {
    Apply(kMul, from, to, operands.first(2), result);
    Apply(kAdd, from, to, std::array<const Scalar*, 2>{result.data(), operands[2]}, result);
  } else if (IsFloat(from)) {
    ApplyToFloats(kind, operands, result);
  } else if (from == DType::kU64) {
    ApplyToIntegers<uint64_t>(kind, from, operands, result);
  } else {
    ApplyToIntegers<int64_t>(kind, from, operands, result);
  }
  if (!IsFloat(to) && BitWidth(to) < 64) Wrap(to, result);
}

void Round(DType dtype, std::span<Scalar> values) {
  if (dtype == DType::kF32) {
    for (Scalar& value : values) value.f = static_cast<float>(value.f);
  } else if (IsFloat(dtype) && dtype != DType::kF64) {
    for (Scalar& value : values) value.f = RoundTo(dtype, value.f);
  }
}

}  // namespace heddle::ir
