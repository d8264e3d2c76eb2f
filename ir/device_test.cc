#include "ir/device.h"

#include "gtest/gtest.h"

namespace heddle::ir {
namespace {

TEST(TargetTest, ParsesAKindAndItsOptions) {
  EXPECT_EQ(Target::Parse("llvm").value(), Target{"llvm"});
  const Target target = Target::Parse("llvm:cpu=a:b=c,arch=x").value();
  EXPECT_EQ(target, (Target{"llvm", {{"arch", "x"}, {"cpu", "a:b=c"}}}));
  EXPECT_EQ(target.ToString(), "llvm:arch=x,cpu=a:b=c");
}

TEST(TargetTest, SaysWhatIsMalformed) {
  EXPECT_EQ(Target::Parse(":a=b").status().message(),
            R"(target ":a=b": the kind is missing. Write KIND[:KEY=VALUE,...].)");
  EXPECT_EQ(Target::Parse("llvm:avx").status().message(),
            R"(target "llvm:avx": "avx" is not KEY=VALUE. Write KIND[:KEY=VALUE,...].)");
  EXPECT_EQ(Target::Parse("k:a=1,a=2").status().message(),
            R"(target "k:a=1,a=2": "a" is given twice. Write KIND[:KEY=VALUE,...].)");
}

TEST(TargetTest, ComparesByValueAndIgnoresItsHost) {
  const Target hosted = {"cuda", {{"arch", "a"}}, std::make_shared<const Target>(Target{"llvm"})};
  EXPECT_EQ(hosted, Target::Parse("cuda:arch=a").value());
  EXPECT_NE(hosted, Target::Parse("cuda:arch=b").value());
}

const VirtualDevice kWhole = {"gpu", 1, Target{"cuda"}, "a"};

TEST(VirtualDeviceTest, IsUnconstrainedOnlyWithEveryFieldOpen) {
  EXPECT_TRUE(VirtualDevice{}.unconstrained());
  EXPECT_FALSE(VirtualDevice{.ordinal = 0}.unconstrained());
  EXPECT_FALSE(VirtualDevice{.scope = ""}.unconstrained());
}

TEST(VirtualDeviceTest, JoinMergesFieldsThatDoNotDiffer) {
  EXPECT_EQ(Join({.type = "gpu", .scope = "a"}, {"gpu", 1, Target{"cuda"}}), kWhole);
  EXPECT_EQ(Join({}, kWhole), kWhole);
  EXPECT_EQ(Join(kWhole, {.type = "cpu"}), std::nullopt);
  EXPECT_EQ(Join(kWhole, {.ordinal = 0}), std::nullopt);
  EXPECT_EQ(Join(kWhole, {.target = Target{"cuda", {{"arch", "a"}}}}), std::nullopt);
  EXPECT_EQ(Join(kWhole, {.scope = "b"}), std::nullopt);
}

TEST(VirtualDeviceTest, DefaultFillsOpenFieldsUnlessTheTypesDiffer) {
  EXPECT_EQ(WithDefaults({}, kWhole), kWhole);
  EXPECT_EQ(WithDefaults({.ordinal = 2, .scope = "b"}, kWhole),
            (VirtualDevice{"gpu", 2, Target{"cuda"}, "b"}));
  EXPECT_EQ(WithDefaults({.type = "cpu"}, kWhole), VirtualDevice{.type = "cpu"});
}

TEST(VirtualDeviceTest, PrintsTheFieldsThatAreSet) {
  EXPECT_EQ(ToString(kWhole), R"(gpu:1 (cuda) in scope "a")");
  EXPECT_EQ(ToString(VirtualDevice{}), "any device");
}

}  // namespace
}  // namespace heddle::ir
