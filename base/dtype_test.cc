#include "base/dtype.h"

#include <cmath>
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

TEST(DTypeTest, NamesAndNumbersRoundTrip) {
  for (int number = 0; number <= static_cast<int>(DType::kString); ++number) {
    const DType dtype = DTypeFromNumber(number).value();
    EXPECT_EQ(ParseDType(Name(dtype)), dtype);
  }
  EXPECT_EQ(Name(DType::kBF16), "bf16");
  EXPECT_EQ(ParseDType("f31"), std::nullopt);
  EXPECT_EQ(DTypeFromNumber(200), std::nullopt);
}

TEST(DTypeTest, FloatsRoundToNearestEven) {
  EXPECT_EQ(RoundTo(DType::kF16, 2049), 2048);
  EXPECT_EQ(RoundTo(DType::kF16, 2051), 2052);
  EXPECT_EQ(RoundTo(DType::kF16, 65520), INFINITY);
  EXPECT_EQ(RoundTo(DType::kF16, 0x1p-24), 0x1p-24);
  EXPECT_EQ(RoundTo(DType::kBF16, 257), 256);
  EXPECT_EQ(RoundTo(DType::kBF16, 259), 260);
  EXPECT_TRUE(std::isnan(RoundTo(DType::kBF16, NAN)));
  EXPECT_EQ(RoundTo(DType::kF32, 0.1), 0.1f);
  EXPECT_EQ(RoundTo(DType::kF64, 0.1), 0.1);
}

TEST(DTypeTest, SixteenBitFloatsRoundByWayOfF32) {
  EXPECT_EQ(RoundTo(DType::kF16, 2049 + 1e-9), 2048);
  EXPECT_EQ(RoundTo(DType::kBF16, 257 + 1e-9), 256);
}

TEST(DTypeTest, IntegersWrap) {
  EXPECT_EQ(WrapTo(DType::kI8, 128), -128);
  EXPECT_EQ(WrapTo(DType::kU32, -1), 0xffffffff);
  EXPECT_EQ(WrapTo(DType::kU64, -1), -1);
  EXPECT_EQ(WrapTo(DType::kBool, 256), 1);
}

TEST(DTypeTest, PacksTheFirstElementLowest) {
  uint8_t bytes[2] = {0xff, 0xff};
  StoreInt(DType::kI4, bytes, 1, -8);
  StoreInt(DType::kU2, bytes, 5, 6);
  EXPECT_THAT(bytes, testing::ElementsAre(0x8f, 0xfb));
  EXPECT_EQ(LoadInt(DType::kI4, bytes, 1), -8);
  EXPECT_EQ(LoadInt(DType::kU4, bytes, 2), 11);
  EXPECT_EQ(LoadInt(DType::kI2, bytes, 5), -2);
  EXPECT_EQ(LoadFloat(DType::kF4E2M1, bytes, 2), -1.5);
}

std::vector<int> Codes(DType dtype, const std::vector<double>& values) {
  std::vector<int> codes;
  for (const double value : values) {
    uint8_t code = 0;
    StoreFloat(dtype, &code, 0, value);
    codes.push_back(code);
  }
  return codes;
}

// The expected codes are those that the Python package ml_dtypes gives.
TEST(DTypeTest, NarrowFloatsHaveTheStandardCodes) {
  using testing::ElementsAre;
  const std::vector<double> values = {-0.0, NAN, -INFINITY, 464, 465, -1, 0.75, 17, -3.5, -1e-9};
  EXPECT_THAT(Codes(DType::kF4E2M1, values), ElementsAre(8, 8, 15, 7, 7, 10, 2, 7, 14, 8));
  EXPECT_THAT(Codes(DType::kF8E4M3FN, values),
              ElementsAre(0x80, 0x7f, 0xff, 0x7e, 0x7f, 0xb8, 0x34, 0x58, 0xc6, 0x80));
  EXPECT_THAT(Codes(DType::kF8E4M3FNUZ, values),
              ElementsAre(0, 0x80, 0x80, 0x80, 0x80, 0xc0, 0x3c, 0x60, 0xce, 0));
  EXPECT_THAT(Codes(DType::kF8E5M2, values),
              ElementsAre(0x80, 0x7e, 0xfc, 0x5f, 0x5f, 0xbc, 0x3a, 0x4c, 0xc3, 0x80));
  EXPECT_THAT(Codes(DType::kF8E5M2FNUZ, values),
              ElementsAre(0, 0x80, 0x80, 0x63, 0x63, 0xc0, 0x3e, 0x50, 0xc7, 0));
  EXPECT_THAT(Codes(DType::kF8E8M0, values),
              ElementsAre(0xff, 0xff, 0xff, 0x88, 0x88, 0xff, 0x7f, 0x83, 0xff, 0xff));
}

TEST(DTypeTest, NarrowFloatsRoundToTheNearestCodeAndTiesToTheEvenOne) {
  for (const DType dtype :
       {DType::kF4E2M1, DType::kF8E4M3FN, DType::kF8E4M3FNUZ, DType::kF8E5M2, DType::kF8E5M2FNUZ}) {
    for (int code = 0; code + 1 < 1 << (BitWidth(dtype) - 1); ++code) {
      const int next = code + 1;
      const double low = LoadFloat(dtype, &code, 0);
      const double tie = (low + LoadFloat(dtype, &next, 0)) / 2;
      if (!std::isfinite(tie)) break;
      EXPECT_THAT(Codes(dtype, {low, std::nextafter(tie, 0), tie, std::nextafter(tie, INFINITY)}),
                  testing::ElementsAre(code, code, code + code % 2, next))
          << Name(dtype);
    }
  }
}

TEST(DTypeTest, StoresTheStandardBits) {
  uint16_t bits[3] = {};
  StoreFloat(DType::kF16, bits, 0, 1.0);
  StoreFloat(DType::kBF16, bits, 1, -2.0);
  StoreInt(DType::kI16, bits, 2, -2);
  EXPECT_THAT(bits, testing::ElementsAre(0x3c00, 0xc000, 0xfffe));
  EXPECT_EQ(LoadFloat(DType::kBF16, bits, 1), -2.0);
  EXPECT_EQ(LoadInt(DType::kU16, bits, 2), 0xfffe);
}

}  // namespace
}  // namespace heddle
