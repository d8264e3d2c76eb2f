// Runs random programs split at random over the CPU and two OpenCL devices. Set
// HEDDLE_RANDOM_GRAPHS to try more seeds.

#include <array>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"
#include "passes/device_planning/random_program.h"
#include "runtime/exec/context.h"

namespace heddle {
namespace {

absl::StatusOr<runtime::Context> Prepare(const std::string& text, const CompileOptions& options) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  ABSL_ASSIGN_OR_RETURN(ir::Module module, ir::Parse(text, kPlugins.ops()));
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Compile(std::move(module), kPlugins, options));
  ABSL_ASSIGN_OR_RETURN(auto executable, LoadExecutable(std::move(compiled.program), kPlugins));
  return runtime::Context(std::move(executable), /*threads=*/1);
}

Tensor RandomInput(std::mt19937& random) {
  std::array<double, 4> values;
  for (double& value : values) value = static_cast<double>(random() % 199) - 99;
  return Tensor::FromFloats(DType::kF32, {4}, values);
}

class RandomPlacementTest : public testing::TestWithParam<int> {
 protected:
  // Expects `text` to compute what the unplaced program does in the interpreter.
  void ExpectSameResults(const std::string& text) {
    SCOPED_TRACE(text);
    auto reference = Prepare(plain_.text, {.targets = {{"interpreter"}}, .optimize = false});
    auto placed = Prepare(text, options_);
    ASSERT_EQ(reference.status(), absl::OkStatus());
    ASSERT_EQ(placed.status(), absl::OkStatus());
    int64_t copies = 0;
    // New inputs take other branches, and later runs replay what earlier ones recorded.
    for (int run = 0; run < 4; ++run) {
      const std::vector<Tensor> inputs = {RandomInput(random_), RandomInput(random_)};
      const auto expected = reference->Run(inputs);
      const auto actual = placed->Run(inputs);
      ASSERT_EQ(expected.status(), absl::OkStatus());
      ASSERT_EQ(actual.status(), absl::OkStatus());
      for (size_t output = 0; output < expected->size(); ++output) {
        for (int64_t i = 0; i < 4; ++i) {
          ASSERT_EQ((*actual)[output].FloatAt(i), (*expected)[output].FloatAt(i))
              << "run " << run << ", output " << output << ", element " << i;
        }
      }
      copies += placed->traffic().between_nodes.copies;
    }
    EXPECT_GT(copies, 0) << "the program was not split";
  }

  const passes::RandomProgram plain_ = passes::MakeRandomProgram(GetParam());
  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  CompileOptions options_ = {.targets = {{"llvm"}, {"opencl"}}, .verify = true};
};

TEST_P(RandomPlacementTest, PinsChangeNoResult) {
  const std::vector<ir::VirtualDevice> devices = {{"cpu"}, {"opencl", 0}, {"opencl", 1}};
  for (const std::string& source : plain_.sources) {
    options_.pins.push_back({source, devices[random_() % devices.size()]});
  }
  ExpectSameResults(plain_.text);
}

TEST_P(RandomPlacementTest, AnnotationsChangeNoResult) {
  const passes::RandomAnnotations annotations = {
      .devices = {R"(on(type = "cpu"))", R"(on(type = "cpu", target = "interpreter"))",
                  R"(on(type = "opencl"))", R"(on(type = "opencl", ordinal = 1))"},
      .kernel_scopes = {R"(on(scope = "a"))", R"(on(scope = "b"))"}};
  ExpectSameResults(passes::MakeRandomProgram(GetParam(), annotations).text);
}

int CountSeeds() {
  const char* count = std::getenv("HEDDLE_RANDOM_GRAPHS");
  return count ? std::stoi(count) : 8;
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomPlacementTest, testing::Range(0, CountSeeds()));

}  // namespace
}  // namespace heddle
