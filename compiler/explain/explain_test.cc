#include <string>

#include "absl/strings/str_split.h"
#include "compiler/compiler.h"
#include "compiler/explain/explanation.h"
#include "compiler/explain/render.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "nlohmann/json.hpp"
#include "runtime/exec/context.h"

namespace heddle::explain {
namespace {

using Json = nlohmann::json;
using ::testing::HasSubstr;
using ::testing::Not;

Compiled CompileSplit() {
  static const PluginSet kPlugins = PluginSet::Load().value();
  const std::string source_nodes[] = {"gone", "same", "a", "b", "c"};
  return Compile(ir::ParseModule(R"(
                   func @f(%x: f32[n,2]) {
                     %same = reshape(%x, shape = [n, 2]) from "same"
                     %a = exp(%same) from "a"
                     %b = sin(%a) from "b"
                     %w = constant(value = f32[2] {1, 2})
                     %sum = add(%b, %x) from "c"
                     %c = mul(%sum, %w) from "c"
                     return %c
                   })"),
                 kPlugins,
                 {.targets = {{"interpreter"}, {"opencl"}},
                  .pins = {{"c", {.type = "opencl", .ordinal = 1}}},
                  .keep_record = true},
                 source_nodes)
      .value();
}

TEST(ExplainTest, ListsEverySourceNodeAndOnlyTheCopiesBetweenNodes) {
  const Json json = Json::parse(ToJson(Explain(CompileSplit(), {{"n", 5}}).value()));
  ASSERT_EQ(json["nodes"].size(), 5);
  for (const int folded : {0, 1}) {
    EXPECT_THAT(json["nodes"][folded]["reason"].get<std::string>(), HasSubstr("folded"));
  }
  EXPECT_EQ(json["nodes"][3]["device"], "cpu:0");
  EXPECT_EQ(json["nodes"][4]["device"], "opencl:1");
  EXPECT_EQ(json["kernels"][0]["nodes"], Json::parse(R"(["a", "b"])"));
  ASSERT_EQ(json["copies"].size(), 1);
  EXPECT_EQ(json["copies"][0],
            Json::parse(R"({"value": "b", "from": "cpu:0", "to": "opencl:1", "bytes": 40})"));
  EXPECT_EQ(json["devices"][1]["weight_bytes"], 8);
  EXPECT_TRUE(json["notes"].empty());
}

TEST(ExplainTest, SaysWhichSizesAreGuessed) {
  EXPECT_THAT(ToText(Explain(CompileSplit(), {}).value()), HasSubstr("Sizes take n to be 64"));
}

TEST(ExplainTest, TheArenaOfAttentionIsLinearInItsLength) {
  const PluginSet plugins = PluginSet::Load().value();
  for (const char* target : {"llvm", "opencl"}) {
    const Compiled compiled = Compile(ir::ParseModule(R"(
      func @f(%q: f32[4,n,32], %k: f32[4,32,n], %v: f32[4,n,32]) {
        %keys = iota(extent = [n])
        %queries = reshape(%keys, shape = [n, 1])
        %seen = le(%keys, %queries)
        %never = constant(value = f32[] {-inf})
        %products = matmul(%q, %k)
        %scores = select(%seen, %products, %never)
        %weights = softmax(%scores, axis = 2, log = 0)
        %y = matmul(%weights, %v)
        return %y
      })"),
                                      plugins, {.targets = {{target}}})
                                  .value();
    const auto arena = [&](int n) {
      return Explain(compiled, {{"n", n}})->devices.back().arena_bytes;
    };
    EXPECT_LE(arena(10'000), 11 * arena(1000)) << target;
  }
}

TEST(ExplainTest, AProgramAloneShowsTheSameCopies) {
  Compiled compiled = CompileSplit();
  const auto copies = [&] {
    return Json(Json::parse(ToJson(Explain(compiled, {{"n", 5}}).value()))["copies"]);
  };
  const Json planned = copies();
  compiled.record.reset();
  EXPECT_EQ(copies(), planned);
}

TEST(ExplainTest, AStepTakesTheTimeOfAllItsLaunchesInOneRun) {
  Explanation explanation = {.steps = {{.launches = {3, 4}}, {}}};
  const runtime::LaunchProfile profile[] = {{.seconds = 0.5, .instruction = 3},
                                            {.seconds = 0.25, .instruction = 4}};
  AddTimes(profile, 10, explanation);
  EXPECT_EQ(explanation.steps[0].ms, 75);
  EXPECT_FALSE(explanation.steps[1].ms);
}

TEST(ExplainTest, NamesAreOnlyText) {
  const std::string name = "</script><!--<img src=x>\"'\\\n\x1b[2J/*code*/";
  const Explanation explanation = {.nodes = {{name + "\xff", "cpu:0", name, {0}}},
                                   .steps = {{.device = "cpu:0", .nodes = {name + "\xff"}}}};
  EXPECT_THAT(ToText(explanation), Not(HasSubstr("\x1b")));
  EXPECT_EQ(Json::parse(ToJson(explanation))["nodes"][0]["name"], name + "\uFFFD");

  // A browser takes the data to end at the first closing tag.
  const std::vector<std::string> halves =
      absl::StrSplit(ToHtml(explanation, name), R"(type="application/json">)");
  const std::string data = halves.at(1).substr(0, halves.at(1).find('<'));
  EXPECT_EQ(Json::parse(data)["nodes"][0]["name"], name + "\uFFFD");
  EXPECT_EQ(Json::parse(data)["title"], name);
}

}  // namespace
}  // namespace heddle::explain
