#include "bindings/cli/convert_input.h"

#include <cmath>
#include <cstdint>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle::cli {
namespace {

using ::testing::HasSubstr;
using enum DType;

// The note or the error.
std::string Message(const Tensor& tensor, DType wanted) {
  const absl::StatusOr<ConvertedInput> converted = ConvertInput("x", tensor, wanted);
  return converted.ok() ? converted->note : std::string(converted.status().message());
}

Tensor Float(double value) { return Tensor::FromFloats(kF64, {2}, {{1, value}}); }
Tensor Int(DType dtype, int64_t value) { return Tensor::FromInts(dtype, {2}, {{1, value}}); }

TEST(ConvertInputTest, ConvertsWithinAKind) {
  for (const double value : {0.1, 1e-300, double{-INFINITY}, double{NAN}}) {
    EXPECT_TRUE(ConvertInput("x", Float(value), kF32).value().tensor ==
                Tensor::FromFloats(kF32, {2}, {{1, value}}));
  }
  EXPECT_TRUE(ConvertInput("x", Int(kI32, -7), kI64).value().tensor == Int(kI64, -7));
  EXPECT_TRUE(ConvertInput("x", Int(kI64, -8), kI4).value().tensor == Int(kI4, -8));
  EXPECT_TRUE(ConvertInput("x", Int(kI64, 0), kBool).value().tensor == Int(kBool, 0));
  EXPECT_EQ(Message(Float(2), kF32), "input \"x\" takes f32, but is given f64, so it is converted");
  EXPECT_EQ(Message(Float(2), kF64), "");
}

TEST(ConvertInputTest, RefusesValuesThatOverflow) {
  EXPECT_EQ(Message(Float(-1e39), kF32),
            "input \"x\" takes f32, but is given f64, whose element 1 is -1e+39, which f32 cannot "
            "hold");
  EXPECT_THAT(Message(Float(500), kF8E4M3FN), HasSubstr("cannot hold"));
  EXPECT_THAT(Message(Float(INFINITY), kF8E4M3FN), HasSubstr("cannot hold"));
  EXPECT_THAT(Message(Float(9), kF4E2M1), HasSubstr("cannot hold"));
  EXPECT_THAT(Message(Float(NAN), kF4E2M1), HasSubstr("cannot hold"));
  EXPECT_THAT(Message(Int(kI64, int64_t{1} << 31), kI32), HasSubstr("cannot hold"));
  EXPECT_THAT(Message(Int(kI64, -1), kU64), HasSubstr("is -1, which u64"));
  EXPECT_THAT(Message(Int(kU64, -1), kI64), HasSubstr("is 18446744073709551615, which i64"));
  EXPECT_THAT(Message(Int(kI64, 2), kBool), HasSubstr("cannot hold"));
}

TEST(ConvertInputTest, DoesNotGuessAcrossKinds) {
  EXPECT_THAT(Message(Int(kU8, 255), kF32), HasSubstr("scaled as the model expects"));
  EXPECT_FALSE(ConvertInput("x", Float(2), kI64).ok());
  EXPECT_FALSE(ConvertInput("x", Int(kI64, 2), kString).ok());
}

}  // namespace
}  // namespace heddle::cli
