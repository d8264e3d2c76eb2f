// Compares a target with the interpreter on random graphs. It reads these environment variables:
//
//   HEDDLE_CONFORMANCE_TARGET  The target. The default is "llvm".
//   HEDDLE_RANDOM_GRAPHS       How many seeds to try. The default is few enough for every commit.
//   HEDDLE_FIRST_SEED          The first of them. The default is 0.

#include "tests/conformance/random_graph.h"

#include <cstdlib>

#include "gtest/gtest.h"
#include "tests/conformance/check.h"

namespace heddle::conformance {
namespace {

const char* EnvironmentOr(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value ? value : otherwise;
}

auto Seeds() {
  const int first = std::stoi(EnvironmentOr("HEDDLE_FIRST_SEED", "0"));
  return testing::Range(first, first + std::stoi(EnvironmentOr("HEDDLE_RANDOM_GRAPHS", "60")));
}

using RandomGraphTest = testing::TestWithParam<int>;

TEST_P(RandomGraphTest, MatchesTheInterpreter) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  const Case test = RandomGraph(GetParam());
  const absl::Status status =
      Check(test, kPlugins,
            ir::Target::Parse(EnvironmentOr("HEDDLE_CONFORMANCE_TARGET", "llvm")).value());
  EXPECT_TRUE(status.ok()) << status.message() << "\n" << test.text;
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomGraphTest, Seeds(), testing::PrintToStringParamName());

}  // namespace
}  // namespace heddle::conformance
