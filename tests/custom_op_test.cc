// The op of examples/custom_op, on every kind of target.

#include <string>
#include <vector>

#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "gtest/gtest.h"
#include "ir/text/parser.h"
#include "runtime/exec/context.h"

namespace heddle {
namespace {

using BlurTest = testing::TestWithParam<const char*>;

TEST_P(BlurTest, RunsAndHasAGradient) {
  const PluginSet plugins = PluginSet::Load(std::vector<std::string>{"tests/custom_op"}).value();
  // This sigma makes the weights 1/4, 1/2 and 1/4 along each axis.
  ir::Module module = ir::Parse(R"(
    func @main(%x: f32[h,w]) {
      %y = blur(%x, sigma = 0.8493218)
      return %y
    })",
                                plugins.ops())
                          .value();
  Compiled compiled = Compile(std::move(module), plugins,
                              {.targets = {{GetParam()}}, .pass_options = {{"wrt", {"x"}}}})
                          .value();
  runtime::Context context(LoadExecutable(std::move(compiled.program), plugins).value(), 1);

  const auto image = [](const std::vector<double>& pixels) {
    return Tensor::FromFloats(DType::kF32, {2, 3}, pixels);
  };
  const std::vector inputs = {image({16, 0, 0, 0, 0, 0}), image({0, 0, 0, 0, 32, 0})};
  const std::vector expected = {image({4, 2, 0, 2, 1, 0}), image({2, 4, 2, 4, 8, 4})};
  const std::span<const Tensor> outputs = context.Run(inputs).value();
  for (int output = 0; output < 2; ++output) {
    for (int i = 0; i < 6; ++i)
      EXPECT_NEAR(outputs[output].FloatAt(i), expected[output].FloatAt(i), 1e-5)
          << output << " " << i;
  }
}

INSTANTIATE_TEST_SUITE_P(, BlurTest, testing::Values("interpreter", "llvm", "opencl"));

}  // namespace
}  // namespace heddle
