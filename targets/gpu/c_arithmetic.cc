#include "targets/gpu/c_arithmetic.h"

#include <bit>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/substitute.h"
#include "glog/logging.h"

namespace heddle::gpu {
namespace {

using enum ir::ExprKind;

// A value as C computes with it, and back.
std::string Widened(DType dtype, const std::string& value) {
  return IsHalf(dtype) ? absl::StrCat("from_", Name(dtype), "(", value, ")") : value;
}

std::string Rounded(DType dtype, const std::string& value) {
  return IsHalf(dtype) ? absl::StrCat("to_", Name(dtype), "(", value, ")") : value;
}

// In these patterns, $0, $1 and $2 are the operands.
std::string FloatPattern(ir::ExprKind kind) {
  switch (kind) {  // clang-format off
    case kNeg: return "-$0";
    case kAbs: return "fabs($0)";
    case kRound: return "rint($0)";
    case kSigmoid: return "1 / (1 + exp(-$0))";
    case kAdd: return "$0 + $1";
    case kSub: return "$0 - $1";
    case kMul: return "$0 * $1";
    case kDiv: return "$0 / $1";
    case kRem: return "fmod($0, $1)";
    case kPow: return "pow($0, $1)";
    case kMin: return "$0 < $1 || $0 != $0 ? $0 : $1";
    case kMax: return "$0 > $1 || $0 != $0 ? $0 : $1";
    case kFma: return "fma($0, $1, $2)";
    default: return absl::StrCat(ir::Name(kind), "($0)");
  }  // clang-format on
}

// $3 is an unsigned type, in which overflow is defined, and $4 is the type's width.
std::string IntegerPattern(ir::ExprKind kind, DType dtype) {
  const bool is_signed = IsSigned(dtype);
  switch (kind) {  // clang-format off
    case kNot: return dtype == DType::kBool ? "!$0" : "~$0";
    case kNeg: return "0 - ($3)$0";
    case kAbs: return is_signed ? "$0 < 0 ? 0 - ($3)$0 : ($3)$0" : "$0";
    case kAdd: return "($3)$0 + ($3)$1";
    case kSub: return "($3)$0 - ($3)$1";
    case kMul: return "($3)$0 * ($3)$1";
    case kFma: return "($3)$0 * ($3)$1 + ($3)$2";
    case kDiv: return is_signed ? "$1 == 0 ? 0 : $1 == -1 ? 0 - ($3)$0 : ($3)($0 / $1)" : "$1 == 0 ? 0 : $0 / $1";
    case kRem: return is_signed ? "$1 == 0 || $1 == -1 ? 0 : $0 % $1" : "$1 == 0 ? 0 : $0 % $1";
    case kFloorDiv: return "$1 <= 0 ? 0 : $0 / $1 - ($0 % $1 < 0)";
    case kFloorMod: return "$1 <= 0 ? 0 : $0 % $1 + ($0 % $1 < 0 ? $1 : 0)";
    case kMin: return "$0 < $1 ? $0 : $1";
    case kMax: return "$0 < $1 ? $1 : $0";
    case kAnd: return "$0 & $1";
    case kOr: return "$0 | $1";
    case kXor: return "$0 ^ $1";
    case kShl: return "($3)$1 < $4 ? ($3)$0 << $1 : 0";
    case kShr: return is_signed ? "(i64)$0 >> (($3)$1 < $4 ? $1 : 63)" : "$1 < $4 ? $0 >> $1 : 0";
    default: LOG(FATAL) << "no integer code for " << ir::Name(kind);
  }  // clang-format on
}

std::string Converted(DType from, DType to, const std::string& x) {
  if (to == DType::kBool) return absl::StrCat(x, " != 0");
  if (IsHalf(to)) return Rounded(to, absl::StrCat("(float)", x));
  if (IsFloat(to) || !IsFloat(from)) return absl::StrCat("(", ValueType(to), ")", x);
  const DType wide = from == DType::kF64 ? from : DType::kF32;
  const double limit = std::ldexp(1.0, BitWidth(to) - IsSigned(to));
  return absl::Substitute("$0 != $0 ? 0 : $0 >= $1 ? $2 : $0 <= $3 ? $4 : ($5)$0", x,
                          Literal(ir::Float(wide, limit)), Literal(ir::Highest(to)),
                          Literal(ir::Float(wide, IsSigned(to) ? -limit : 0)),
                          Literal(ir::Lowest(to)), ValueType(to));
}

}  // namespace

std::string_view HelperFunctions() {
  return R"(
#ifndef from_f16
$0 float from_f16(u16 half_bits) {
  const u32 sign = (half_bits & 0x8000u) << 16, rest = half_bits & 0x7fffu;
  if (rest >= 0x7c00u) return bits_f32(sign | 0x7f800000u | rest << 13);
  if (rest < 0x400u) return bits_f32(sign | f32_bits((float)rest / 16777216.0f));
  return bits_f32(sign | ((rest << 13) + 0x38000000u));
}
#endif
#ifndef to_f16
$0 u16 to_f16(float x) {
  const u32 sign = f32_bits(x) >> 16 & 0x8000u, rest = f32_bits(x) & 0x7fffffffu;
  if (rest >= 0x477ff000u) return sign | (x != x ? 0x7e00u : 0x7c00u);
  if (rest < 0x38800000u) return sign | (u32)rint(bits_f32(rest) * 16777216.0f);
  return sign | (rest - 0x38000000u + 0xfffu + (rest >> 13 & 1)) >> 13;
}
#endif
$0 float from_bf16(u16 half_bits) { return bits_f32((u32)half_bits << 16); }
#ifndef to_bf16
$0 u16 to_bf16(float x) {
  return x != x ? 0x7fc0u : (f32_bits(x) + 0x7fffu + (f32_bits(x) >> 16 & 1)) >> 16;
}
#endif
)";
}

std::string ValueType(DType dtype) {
  if (IsHalf(dtype)) return "u16";
  if (IsFloat(dtype)) return dtype == DType::kF64 ? "double" : "float";
  return std::string(Name(dtype));
}

std::string StoredType(DType dtype) { return dtype == DType::kBool ? "u8" : ValueType(dtype); }

std::string ToBits(DType dtype, const std::string& value) {
  if (IsFloat(dtype) && !IsHalf(dtype)) return absl::StrCat(Name(dtype), "_bits(", value, ")");
  return absl::StrCat("(u", BitWidth(dtype), ")", value);
}

std::string FromBits(DType dtype, const std::string& bits) {
  if (IsFloat(dtype) && !IsHalf(dtype)) return absl::StrCat("bits_", Name(dtype), "(", bits, ")");
  return absl::StrCat("(", StoredType(dtype), ")(", bits, ")");
}

std::string Literal(const ir::Expr& constant) {
  const DType dtype = constant.dtype();
  if (const std::optional<int64_t> value = constant.AsInt()) {
    if (dtype == DType::kBool) return *value ? "true" : "false";
    if (IsSigned(dtype) && *value > INT32_MIN && *value <= INT32_MAX) {
      return *value < 0 ? absl::StrCat("(", *value, ")") : absl::StrCat(*value);
    }
    return absl::StrFormat("((%s)%#xul)", ValueType(dtype), static_cast<uint64_t>(*value));
  }
  const double value = *constant.AsFloat();
  if (IsHalf(dtype)) {
    uint16_t bits = 0;
    StoreFloat(dtype, &bits, 0, value);
    return absl::StrFormat("((u16)%#x)", bits);
  }
  const bool is_double = dtype == DType::kF64;
  if (!std::isfinite(value)) {
    return absl::StrFormat("((%s)bits_f32(%#xu))", ValueType(dtype),
                           std::bit_cast<uint32_t>(static_cast<float>(value)));
  }
  const std::string digits =
      is_double ? absl::StrFormat("%.16e", value) : absl::StrFormat("%.8ef", value);
  return std::signbit(value) ? absl::StrCat("(", digits, ")") : digits;
}

std::string Arithmetic(const ir::Expr& e, std::span<const std::string> operands) {
  const DType from = e.operand(0).dtype();
  if (e.is(kBitcast)) return FromBits(e.dtype(), ToBits(from, operands[0]));
  if (e.is(kSelect) || e.is(kIf))
    return absl::Substitute("$0 ? $1 : $2", operands[0], operands[1], operands[2]);

  std::vector<std::string> wide;
  for (const std::string& operand : operands) wide.push_back(Widened(from, operand));
  const auto fill = [&](const std::string& pattern) {
    return absl::Substitute(pattern, wide[0], wide[std::min<size_t>(1, wide.size() - 1)],
                            wide.back(), BitWidth(from) == 64 ? "u64" : "u32", BitWidth(from));
  };
  switch (e.kind()) {  // clang-format off
    case kCast: return Converted(from, e.dtype(), wide[0]);
    case kEq: return fill("$0 == $1");
    case kLt: return fill("$0 < $1");
    case kLe: return fill("$0 <= $1");
    default: break;
  }  // clang-format on
  if (IsFloat(from)) return Rounded(from, fill(FloatPattern(e.kind())));
  return absl::StrCat("(", ValueType(from), ")(", fill(IntegerPattern(e.kind(), from)), ")");
}

std::string Shuffled(DType dtype, const std::string& value, int distance) {
  const char* pattern = BitWidth(dtype) == 64
                            ? "(u64)exchange((u32)($0 >> 32), $1) << 32 | exchange((u32)$0, $1)"
                            : "exchange((u32)$0, $1)";
  return FromBits(dtype,
                  absl::Substitute(std::string_view(pattern), ToBits(dtype, value), distance));
}

}  // namespace heddle::gpu
