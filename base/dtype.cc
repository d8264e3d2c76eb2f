#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "base/narrow_float.h"
#include "glog/logging.h"

namespace heddle {
namespace {

enum class Family { kBool, kSigned, kUnsigned, kFloat, kString };

struct Traits {
  std::string_view name;
  Family family;
  int bits;
};

// Indexed by DType.
constexpr auto kTraits = std::to_array<Traits>({
    {"bool", Family::kBool, 8},      {"i8", Family::kSigned, 8},
    {"i16", Family::kSigned, 16},    {"i32", Family::kSigned, 32},
    {"i64", Family::kSigned, 64},    {"u8", Family::kUnsigned, 8},
    {"u16", Family::kUnsigned, 16},  {"u32", Family::kUnsigned, 32},
    {"u64", Family::kUnsigned, 64},  {"f16", Family::kFloat, 16},
    {"bf16", Family::kFloat, 16},    {"f32", Family::kFloat, 32},
    {"f64", Family::kFloat, 64},     {"i2", Family::kSigned, 2},
    {"i4", Family::kSigned, 4},      {"u2", Family::kUnsigned, 2},
    {"u4", Family::kUnsigned, 4},    {"f4e2m1", Family::kFloat, 4},
    {"f8e4m3fn", Family::kFloat, 8}, {"f8e4m3fnuz", Family::kFloat, 8},
    {"f8e5m2", Family::kFloat, 8},   {"f8e5m2fnuz", Family::kFloat, 8},
    {"f8e8m0", Family::kFloat, 8},   {"string", Family::kString, 64},
});

const Traits& TraitsOf(DType dtype) { return kTraits[static_cast<size_t>(dtype)]; }

// These two call `visit` with a value of the C++ type that stores `dtype`, which is not narrow.
template <typename Visitor>
auto VisitFloat(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kF16:
      return visit(_Float16{});
    case DType::kBF16:
      return visit(__bf16{});
    case DType::kF32:
      return visit(float{});
    case DType::kF64:
      return visit(double{});
    default:
      LOG(FATAL) << Name(dtype) << " is not a float type";
  }
}

template <typename Visitor>
auto VisitInt(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kI8:
      return visit(int8_t{});
    case DType::kI16:
      return visit(int16_t{});
    case DType::kI32:
      return visit(int32_t{});
    case DType::kI64:
    case DType::kString:
      return visit(int64_t{});
    case DType::kBool:
    case DType::kU8:
      return visit(uint8_t{});
    case DType::kU16:
      return visit(uint16_t{});
    case DType::kU32:
      return visit(uint32_t{});
    case DType::kU64:
      return visit(uint64_t{});
    default:
      LOG(FATAL) << Name(dtype) << " is a float type";
  }
}

// Elements are copied bytewise because a mapped file need not align them.
template <typename T>
T Load(const void* data, int64_t index) {
  T element;
  std::memcpy(&element, static_cast<const std::byte*>(data) + index * sizeof(T), sizeof(T));
  return element;
}

template <typename T>
void Store(void* data, int64_t index, T element) {
  std::memcpy(static_cast<std::byte*>(data) + index * sizeof(T), &element, sizeof(T));
}

template <typename T>
T Narrow(double value) {
  if constexpr (sizeof(T) == sizeof(double)) return value;
  return static_cast<T>(static_cast<float>(value));
}

// The bits of one element of a narrow type.
int LoadCode(DType dtype, const void* data, int64_t index) {
  const int bits = BitWidth(dtype);
  return (Load<uint8_t>(data, index * bits / 8) >> (index * bits % 8)) & ((1 << bits) - 1);
}

void StoreCode(DType dtype, void* data, int64_t index, int64_t code) {
  const int bits = BitWidth(dtype);
  const int64_t byte = index * bits / 8;
  const int64_t shift = index * bits % 8;
  const int mask = ((1 << bits) - 1) << shift;
  Store<uint8_t>(data, byte, (Load<uint8_t>(data, byte) & ~mask) | ((code << shift) & mask));
}

int Encode(DType dtype, double value) {
  if (dtype == DType::kF8E8M0) {
    const double limit = std::ldexp(1.0, kE8M0Bias);
    if (!(value >= 1 / limit && value <= limit)) return kE8M0Nan;
    const int exponent = std::ilogb(value);
    return kE8M0Bias + exponent + (std::ldexp(value, -exponent) >= 1.5);
  }
  const NarrowFloat format = NarrowFloat::Of(dtype);
  int code = std::isnan(value) ? format.nan : format.overflow;
  if (std::isfinite(value)) {
    // Subnormals are as far apart as the least normals, and a mantissa that rounds up carries.
    const int exponent = std::max(std::ilogb(value), 1 - format.bias);
    const double steps = std::ldexp(std::fabs(value), format.mantissa_bits - exponent);
    const int magnitude = ((exponent + format.bias - 1) << format.mantissa_bits) +
                          static_cast<int>(std::nearbyint(steps));
    if (magnitude <= format.largest) code = magnitude;
  }
  return std::signbit(value) && (code != 0 || format.has_negative_zero) ? code | format.sign : code;
}

double Decode(DType dtype, int code) {
  if (dtype == DType::kF8E8M0) return code == kE8M0Nan ? NAN : std::ldexp(1.0, code - kE8M0Bias);
  const NarrowFloat format = NarrowFloat::Of(dtype);
  const int magnitude = code & ~format.sign;
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  double value = std::ldexp(magnitude - ((exponent - 1) << format.mantissa_bits),
                            exponent - format.bias - format.mantissa_bits);
  if (magnitude > format.largest || (code == format.sign && !format.has_negative_zero)) value = NAN;
  if (format.has_infinity && magnitude == format.overflow) value = INFINITY;
  return code & format.sign ? -value : value;
}

}  // namespace

NarrowFloat NarrowFloat::Of(DType dtype) {
  switch (dtype) {
    case DType::kF4E2M1:
      // It has no NaN. ONNX's tests expect -0, though its manual says 6.
      return {1, 1, 0x8, 0x7, 0x7, 0x8};
    case DType::kF8E4M3FN:
      return {3, 7, 0x80, 0x7e, 0x7f, 0x7f};
    case DType::kF8E4M3FNUZ:
      return {3, 8, 0x80, 0x7f, 0x80, 0x80, /*has_infinity=*/false, /*has_negative_zero=*/false};
    case DType::kF8E5M2:
      return {2, 15, 0x80, 0x7b, 0x7c, 0x7e, /*has_infinity=*/true};
    case DType::kF8E5M2FNUZ:
      return {2, 16, 0x80, 0x7f, 0x80, 0x80, /*has_infinity=*/false, /*has_negative_zero=*/false};
    default:
      LOG(FATAL) << Name(dtype) << " is not a narrow float with a sign";
  }
}

std::string_view Name(DType dtype) { return TraitsOf(dtype).name; }

std::optional<DType> ParseDType(std::string_view name) {
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::optional<DType> DTypeFromNumber(int64_t number) {
  if (number < 0 || number >= std::ssize(kTraits)) return std::nullopt;
  return static_cast<DType>(number);
}

int BitWidth(DType dtype) { return TraitsOf(dtype).bits; }

int64_t ByteSize(DType dtype, int64_t count) {
  return static_cast<int64_t>((static_cast<__int128>(count) * BitWidth(dtype) + 7) / 8);
}

bool IsFloat(DType dtype) { return TraitsOf(dtype).family == Family::kFloat; }
bool IsSigned(DType dtype) { return TraitsOf(dtype).family == Family::kSigned; }
bool IsUnsigned(DType dtype) { return TraitsOf(dtype).family == Family::kUnsigned; }

double RoundTo(DType dtype, double value) {
  if (IsNarrow(dtype)) return Decode(dtype, Encode(dtype, value));
  return VisitFloat(dtype, [&]<typename T>(T) { return static_cast<double>(Narrow<T>(value)); });
}

int64_t WrapTo(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0;
  if (IsNarrow(dtype)) {
    const int unused = 64 - BitWidth(dtype);
    return IsSigned(dtype) ? value << unused >> unused : value & ((1 << BitWidth(dtype)) - 1);
  }
  return VisitInt(dtype, [&]<typename T>(T) -> int64_t { return static_cast<T>(value); });
}

double LoadFloat(DType dtype, const void* data, int64_t index) {
  if (IsNarrow(dtype)) return Decode(dtype, LoadCode(dtype, data, index));
  return VisitFloat(dtype,
                    [&]<typename T>(T) { return static_cast<double>(Load<T>(data, index)); });
}

int64_t LoadInt(DType dtype, const void* data, int64_t index) {
  if (IsNarrow(dtype)) return WrapTo(dtype, LoadCode(dtype, data, index));
  return VisitInt(dtype, [&]<typename T>(T) -> int64_t { return Load<T>(data, index); });
}

void StoreFloat(DType dtype, void* data, int64_t index, double value) {
  if (IsNarrow(dtype)) return StoreCode(dtype, data, index, Encode(dtype, value));
  VisitFloat(dtype, [&]<typename T>(T) { Store(data, index, Narrow<T>(value)); });
}

void StoreInt(DType dtype, void* data, int64_t index, int64_t value) {
  if (IsNarrow(dtype)) return StoreCode(dtype, data, index, value);
  if (dtype == DType::kBool) value = value != 0;
  VisitInt(dtype, [&]<typename T>(T) { Store(data, index, static_cast<T>(value)); });
}

}  // namespace heddle
