// Pins, fallback and placement by cost, through the whole pipeline. OpenCL compiles with no device.

#include <map>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/compiler.h"
#include "compiler/explain/explanation.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::string_view kChain = R"(
  func @f(%x: f32[4]) {
    %a = exp(%x) from "one/a"
    %b = sin(%a) from "one/b"
    %c = cos(%b) from "two/c"
    return %c
  })";

ir::Target Target(std::string_view text) { return ir::Target::Parse(text).value(); }
Pin PinTo(std::string glob, std::string type, std::optional<int> ordinal = {}) {
  return {std::move(glob), {.type = std::move(type), .ordinal = ordinal}};
}

struct Plan {
  std::string devices;  // Of the source nodes, in order.
  std::vector<std::string> copies;
  std::map<std::string, std::string> reasons;
};

absl::StatusOr<Plan> PlanOf(std::string_view text, CompileOptions options) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  options.verify = options.keep_record = true;
  ABSL_ASSIGN_OR_RETURN(const Compiled compiled, Compile(ir::ParseModule(text), kPlugins, options));
  ABSL_ASSIGN_OR_RETURN(const explain::Explanation explanation, explain::Explain(compiled, {}));
  Plan plan;
  for (const explain::Node& node : explanation.nodes) {
    absl::StrAppend(&plan.devices, plan.devices.empty() ? "" : " ", node.device);
    plan.reasons[node.name] = node.reason;
  }
  for (const explain::Step& step : explanation.steps) {
    if (step.between_nodes) plan.copies.push_back(absl::StrCat(step.name, " to ", step.device));
  }
  return plan;
}

std::string ErrorOf(std::string_view text, const CompileOptions& options) {
  return std::string(PlanOf(text, options).status().message());
}

TEST(PinsTest, TheLastMatchWinsAndTheRestIsOnTheDefaultDevice) {
  const Plan plan = PlanOf(kChain, {.targets = {Target("opencl")},
                                    .pins = {PinTo("one*", "opencl", 1), PinTo("*/a", "cpu")}})
                        .value();
  EXPECT_EQ(plan.devices, "cpu:0 opencl:1 opencl:0");
  EXPECT_THAT(plan.copies, ElementsAre("one/a to opencl:1", "one/b to opencl:0"));
  EXPECT_EQ(plan.reasons.at("one/a"), "pinned by --place */a=cpu");
  EXPECT_EQ(plan.reasons.at("two/c"), "the default device");
}

TEST(PinsTest, TheDefaultDeviceFollowsTheOptions) {
  const std::vector both = {Target("opencl:device=2"), Target("interpreter")};
  EXPECT_EQ(PlanOf(kChain, {.targets = both}).value().devices, "cpu:0 cpu:0 cpu:0");
  const Plan plan = PlanOf(kChain, {.targets = both, .default_device = "opencl"}).value();
  EXPECT_EQ(plan.devices, "opencl:2 opencl:2 opencl:2");
  EXPECT_THAT(plan.copies, IsEmpty());
}

TEST(PinsTest, RejectsWhatCannotBeMeant) {
  EXPECT_THAT(ErrorOf(kChain, {.pins = {PinTo("three*", "cpu")}}),
              AllOf(HasSubstr("matches \"three*\""), HasSubstr("one/a")));
  EXPECT_THAT(ErrorOf(kChain, {.pins = {PinTo("*", "opencl")}}), HasSubstr("--target"));
  EXPECT_THAT(ErrorOf(kChain, {.pins = {PinTo("*", "cpu", 1)}}), HasSubstr("cpu:0"));
  EXPECT_THAT(ErrorOf(kChain, {.host = Target("opencl")}), HasSubstr("host is the CPU"));
  EXPECT_THAT(ErrorOf(kChain, {.targets = {Target("opencl:memory=-1")}}), HasSubstr("\"memory\""));
}

TEST(PinsTest, ALoopKeepsItsStateWhereItsBodyRuns) {
  const Plan plan = PlanOf(R"(
    func @f(%x: f32[4], %go: bool[]) {
      %a = exp(%x) from "a"
      %y = loop(%go, %a, symbols = []) (%v: f32[4]) {
        %next = sin(%v) from "body"
        yield %go, %next
      }
      %z = cos(%y) from "z"
      return %z
    })",
                           {.targets = {Target("interpreter"), Target("opencl")},
                            .pins = {PinTo("body", "opencl")}})
                        .value();
  EXPECT_EQ(plan.devices, "cpu:0 opencl:0 cpu:0");
  EXPECT_THAT(plan.copies, ElementsAre("a to opencl:0", "end loop to cpu:0"));
}

TEST(PinsTest, AModulesOwnAnnotationsAreHonoured) {
  const Plan plan = PlanOf(R"(
    func @f(%x: f32[4]) {
      %a = exp(%x) from "a"
      %marked = on_device(%a, body = on(type = "cpu"), result = on())
      %b = sin(%marked) from "b"
      return %b
    })",
                           {.targets = {Target("opencl")}})
                        .value();
  EXPECT_EQ(plan.devices, "cpu:0 opencl:0");
  EXPECT_THAT(plan.copies, ElementsAre("a to opencl:0"));
}

TEST(FallbackTest, TheCpuIsTheOneThatTheHostNames) {
  const Compiled compiled =
      Compile(ir::ParseModule("func @f(%x: f64[4]) { %y = neg(%x) return %y }"),
              PluginSet::Load().value(),
              {.targets = {Target("opencl:f64=off")}, .host = Target("llvm:arch=aarch64")})
          .value();
  ASSERT_EQ(compiled.program.code.size(), 1);
  EXPECT_EQ(compiled.program.code[0].architecture, "aarch64");
}

TEST(FallbackTest, ANodeThatItsTargetLacksRunsOnTheCpuUnlessPinned) {
  const std::map<std::string, std::string> cases = {
      {R"(%wide = cast(%a, to = f64) from "b"  %b = cast(%wide, to = i32) from "b")", "f64"},
      {R"(%b = host_call(%a, function = "sort", results = [i32[4]]) from "b")", "\"sort\""}};
  for (const auto& [nodes, cause] : cases) {
    const std::string text = absl::StrCat(R"(func @f(%x: f32[4]) { %a = exp(%x) from "a" )", nodes,
                                          R"( %c = neg(%b) from "c" return %c })");
    CompileOptions options = {.targets = {Target("opencl:f64=off")}};
    const Plan plan = PlanOf(text, options).value();
    EXPECT_EQ(plan.devices, "opencl:0 cpu:0 opencl:0");
    EXPECT_THAT(plan.copies, ElementsAre("a to cpu:0", "b to opencl:0"));
    EXPECT_THAT(plan.reasons.at("b"), HasSubstr(cause));

    options.pins = {PinTo("b", "opencl")};
    EXPECT_THAT(ErrorOf(text, options), AllOf(HasSubstr("\"b\" is pinned"), HasSubstr(cause)));
  }
}

// Four products with weights of 16 KiB each.
std::string Layers() {
  std::string text = "func @f(%h0: f32[8,64]) {\n";
  for (int i = 0; i < 4; ++i) {
    text += absl::StrReplaceAll(
        R"(
      %wI = constant(value = f32[64,64] base64 "ZEROS==")
      %hJ = matmul(%hI, %wI) from "layerI")",
        {{"I", absl::StrCat(i)}, {"J", absl::StrCat(i + 1)}, {"ZEROS", std::string(21846, 'A')}});
  }
  return text + " return %h4 }";
}

TEST(AutoPlacementTest, UsesADeviceOnlyIfThatPaysForTheCopies) {
  const CompileOptions options = {.targets = {Target("interpreter"), Target("opencl:device=0")},
                                  .placement = Placement::kAuto};
  EXPECT_EQ(PlanOf(kChain, {.targets = {Target("opencl"), Target("llvm")},
                            .default_device = "opencl",
                            .placement = Placement::kAuto})
                .value()
                .devices,
            "cpu:0 cpu:0 cpu:0");
  const Plan plan = PlanOf(Layers(), options).value();
  EXPECT_EQ(plan.devices, "opencl:0 opencl:0 opencl:0 opencl:0");
  EXPECT_THAT(plan.reasons.at("layer1"), HasSubstr("moving it to cpu:0 would add"));
}

TEST(AutoPlacementTest, SplitsAModelThatIsTooLargeOrRefusesIt) {
  CompileOptions options = {.targets = {Target("opencl:device=0,memory=40KiB")}};
  EXPECT_THAT(ErrorOf(Layers(), options), HasSubstr("--placement auto"));
  options.placement = Placement::kAuto;
  EXPECT_THAT(ErrorOf(Layers(), options), HasSubstr("opencl:0 needs 68.0 KiB and has 40.0 KiB"));

  options.pins = {PinTo("layer3", "opencl", 1)};
  const Plan plan = PlanOf(Layers(), options).value();
  EXPECT_EQ(plan.devices, "opencl:0 opencl:0 opencl:1 opencl:1");
  EXPECT_THAT(plan.copies, ElementsAre("layer1 to opencl:1"));
  EXPECT_THAT(plan.reasons.at("layer2"), HasSubstr("opencl:0 has no room"));
}

}  // namespace
}  // namespace heddle
