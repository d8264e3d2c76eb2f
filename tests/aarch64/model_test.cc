// Runs a trained model, compiled for Arm servers, in each precision.

#include "compiler/model.h"

#include <cmath>
#include <cstdlib>

#include "compiler/test_folder.h"
#include "compiler/value_file.h"
#include "gtest/gtest.h"
#include "tests/aarch64/emulator.h"

namespace heddle::aarch64 {
namespace {

// The norm of the first output's error, over that of its recorded value.
double Deviation(const std::string& cpu, const std::string& precision) {
  const std::string folder = std::getenv("HEDDLE_TEST_FOLDER");
  const std::vector<Option> options = {
      {"target", "llvm:arch=aarch64,cpu=" + cpu}, {"precision", precision}, {"cache", "off"}};
  const auto plugins = std::make_shared<LazyPlugins>(std::vector<std::string>());
  const LoadedModel model =
      LoadModel(Source::Open(folder).value(), plugins, ParseOptions(options).value()).value();
  const runtime::Program& program = model.variants->first();
  const auto load = [&](std::string_view role, std::span<const runtime::Port> ports) {
    std::vector<Tensor> tensors;
    const auto files = FindValues(FindDataSets(folder)->at(0), role, GroupPorts(ports).value(), 0);
    for (const std::string& file : files.value())
      tensors.push_back(LoadValue(file, {}, *plugins).value().tensors.at(0));
    return tensors;
  };
  const Tensor actual = RunEmulated(program, load("input", program.inputs)).value().at(0);
  const Tensor expected = load("output", program.outputs).at(0);
  double error = 0;
  double norm = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    error = std::hypot(error, actual.FloatAt(i) - expected.FloatAt(i));
    norm = std::hypot(norm, expected.FloatAt(i));
  }
  return error / norm;
}

TEST(Aarch64ModelTest, Float32) { EXPECT_LT(Deviation("generic", "f32"), 1e-5); }
TEST(Aarch64ModelTest, Bfloat16) { EXPECT_LT(Deviation("neoverse-v1", "bf16"), 0.02); }

TEST(Aarch64ModelTest, Int8) {
  for (const char* cpu : {"neoverse-n1", "neoverse-v1"})
    EXPECT_LT(Deviation(cpu, "int8"), 0.1) << cpu;
}

}  // namespace
}  // namespace heddle::aarch64
