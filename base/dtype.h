#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace heddle {

// An element type. Compiled files store these numbers, so a retired one is never reused.
enum class DType : uint8_t {
  kBool = 0,  // One byte that holds 0 or 1.
  kI8 = 1,
  kI16 = 2,
  kI32 = 3,
  kI64 = 4,
  kU8 = 5,
  kU16 = 6,
  kU32 = 7,
  kU64 = 8,
  kF16 = 9,
  kBF16 = 10,
  kF32 = 11,
  kF64 = 12,

  // The narrow types, which ONNX defines. They are for storage: their values are moved, and cast to
  // and from wider types. Those under a byte are packed, the first element in the lowest bits.
  kI2 = 13,
  kI4 = 14,
  kU2 = 15,
  kU4 = 16,
  kF4E2M1 = 17,
  kF8E4M3FN = 18,
  kF8E4M3FNUZ = 19,
  kF8E5M2 = 20,
  kF8E5M2FNUZ = 21,
  kF8E8M0 = 22,

  // The 64-bit handle of a text (base/strings.h). Strings are moved, and compared for equality.
  kString = 23,
};

// The name in messages and in the text IR: "bool", "i8", "u64", "bf16", "f32".
std::string_view Name(DType dtype);
std::optional<DType> ParseDType(std::string_view name);
// The type that a compiled file stores as `number`, if there is one.
std::optional<DType> DTypeFromNumber(int64_t number);

// The bits that one stored element takes.
int BitWidth(DType dtype);
// The bytes that `count` densely stored elements take.
int64_t ByteSize(DType dtype, int64_t count);

bool IsFloat(DType dtype);
bool IsSigned(DType dtype);    // A signed integer.
bool IsUnsigned(DType dtype);  // An unsigned integer; bool is not one.
inline bool IsInteger(DType dtype) { return IsSigned(dtype) || IsUnsigned(dtype); }
inline bool IsHalf(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16; }
inline bool IsNarrow(DType dtype) { return dtype >= DType::kI2 && dtype <= DType::kF8E8M0; }

// Every element has a wide form: a float is a double, and anything else is an int64_t (u64 keeps
// its bits). These give the wide form of the `dtype` value that `value` converts to. Floats round
// to nearest even, the 16-bit ones by way of f32. Integers wrap, and a bool is `value != 0`.
double RoundTo(DType dtype, double value);
int64_t WrapTo(DType dtype, int64_t value);

// Read and write element `index` of a dense array in its wide form. The Float functions take
// float types only, and the Int functions all others.
double LoadFloat(DType dtype, const void* data, int64_t index);
int64_t LoadInt(DType dtype, const void* data, int64_t index);
void StoreFloat(DType dtype, void* data, int64_t index, double value);
void StoreInt(DType dtype, void* data, int64_t index, int64_t value);

}  // namespace heddle
