// Checks the conformance suite's gradients against finite differences in f64, and counts their
// work.

#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "gtest/gtest.h"
#include "ir/builder.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/text/parser.h"
#include "ir/transforms/te_rewrite.h"
#include "runtime/exec/context.h"
#include "tests/conformance/case.h"
#include "tests/conformance/inputs.h"

namespace heddle::conformance {

void PrintTo(const Case& test, std::ostream* out) { *out << test.name; }

namespace {

const PluginSet& Plugins() {
  static const auto* plugins = new PluginSet(PluginSet::Load().value());
  return *plugins;
}

void RunPass(const char* name, ir::Module& module, std::vector<std::string> wrt = {}) {
  PassContext context = {.options = {{"wrt", std::move(wrt)}}};
  ASSERT_EQ(RunPass(*Plugins().FindPass(name), module, context).status(), absl::OkStatus());
}

runtime::Context Interpret(ir::Module module, bool optimize) {
  Compiled compiled =
      Compile(std::move(module), Plugins(),
              {.targets = {ir::Target{"interpreter"}}, .verify = true, .optimize = optimize})
          .value();
  return {LoadExecutable(std::move(compiled.program), Plugins()).value(), /*threads=*/1};
}

class GradientsTest : public testing::TestWithParam<Case> {
 protected:
  // The case in f64, differentiated `order` times.
  ir::Module Module(int order, const std::vector<std::string>& wrt = GetParam().wrt) {
    ir::Module module = ir::Parse(text_, Plugins().ops()).value();
    for (int i = 0; i < order; ++i) RunPass("autodiff", module, wrt);
    return module;
  }

  std::vector<Tensor> Inputs(const ir::Module& module, const conformance::Run& run) {
    return MakeInputs(module.functions[0], Settings::Parse(run.settings), Fill::kSmall, random_);
  }

  // The heads are random, so a gradient is the slope of the outputs' weighted sum.
  void ExpectSlopes(int order) {
    const ir::Module module = Module(order);
    const ir::Function& function = module.functions[0];
    runtime::Context forward = Interpret(Module(order - 1), /*optimize=*/false);
    runtime::Context backward = Interpret(Module(order), /*optimize=*/true);
    const size_t own_inputs = forward.program().inputs.size();
    for (const conformance::Run& run : GetParam().runs) {
      const std::vector<Tensor> inputs = Inputs(module, run);
      const auto loss = [&] {
        double sum = 0;
        const auto outputs = forward.Run(std::span(inputs).first(own_inputs)).value();
        for (size_t head = own_inputs; const Tensor& y : outputs) {
          for (int64_t i = 0; i < y.size(); ++i) sum += y.FloatAt(i) * inputs[head].FloatAt(i);
          ++head;
        }
        return sum;
      };
      const auto gradients = backward.Run(inputs).value().last(GetParam().wrt.size());
      for (size_t next = 0; const std::string& name : GetParam().wrt) {
        const Tensor& x = inputs[std::ranges::find(function.inputs, name, &ir::Input::name) -
                                 function.inputs.begin()];
        const Tensor& gradient = gradients[next++];
        ASSERT_EQ(gradient.shape(), x.shape());
        // A second derivative costs more to evaluate, so it is sampled.
        for (int64_t i = 0; i < x.size(); i += order == 1 ? 1 : 7) {
          const double slope = Slope(x, i, loss);
          ASSERT_NEAR(gradient.FloatAt(i), slope, 1e-6 * (1 + std::fabs(slope)))
              << "element " << i << " of " << name << ", in the run \"" << run.settings << "\"";
        }
      }
    }
  }

  static double Slope(const Tensor& x, int64_t index, absl::FunctionRef<double()> f) {
    constexpr double kStep = 1e-6;
    const double middle = x.FloatAt(index);
    const auto at = [&](double value) {
      StoreFloat(x.dtype(), x.data(), index, value);
      const double result = f();
      StoreFloat(x.dtype(), x.data(), index, middle);
      return result;
    };
    return (at(middle + kStep) - at(middle - kStep)) / (2 * kStep);
  }

  // How often the loops of `module` run their bodies. It is counted by running them, since some
  // ranges depend on data. An element that sums nothing counts once.
  static double Iterations(ir::Module module, std::span<const Tensor> inputs) {
    RunPass("bucket", module);
    ir::Function& function = module.functions[0];
    std::vector<ir::Value*> counts;
    for (auto node = function.body.nodes.begin(); node != function.body.nodes.end(); ++node) {
      if (!ir::IsLowerable(*node)) continue;
      te::Program program = ir::Lower(*node).value();
      for (const te::Tensor& compute : te::Computes(std::exchange(program.outputs, {}))) {
        std::vector<ir::Axis> axes;
        if (compute.is_reduction()) axes = te::Reduction::Of(compute.body()).axes;
        program.outputs.push_back(
            te::BuildTensor("count", compute.axes(), te::Sum(1, axes)).value());
      }
      const ir::Attrs attrs = {{"te", std::make_shared<const te::Program>(std::move(program))}};
      ir::Builder builder(function.body, node);
      for (ir::Value* count :
           builder.EmitNode(ir::ops::kCompute, node->operands, attrs).value()->Results())
        counts.push_back(count);
    }
    function.body.results = counts;
    function.outputs.resize(counts.size());
    runtime::Context context = Interpret(std::move(module), /*optimize=*/false);
    double total = 0;
    const auto outputs = context.Run(inputs.first(context.program().inputs.size())).value();
    for (const Tensor& count : outputs) {
      for (int64_t i = 0; i < count.size(); ++i) total += std::max(count.FloatAt(i), 1.0);
    }
    return total;
  }

  std::mt19937_64 random_;
  std::string text_ =
      ExpandRandomConstants(absl::StrReplaceAll(GetParam().text, {{"f32", "f64"}}), random_);
};

TEST_P(GradientsTest, AgreesWithFiniteDifferences) { ExpectSlopes(1); }

TEST_P(GradientsTest, CanBeDifferentiatedAgain) { ExpectSlopes(2); }

TEST_P(GradientsTest, StoresNoJacobian) {
  const ir::Module module = Module(1);
  ir::Walk(module.functions[0].body, [](const ir::Node& node) {
    if (!ir::IsLowerable(node)) return;
    for (const te::Tensor& compute : te::Computes(ir::Lower(node).value().outputs))
      EXPECT_NE(compute.label().tag, "jacobian") << compute.name();
  });
}

std::string NameOf(const testing::TestParamInfo<Case>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(, GradientsTest, testing::ValuesIn(GradientCases()), NameOf);

TEST(TrainingTest, DescentOnAReplaceableWeightFitsALine) {
  ir::Module module = ir::Parse(R"(
    func @main(%x: f64[n,2], %y: f64[n,1], %w: f64[2,1] = f64[2,1] {0, 0}) {
      %guess = matmul(%x, %w)
      %error = sub(%guess, %y)
      %loss = mul(%error, %error)
      return %loss
    })",
                                Plugins().ops())
                          .value();
  Compiled compiled =
      Compile(std::move(module), Plugins(), {.pass_options = {{"wrt", {"w"}}}}).value();
  runtime::Context context(LoadExecutable(std::move(compiled.program), Plugins()).value(), 1);

  const auto matrix = [](int64_t rows, const std::vector<double>& values) {
    return Tensor::FromFloats(DType::kF64, {rows, std::ssize(values) / rows}, values);
  };
  const std::vector inputs = {matrix(3, {-1, 1, 0, 1, 1, 1}), matrix(3, {-5, -2, 1}),
                              matrix(3, {1, 1, 1})};
  std::vector<double> w = {0, 0};
  for (int step = 0; step < 60; ++step) {
    const Tensor gradient = context.Run(inputs).value().back();
    for (int i = 0; i < 2; ++i) w[i] -= 0.1 * gradient.FloatAt(i);
    ASSERT_EQ(context.SetWeight("w", matrix(2, w)), absl::OkStatus());
  }
  EXPECT_NEAR(w[0], 3, 1e-9);
  EXPECT_NEAR(w[1], -2, 1e-9);
}

class GradientCostTest : public GradientsTest {};

TEST_P(GradientCostTest, IsAtMostFourTimesTheForwardPlusItsSize) {
  const ir::Module all = Module(1);
  const std::vector<Tensor> inputs = Inputs(all, GetParam().runs[0]);
  const double forward = Iterations(Module(0), inputs);
  // These cases are differentiated by their first inputs, in order.
  for (size_t i = 0; const std::string& name : GetParam().wrt) {
    EXPECT_LE(Iterations(Module(1, {name}), inputs) - forward,
              4 * forward + static_cast<double>(inputs[i++].size()))
        << "by " << name << ", where the forward takes " << forward;
  }
}

std::vector<Case> WindowAndGatherCases() {
  std::vector<Case> cases = GradientCases();
  std::erase_if(cases, [](const Case& test) {
    return !absl::StrContains(test.name, "_conv_") && !absl::StrContains(test.name, "_pool_") &&
           !absl::StrContains(test.name, "_gather");
  });
  return cases;
}

INSTANTIATE_TEST_SUITE_P(, GradientCostTest, testing::ValuesIn(WindowAndGatherCases()), NameOf);

}  // namespace
}  // namespace heddle::conformance
