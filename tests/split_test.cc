// Runs one model over the CPU and two OpenCL devices.

#include <cmath>
#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "compiler/explain/explanation.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "runtime/exec/context.h"
#include "runtime/format/program_file.h"

namespace heddle {
namespace {

constexpr int64_t kRows = 5;

// The input is read on two devices, a weight on two, and "first/y" on two beside its own.
constexpr std::string_view kModel = R"(
  func @f(%x: f32[n,3]) {
    %w = constant(value = f32[3,3] {0.1, -0.2, 0.3, 0.4, 0.5, -0.6, -0.7, 0.8, 0.9})
    %a = matmul(%x, %w) from "first/matmul"
    %b = tanh(%a) from "first/y"
    %c = matmul(%b, %w) from "second/matmul"
    %d = add(%c, %x) from "second/y"
    %e = mul(%d, %b) from "third/mul"
    %f = softmax(%e, axis = 1, log = 0) from "third/y"
    %g = reduce(%f, combiner = "max", axes = [1]) from "last"
    return %g, %d
  })";

const PluginSet& Plugins() {
  static const PluginSet kPlugins = PluginSet::Load().value();
  return kPlugins;
}

struct Outcome {
  std::vector<double> elements;
  runtime::Traffic::Total copied;
};

Outcome RunProgram(runtime::Program program) {
  runtime::Context context(LoadExecutable(std::move(program), Plugins()).value(), 1);
  const Tensor x = Tensor::Allocate(DType::kF32, {kRows, 3}).value();
  for (int64_t i = 0; i < x.size(); ++i) StoreFloat(DType::kF32, x.data(), i, std::sin(i));
  Outcome outcome;
  const std::span<const Tensor> outputs = context.Run(std::span(&x, 1)).value();
  for (const Tensor& output : outputs) {
    for (int64_t i = 0; i < output.size(); ++i) outcome.elements.push_back(output.FloatAt(i));
  }
  outcome.copied = context.traffic().between_nodes;
  return outcome;
}

TEST(SplitTest, ThreeDevicesGiveTheResultOfOneWithThePlannedCopies) {
  const Outcome single =
      RunProgram(Compile(ir::ParseModule(kModel), Plugins(), {}).value().program);
  const Compiled split = Compile(ir::ParseModule(kModel), Plugins(),
                                 {.targets = {{"llvm"}, {"opencl"}},
                                  .pins = {{"second/*", {.type = "opencl", .ordinal = 0}},
                                           {"third/*", {.type = "opencl", .ordinal = 1}}},
                                  .verify = true,
                                  .keep_record = true})
                             .value();
  runtime::Traffic::Total planned;
  const explain::Explanation explanation = explain::Explain(split, {{"n", kRows}}).value();
  for (const explain::Step& step : explanation.steps) {
    planned.copies += step.between_nodes;
    planned.bytes += step.between_nodes ? step.bytes : 0;
  }
  EXPECT_EQ(planned.copies, 4);

  const std::string file = testing::TempDir() + "/split.heddle";
  ASSERT_TRUE(runtime::SavePrograms({&split.program, 1}, file).ok());
  for (const runtime::Program& program : {split.program, runtime::LoadPrograms(file)->front()}) {
    EXPECT_EQ(program.devices.size(), 2);
    const Outcome outcome = RunProgram(program);
    EXPECT_EQ(outcome.copied.copies, planned.copies);
    EXPECT_EQ(outcome.copied.bytes, planned.bytes);
    ASSERT_EQ(outcome.elements.size(), kRows * 4);
    for (size_t i = 0; i < outcome.elements.size(); ++i) {
      EXPECT_NEAR(outcome.elements[i], single.elements[i], 1e-5) << i;
    }
  }
}

}  // namespace
}  // namespace heddle
