#include "runtime/format/sizes.h"

#include <vector>

#include "gtest/gtest.h"

namespace heddle::runtime {
namespace {

using enum Size::Kind;

int64_t Apply(Size::Kind kind, int64_t a, int64_t b, int64_t c = 0) {
  const std::vector<Size> sizes = {
      {kVariable}, {kConstant, b}, {kConstant, c}, {kind, 0, {0, 1, 2}}};
  std::vector<int64_t> values = {a, 0, 0, 0};
  EvaluateSizes(sizes, values);
  return values.back();
}

TEST(SizesTest, DivisionsRoundAsNamed) {
  EXPECT_EQ(Apply(kDiv, -7, 2), -3);
  EXPECT_EQ(Apply(kFloorDiv, -7, 2), -4);
  EXPECT_EQ(Apply(kFloorDiv, -8, 2), -4);
  EXPECT_EQ(Apply(kFloorDiv, -7, -2), 3);
  EXPECT_EQ(Apply(kFloorMod, -7, 2), 1);
  EXPECT_EQ(Apply(kFloorMod, 7, -2), -1);
}

TEST(SizesTest, ComparesAndSelects) {
  EXPECT_EQ(Apply(kMin, 3, -1), -1);
  EXPECT_EQ(Apply(kMax, 3, -1), 3);
  EXPECT_EQ(Apply(kEq, 3, 3), 1);
  EXPECT_EQ(Apply(kLt, 3, 3), 0);
  EXPECT_EQ(Apply(kSelect, -1, 5, 6), 5);
  EXPECT_EQ(Apply(kSelect, 0, 5, 6), 6);
}

TEST(SizesTest, NeverTraps) {
  EXPECT_EQ(Apply(kAdd, INT64_MAX, 1), INT64_MAX);
  EXPECT_EQ(Apply(kSub, INT64_MIN, 1), INT64_MIN);
  EXPECT_EQ(Apply(kMul, INT64_MAX, -2), INT64_MIN);
  EXPECT_EQ(Apply(kDiv, INT64_MIN, -1), INT64_MAX);
  EXPECT_EQ(Apply(kFloorMod, INT64_MIN, -1), 0);
  for (Size::Kind kind : {kDiv, kFloorDiv, kFloorMod}) EXPECT_EQ(Apply(kind, 5, 0), 0);
}

}  // namespace
}  // namespace heddle::runtime
