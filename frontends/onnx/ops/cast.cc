// Conversions between element types.

#include "frontends/common/cast.h"

#include <limits>

#include "frontends/common/host_call.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/element_type.h"

namespace heddle::frontend::onnx_import {
namespace {

// The type holds only the powers of two that an f32's exponent can, so this rounds an f32's bits.
Term ToPowerOfTwo(NodeContext& c, const Term& x) {
  constexpr int kOne = 1 << 23;  // In the exponent.
  constexpr int kLeast = kOne / 2;
  constexpr int kGreatest = 254 * kOne;
  constexpr int kNan = 255;
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("round_mode", {"up", "down", "nearest"}));
  const int bias = mode == "up" ? kOne - 1 : (mode == "nearest" ? kOne / 2 : 0);

  const Term bits = And(Bitcast(x.As(DType::kF32), DType::kI32), INT32_MAX);
  const Term clamped = Clamp(bits, kLeast, kGreatest);
  // The least power is subnormal in f32, and so has its leading bit in the fraction.
  const Term normal = Select(Lt(clamped, kOne), (clamped - kLeast) * 2, clamped);
  const Term valid = c.Flag("saturate") ? Le(bits, kNan * kOne) : Eq(bits, clamped);
  return Bitcast(Select(valid, (normal + bias) / kOne, kNan).As(DType::kU8), DType::kF8E8M0);
}

Term ToNarrowFloat(NodeContext& c, const Term& x, DType to) {
  if (to == DType::kF8E8M0) return ToPowerOfTwo(c, x);
  const Term wide = x.dtype() == DType::kF64 ? x : x.As(DType::kF32);
  if (!c.Flag("saturate")) return wide.As(to);
  // Infinities used not to saturate in the types that have no negative zero.
  if (c.version() < 24 && (to == DType::kF8E4M3FNUZ || to == DType::kF8E5M2FNUZ)) {
    const Term infinite = Eq(Abs(wide), std::numeric_limits<double>::infinity());
    return Select(infinite, wide.As(to), SaturatingCast(wide, to));
  }
  return SaturatingCast(wide, to);
}

Term Format(const Term& x) {
  if (IsFloat(x.dtype())) return MapOnHost("format_floats", {x.As(DType::kF64)}, DType::kString);
  const Term is_unsigned = x.emitter().Scalar(DType::kBool, x.dtype() == DType::kU64 ? 1 : 0);
  return MapOnHost("format_integers", {x.As(DType::kI64), is_unsigned}, DType::kString);
}

Term CastTo(NodeContext& c, const absl::StatusOr<DType>& to) {
  // These apply to 8-bit floats alone.
  c.Ignore("saturate");
  c.Ignore("round_mode");
  ABSL_RETURN_IF_ERROR(to.status());
  Term x = c.input();
  if (x.dtype() == *to) return x;
  if (x.dtype() == DType::kString) {
    x = IsInteger(*to) ? MapOnHost("parse_integers", {x}, DType::kI64)
                       : MapOnHost("parse_floats", {x}, DType::kF64);
  } else if (IsNarrow(x.dtype())) {
    x = x.As(IsFloat(x.dtype()) ? DType::kF32 : DType::kI32);
  }
  ABSL_RETURN_IF_ERROR(x.status());
  if (*to == DType::kString) return Format(x);
  if (!IsNarrow(*to)) return x.As(*to);
  // By way of i32, a float that is out of range wraps, as it does in ONNX's tests.
  return IsFloat(*to) ? ToNarrowFloat(c, x, *to) : x.As(DType::kI32).As(*to);
}

Term ConvertCast(NodeContext& c) {
  return CastTo(c,
                c.version() < 6 ? ElementType(c.Get<std::string>("to")) : ElementType(c.Int("to")));
}

Term ConvertBitCast(NodeContext& c) {
  const Term& x = c.input();
  ABSL_ASSIGN_OR_RETURN(const DType to, ElementType(c.Int("to")));
  if (BitWidth(to) != BitWidth(x.dtype()) || to == DType::kString) {
    return Invalid("the bits of ", Name(x.dtype()), " cannot be read as ", Name(to));
  }
  if (to == DType::kBool) return x.dtype() == to ? x : Bitcast(x, DType::kU8).As(to);
  return Bitcast(x.dtype() == DType::kBool ? x.As(DType::kU8) : x, to);
}

constexpr Converter kConverters[] = {
    {"BitCast", ConvertBitCast},
    {"Cast", ConvertCast},
    {"CastLike", [](NodeContext& c) { return CastTo(c, c.input(1).dtype()); }},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
