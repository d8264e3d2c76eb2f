#include "bindings/cli/tensor_report.h"

#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "base/strings.h"
#include "gtest/gtest.h"

namespace heddle::cli {
namespace {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

HostValue Floats(const std::vector<double>& values) {
  return {.tensors = {Tensor::FromFloats(DType::kF32, {std::ssize(values)}, values)}};
}

HostValue Ints(const std::vector<int64_t>& values) {
  return {.tensors = {Tensor::FromInts(DType::kI64, {std::ssize(values)}, values)}};
}

bool Match(double actual, double expected) {
  return !FindMismatch(Floats({actual}), Floats({expected}), {});
}

TEST(DescribeTest, ListsFewElements) {
  EXPECT_EQ(Describe(Floats({0.1, -2, kInf})), "f32[3] {0.1, -2, inf}");
  EXPECT_EQ(Describe(Ints({9007199254740993})), "i64[1] {9007199254740993}");
  EXPECT_EQ(Describe(Floats({})), "f32[0] {}");
}

TEST(DescribeTest, GivesStatisticsOfManyAndCountsNans) {
  std::vector<double> values(20);
  std::iota(values.begin(), values.end(), 0);
  values[0] = kNan;
  values[13] = 32;
  EXPECT_EQ(Describe({.tensors = {Tensor::FromFloats(DType::kF32, {2, 10}, values)}}),
            "f32[2,10] min 1, max 32, mean 11, argmax [1,3], 1 NaN");
  EXPECT_EQ(Describe(Floats(std::vector<double>(20, kNan))), "f32[20] all NaN");
}

TEST(FindMismatchTest, FloatsHaveARelativeAndAnAbsoluteTolerance) {
  EXPECT_TRUE(Match(1000.9, 1000));
  EXPECT_FALSE(Match(1001.1, 1000));
  EXPECT_TRUE(Match(9e-6, 0));
  EXPECT_FALSE(Match(2e-5, 0));
}

TEST(FindMismatchTest, NansAndInfinitiesMatchOnlyThemselves) {
  EXPECT_TRUE(Match(kNan, kNan));
  EXPECT_TRUE(Match(kInf, kInf));
  EXPECT_FALSE(Match(kNan, 1));
  EXPECT_FALSE(Match(1, kNan));
  EXPECT_FALSE(Match(1, kInf));
  EXPECT_FALSE(Match(-kInf, kInf));
}

TEST(FindMismatchTest, IntegersTypesAndShapesAreExact) {
  EXPECT_EQ(FindMismatch(Ints({1, 9007199254740993}), Ints({1, 9007199254740992}), {}),
            "differs in 1 of 2 elements; at [1] it is 9007199254740993, but 9007199254740992 is "
            "expected");
  EXPECT_EQ(FindMismatch(Ints({1}), Floats({1}), {}), "is i64[1], but f32[1] is expected");
  EXPECT_EQ(FindMismatch(Ints({1}), Ints({1, 1}), {}), "is i64[1], but i64[2] is expected");
}

TEST(FindMismatchTest, StringsAreShownAsText) {
  const auto of = [](const std::string& text) -> HostValue {
    HostValue value;
    value.tensors = {Tensor::FromInts(DType::kString, {1}, std::vector{value.strings.Add(text)})};
    return value;
  };
  EXPECT_EQ(FindMismatch(of("a"), of("a"), {}), std::nullopt);
  EXPECT_EQ(FindMismatch(of("a\n"), of("b"), {}),
            R"(differs in 1 of 1 elements; at [0] it is "a\n", but "b" is expected)");
}

TEST(FindMismatchTest, SequencesAndOptionalsAreComparedInFull) {
  const auto of = [](std::initializer_list<int64_t> numbers) {
    HostValue sequence = {.kind = {.sequence = true}};
    for (const int64_t number : numbers) sequence.tensors.push_back(Ints({number}).tensors[0]);
    return sequence;
  };
  EXPECT_EQ(FindMismatch(of({1, 2}), of({1, 2}), {}), std::nullopt);
  EXPECT_EQ(FindMismatch(of({1, 2}), of({1}), {}),
            "is a sequence of 2, but a sequence of 1 is expected");
  EXPECT_EQ(FindMismatch(of({1, 2}), of({1, 3}), {}),
            "at position 1 differs in 1 of 1 elements; at [0] it is 2, but 3 is expected");
  EXPECT_EQ(FindMismatch({.present = false}, of({}), {}),
            "is absent, but a sequence of 0 is expected");
}

}  // namespace
}  // namespace heddle::cli
