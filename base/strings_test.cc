#include "base/strings.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

// These have one FNV-1a hash.
constexpr std::string_view kFirst = "gMPflVXtwGDXbIhP73TX";
constexpr std::string_view kSecond = "LtHf1prlU1bCeYZEdqWf";

TEST(StringTableTest, TextsThatShareAHashHaveHandlesOfTheirOwn) {
  ASSERT_EQ(StringTable().Add(kFirst), StringTable().Add(kSecond));
  StringTable table;
  const int64_t first = table.Add(kFirst);
  const int64_t second = table.Add(kSecond);
  EXPECT_EQ(table.Find(first).value(), kFirst);
  EXPECT_EQ(table.Find(second).value(), kSecond);
  EXPECT_EQ(table.Add(kSecond), second);
  EXPECT_EQ(StringTable(&table).Add(kSecond), second);
  EXPECT_THAT(table.texts(), testing::ElementsAre(kFirst, kSecond));
}

TEST(StringTableTest, ImportingTranslatesHandles) {
  StringTable constants;
  const int64_t taken = constants.Add(kFirst);
  StringTable callers;
  const Tensor given = Tensor::FromInts(DType::kString, {1}, std::vector{callers.Add(kSecond)});
  StringTable run(&constants);
  const int64_t handle = run.Import(given, callers)->IntAt(0);
  EXPECT_NE(handle, taken);
  EXPECT_EQ(run.Find(handle).value(), kSecond);
  run.Clear();
  EXPECT_FALSE(run.Find(handle).ok());
  EXPECT_EQ(run.Find(taken).value(), kFirst);
}

}  // namespace
}  // namespace heddle
