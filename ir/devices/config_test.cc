#include "ir/devices/config.h"

#include "gtest/gtest.h"

namespace heddle::ir {
namespace {

using Options = CompilationConfig::Options;

const Target kLlvm = {"llvm"};
const Target kTuned = {"llvm", {{"cpu", "tuned"}}};
const Target kOld = {"llvm", {{"cpu", "old"}}};
const Target kCuda = {"cuda"};

Target Hosted(Target target, const Target& host) {
  target.host = std::make_shared<const Target>(host);
  return target;
}

absl::StatusOr<CompilationConfig> Create(Options options) {
  if (options.kinds.empty()) {
    options.kinds = {{"llvm", "cpu"}, {"interpreter", "cpu"}, {"cuda", "gpu"}, {"npu", "npu"}};
  }
  return CompilationConfig::Create(std::move(options));
}

std::string Host(Options options) { return ToString(Create(std::move(options)).value().host()); }
std::string DefaultDevice(Options options) {
  return ToString(Create(std::move(options)).value().default_device());
}
std::string Error(Options options) {
  return std::string(Create(std::move(options)).status().message());
}

TEST(ConfigTest, TheHostIsTheFirstThatApplies) {
  EXPECT_EQ(Host({.targets = {Hosted(kTuned, kLlvm)}, .host = kOld}), "cpu:0 (llvm:cpu=old)");
  EXPECT_EQ(Host({.targets = {Hosted(kTuned, kOld)}}), "cpu:0 (llvm:cpu=old)");
  EXPECT_EQ(Host({.targets = {kTuned}}), "cpu:0 (llvm:cpu=tuned)");
  EXPECT_EQ(Host({.targets = {kCuda}}), "cpu:0 (llvm)");
  EXPECT_EQ(Host({.targets = {Hosted(kTuned, kOld), Hosted(kCuda, kOld)}}), "cpu:0 (llvm)");
  EXPECT_EQ(Host({.kinds = {{"interpreter", "cpu"}, {"cuda", "gpu"}}, .targets = {kCuda}}),
            "cpu:0 (interpreter)");
}

TEST(ConfigTest, TheHostNeedNotBeACpu) {
  EXPECT_EQ(Host({.targets = {kLlvm}, .host = kCuda}), "gpu:0 (cuda)");
}

TEST(ConfigTest, TheHostReplacesThatOfEveryTarget) {
  const auto config = Create({.targets = {kTuned, Hosted(kCuda, kLlvm)}, .host = kOld}).value();
  EXPECT_EQ(config.targets(), (std::vector{kTuned, kCuda}));
  for (const Target& target : config.targets()) EXPECT_EQ(*target.host, kOld);
  EXPECT_EQ(*config.default_device().target->host, kOld);
  EXPECT_EQ(config.host().target->host, nullptr);
}

TEST(ConfigTest, TheDefaultTypeIsAsAskedOrTheSoleTargetsOrTheCpu) {
  EXPECT_EQ(DefaultDevice({.targets = {kLlvm, kCuda}, .default_type = "gpu"}), "gpu:0 (cuda)");
  EXPECT_EQ(DefaultDevice({.targets = {kCuda}}), "gpu:0 (cuda)");
  EXPECT_EQ(DefaultDevice({.targets = {kCuda, kTuned}}), "cpu:0 (llvm:cpu=tuned)");
}

TEST(ConfigTest, FindsTargetsByType) {
  const auto two = Create({.targets = {kCuda, kTuned}}).value();
  EXPECT_EQ(*two.FindTarget("cpu"), kTuned);
  EXPECT_EQ(*two.FindTarget("gpu"), kCuda);
  EXPECT_EQ(two.FindTarget("npu"), nullptr);
  EXPECT_EQ(two.homogeneous_target(), nullptr);

  const auto one = Create({.targets = {kCuda}}).value();
  EXPECT_EQ(one.FindTarget("cpu"), nullptr);  // The host is no compute target.
  EXPECT_EQ(*one.homogeneous_target(), kCuda);
}

TEST(ConfigTest, AReserveTargetFillsAGapAndChangesNoChoice) {
  const auto config = Create({.targets = {Hosted(kCuda, kOld)}, .reserve = kTuned}).value();
  EXPECT_EQ(config.targets(), (std::vector{kCuda, kTuned}));
  EXPECT_EQ(ToString(config.host()), "cpu:0 (llvm:cpu=old)");
  EXPECT_EQ(ToString(config.default_device()), "gpu:0 (cuda)");
  EXPECT_EQ(Create({.targets = {kOld}, .reserve = kTuned}).value().targets(), std::vector{kOld});
}

TEST(ConfigTest, RejectsWhatCannotWork) {
  EXPECT_EQ(Error({}), "there must be at least one compute target");
  EXPECT_EQ(Error({.targets = {kLlvm, {"interpreter"}}}),
            R"(the targets "llvm" and "interpreter" are both for devices of type "cpu". Give one )"
            "target per type.");
  const std::string hosted_host =
      R"(the host "llvm" cannot have a host of its own, but has "llvm:cpu=old")";
  EXPECT_EQ(Error({.targets = {kCuda}, .host = Hosted(kLlvm, kOld)}), hosted_host);
  EXPECT_EQ(Error({.targets = {Hosted(kCuda, Hosted(kLlvm, kOld))}}), hosted_host);
  EXPECT_EQ(Error({.targets = {kLlvm}, .default_type = "abacus"}),
            R"("abacus" is not a device type. The types are: cpu, gpu, npu)");
  const std::string no_cpu = R"(the default device has the type "cpu", but no compute target )"
                             "does. Add one, or choose another default device.";
  EXPECT_EQ(Error({.targets = {kCuda}, .default_type = "cpu"}), no_cpu);
  EXPECT_EQ(Error({.targets = {kCuda, {"npu"}}}), no_cpu);
  EXPECT_EQ(Error({.targets = {{"abacus"}}}),
            R"(no plugin provides the target "abacus". The targets are: cuda, interpreter, llvm, )"
            "npu");
}

TEST(ConfigTest, CanonicalDevicesKeepTheirFieldsAndAreIdenticalIfEqual) {
  const auto config = Create({.targets = {kLlvm, kCuda}}).value();
  const VirtualDevice* device = config.Canonicalize({.type = "gpu", .scope = "a"}).value();
  EXPECT_EQ(ToString(*device), R"(gpu (cuda) in scope "a")");
  EXPECT_EQ(config.Canonicalize({"gpu", std::nullopt, Hosted(kCuda, kOld), "a"}).value(), device);
  EXPECT_NE(config.Canonicalize({.type = "gpu"}).value(), device);
  EXPECT_EQ(config.Canonicalize({"cpu", 1, kOld}).value()->target, kOld);
  // The fresh host has the CPU target's options, so they are one device.
  EXPECT_EQ(config.Canonicalize({"cpu", 0}).value(), &config.host());
  EXPECT_EQ(&config.default_device(), &config.host());
}

TEST(ConfigTest, ACanonicalDeviceNeedsATypeAndATargetForIt) {
  const auto config = Create({.targets = {kCuda}}).value();
  EXPECT_EQ(config.Canonicalize({.target = kCuda}).status().message(),
            "a device needs a type, but this is any device (cuda)");
  EXPECT_EQ(config.Canonicalize({.type = "cpu"}).status().message(),
            R"(no compute target is for devices of type "cpu". Add one.)");
  EXPECT_EQ(config.Canonicalize({.type = "cpu", .target = kCuda}).status().message(),
            R"(the target "cuda" is for devices of type "gpu", not "cpu")");
}

}  // namespace
}  // namespace heddle::ir
