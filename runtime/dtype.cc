#include "runtime/dtype.h"

#include <array>
#include <cstddef>
#include <cstring>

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

// These two call `visit` with a value of the C++ type that stores `dtype`.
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

}  // namespace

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
  return VisitFloat(dtype, [&]<typename T>(T) { return static_cast<double>(Narrow<T>(value)); });
}

int64_t WrapTo(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0;
  return VisitInt(dtype, [&]<typename T>(T) -> int64_t { return static_cast<T>(value); });
}

double LoadFloat(DType dtype, const void* data, int64_t index) {
  return VisitFloat(dtype,
                    [&]<typename T>(T) { return static_cast<double>(Load<T>(data, index)); });
}

int64_t LoadInt(DType dtype, const void* data, int64_t index) {
  return VisitInt(dtype, [&]<typename T>(T) -> int64_t { return Load<T>(data, index); });
}

void StoreFloat(DType dtype, void* data, int64_t index, double value) {
  VisitFloat(dtype, [&]<typename T>(T) { Store(data, index, Narrow<T>(value)); });
}

void StoreInt(DType dtype, void* data, int64_t index, int64_t value) {
  if (dtype == DType::kBool) value = value != 0;
  VisitInt(dtype, [&]<typename T>(T) { Store(data, index, static_cast<T>(value)); });
}

}  // namespace heddle
