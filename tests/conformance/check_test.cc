// The suite is worth only what its check can catch.

#include "tests/conformance/check.h"

#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "runtime/exec/context.h"
#include "runtime/test_util.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/fences.h"

namespace heddle::conformance {
namespace {

constexpr const char* kExp = "func @main(%x: f32[n]) { %y = exp(%x) return %y }";

TEST(CheckTest, CatchesAPassThatChangesTheResult) {
  const PluginSet with_exp_to_abs = PluginSet::Load(std::vector<std::string>{"tests"}).value();
  const absl::Status status =
      Check({.text = kExp, .runs = {{"n=0"}, {"n=2 %x=0"}}}, with_exp_to_abs, {"interpreter"});
  EXPECT_EQ(
      status.message(),
      R"(the run "n=2 %x=0": output_0: 2 elements of f32[2] are wrong. Element 0 is 0, not 1)");
}

TEST(CheckTest, CatchesAFailureThatDoesNotHappen) {
  const absl::Status status =
      Check({.text = kExp, .runs = {{"n=1", "oops"}}}, PluginSet::Load().value(), {"interpreter"});
  EXPECT_TRUE(absl::StrContains(status.message(), R"(it should fail with "oops")")) << status;
}

// Runs a kernel that copies five floats, and also reads the one at `index` and does not use it.
bool RunFencedRead(int index) {
  const auto copy = [=](void* const* buffers, const int64_t*, int64_t begin, int64_t end, void*) {
    const auto* from = static_cast<const volatile float*>(buffers[0]);
    for (int64_t i = begin; i < end; ++i) static_cast<float*>(buffers[1])[i] = from[i];
    [[maybe_unused]] const float stray = from[index];
    return 0;
  };
  runtime::Program program = runtime::ApplyTwice({.interpreted = copy});
  program.buffers[0].bytes = program.buffers[1].bytes;  // The compiler gives inputs a size too.
  const auto plain = runtime::Executable::Load(std::move(program)).value();
  runtime::Context context(runtime::Executable::Load(Fenced(plain).value()).value(), 1);
  const Tensor x = runtime::Floats({5}, {1, 2, 3, 4, 5});
  return context.Run({&x, 1}).value()[0] == x;
}

TEST(FencesDeathTest, CatchAReadOfOneElementOnEitherSide) {
  EXPECT_TRUE(RunFencedRead(0));
  EXPECT_TRUE(RunFencedRead(4));
  EXPECT_DEATH(RunFencedRead(-1), "");
  EXPECT_DEATH(RunFencedRead(5), "");
}

bool Matches(double actual, double expected, Accuracy accuracy) {
  return Compare(Tensor::FromFloats(DType::kF32, {}, {&actual, 1}),
                 Tensor::FromFloats(DType::kF32, {}, {&expected, 1}), accuracy)
      .ok();
}

TEST(CompareTest, EachAccuracyHasItsLimit) {
  EXPECT_FALSE(Matches(0.0, -0.0, Accuracy::kExact));
  EXPECT_TRUE(Matches(1.000001e-9, 1e-9, Accuracy::kFunction));
  EXPECT_FALSE(Matches(1.00001e-9, 1e-9, Accuracy::kFunction));
  EXPECT_TRUE(Matches(1e-5, 0, Accuracy::kSum));
  EXPECT_FALSE(Matches(1e-4, 0, Accuracy::kSum));
}

TEST(CompareTest, NoToleranceCoversNanOrInfinity) {
  EXPECT_TRUE(Matches(std::nan(""), std::nan(""), Accuracy::kExact));
  EXPECT_FALSE(Matches(std::nan(""), 1, Accuracy::kSum));
  EXPECT_FALSE(Matches(1, std::nan(""), Accuracy::kSum));
  EXPECT_FALSE(Matches(1, std::numeric_limits<double>::infinity(), Accuracy::kSum));
}

}  // namespace
}  // namespace heddle::conformance
