// The conformance suite, as tests. It reads two environment variables:
//
//   HEDDLE_CONFORMANCE_TARGET    The target, as `--target` takes it.
//   HEDDLE_CONFORMANCE_MUST_RUN  If "0", a case that this machine cannot run is only compiled.

#include <cstdlib>
#include <ostream>
#include <string_view>

#include "gtest/gtest.h"
#include "tests/conformance/check.h"
#include "tests/conformance/inputs.h"

namespace heddle::conformance {
namespace {

struct Variant {
  Case test;
  Shapes shapes;

  std::string name() const { return test.name + (shapes == Shapes::kFixed ? "_fixed" : ""); }
  friend void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.name(); }
};

// Fixed sizes take other paths through a schedule, so a case with symbols is also tried without.
auto VariantsOf(const std::vector<Case>& cases) {
  std::vector<Variant> variants;
  for (const Case& test : cases) {
    variants.push_back({test, Shapes::kAsWritten});
    if (Settings::Parse(test.runs[0].settings).sizes.empty()) continue;
    variants.push_back({test, Shapes::kFixed});
  }
  return testing::ValuesIn(variants);
}

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

using Conformance = testing::TestWithParam<Variant>;

TEST_P(Conformance, MatchesTheInterpreter) {
  static const absl::StatusOr<PluginSet> kPlugins = PluginSet::Load();
  ASSERT_EQ(kPlugins.status(), absl::OkStatus());
  ASSERT_EQ(kPlugins->status(), absl::OkStatus());
  const auto target = ir::Target::Parse(Environment("HEDDLE_CONFORMANCE_TARGET"));
  ASSERT_TRUE(target.ok()) << "HEDDLE_CONFORMANCE_TARGET: " << target.status().message();

  const auto& [test, shapes] = GetParam();
  const absl::Status status = Check(test, *kPlugins, *target, shapes);
  if (absl::IsUnavailable(status) && Environment("HEDDLE_CONFORMANCE_MUST_RUN") == "0") {
    GTEST_SKIP() << "compiled, but not run: " << status.message();
  }
  EXPECT_TRUE(status.ok()) << status.message() << "\n" << test.text;
}

constexpr auto kName = [](const auto& info) { return info.param.name(); };

INSTANTIATE_TEST_SUITE_P(Elementwise, Conformance, VariantsOf(ElementwiseCases()), kName);
INSTANTIATE_TEST_SUITE_P(Movement, Conformance, VariantsOf(MovementCases()), kName);
INSTANTIATE_TEST_SUITE_P(Reduction, Conformance, VariantsOf(ReductionCases()), kName);
INSTANTIATE_TEST_SUITE_P(Contraction, Conformance, VariantsOf(ContractionCases()), kName);
INSTANTIATE_TEST_SUITE_P(Attention, Conformance, VariantsOf(AttentionCases()), kName);
INSTANTIATE_TEST_SUITE_P(Buffer, Conformance, VariantsOf(BufferCases()), kName);
INSTANTIATE_TEST_SUITE_P(Convolution, Conformance, VariantsOf(ConvolutionCases()), kName);
INSTANTIATE_TEST_SUITE_P(Gradient, Conformance, VariantsOf(GradientCases()), kName);
INSTANTIATE_TEST_SUITE_P(Control, Conformance, VariantsOf(ControlCases()), kName);
INSTANTIATE_TEST_SUITE_P(Narrow, Conformance, VariantsOf(NarrowCases()), kName);
INSTANTIATE_TEST_SUITE_P(Quantized, Conformance, VariantsOf(QuantizedCases()), kName);

}  // namespace
}  // namespace heddle::conformance
