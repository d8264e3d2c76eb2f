// Plants faults in the source of real kernels, to show that the simulator finds each.

#include <regex>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/conformance/check.h"
#include "tests/simulator/simulated.h"
#include "tests/simulator/simulator.h"

namespace heddle::simulator {
namespace {

using ::testing::HasSubstr;

constexpr char kProduct[] = R"(func @main(%x: bf16[128,384]) {
  %w = random(bf16[384,128])
  %y = matmul(%x, %w)
  return %y
})";
constexpr char kVector[] = "func @main(%x: f32[1028]) { %y = neg(%x) return %y }";
constexpr char kHopper[] = "cuda:libraries=off,arch=sm_90a,test_large_tiles=on";

// The outcome of checking a program in whose kernels each match of `pattern` has been replaced.
std::string With(const std::string& target, const char* program, const char* pattern,
                 const char* replacement) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  auto& edit = *FindSimulated<decltype(heddle_simulator_edit)>("heddle_simulator_edit")();
  edit = [&](std::string& source) {
    const size_t first = source.find("__global__");
    const std::string kernels = source.substr(first);
    source.replace(first, kernels.size(),
                   std::regex_replace(kernels, std::regex(pattern), replacement));
  };
  const absl::Status status =
      conformance::Check({"planted", program, {{""}}}, kPlugins, ir::Target::Parse(target).value());
  edit = nullptr;
  return status.ok() ? "ok" : std::string(status.message());
}

using FaultTest = testing::TestWithParam<const char*>;

TEST_P(FaultTest, None) {
  for (const char* program : {kProduct, kVector})
    EXPECT_EQ(With(GetParam(), program, "absent", ""), "ok");
}

TEST_P(FaultTest, AMissingBarrier) {
  EXPECT_THAT(With(GetParam(), kProduct, R"(__syncthreads\(\);)", ""),
              testing::ContainsRegex("race with another thread|nothing has written|not awaited"));
}

// Every element is still written before it is read, in any order of threads.
TEST_P(FaultTest, ARaceBetweenThreads) {
  EXPECT_THAT(With(GetParam(), kVector, R"(threadIdx\.x)", "threadIdx.x / 2"),
              HasSubstr("race with another thread's store"));
}

TEST_P(FaultTest, ARaceBetweenBlocks) {
  EXPECT_THAT(With(GetParam(), kVector, R"(blockIdx\.x)", "0"),
              HasSubstr("race with another block's store"));
}

TEST_P(FaultTest, ADivergentBarrier) {
  EXPECT_THAT(
      With(GetParam(), kVector, R"(threadIdx\.x;)", "$& if (threadIdx.x != 7) __syncthreads();"),
      HasSubstr("divergence"));
}

TEST_P(FaultTest, AMisalignedAccess) {
  EXPECT_THAT(With(GetParam(), kVector, R"(= \*\( uint4\*\)\()", "$& 1 + "),
              HasSubstr("misaligned"));
}

TEST_P(FaultTest, ALoadPastTheEndWhoseValueIsNotUsed) {
  EXPECT_THAT(
      With(GetParam(), kVector, R"(threadIdx\.x;)", "$& if (buffer1[1028] == 1234.5f) return;"),
      HasSubstr("guard bytes"));
}

TEST_P(FaultTest, AnAccessOutsideSharedMemory) {
  EXPECT_THAT(With(GetParam(), kProduct, R"(\(shared(\d) \+)", "(shared$1 - 8 +"),
              testing::ContainsRegex("out-of-range|nothing has written"));
}

INSTANTIATE_TEST_SUITE_P(Both, FaultTest, testing::Values("cuda:libraries=off", "rocm"),
                         [](const auto& info) { return std::string(info.param, 4); });

// NVRTC then loads each row's maximum and sum ahead of the barriers.
TEST(CudaFaultTest, RestrictOnWhatThreadsTalkThrough) {
  constexpr char kSoftmax[] =
      "func @main(%x: f32[8,32768]) { %y = softmax(%x, axis = 1, log = 0) return %y }";
  EXPECT_EQ(With("cuda", kSoftmax, "absent", ""), "ok");
  EXPECT_THAT(With("cuda", kSoftmax, R"(\*  buffer)", "* __restrict__ buffer"),
              testing::ContainsRegex("race|nothing has written"));
}

TEST(CudaFaultTest, ACopyThatIsNotAwaited) {
  EXPECT_THAT(With("cuda:libraries=off", kProduct, R"(await_copies\(2\))", "await_copies(3)"),
              HasSubstr("a copy that was not awaited"));
  EXPECT_THAT(With(kHopper, kProduct, R"(await_signal\(.*)", ""),
              HasSubstr("a copy that was not awaited"));
}

TEST(CudaFaultTest, WgmmaThatIsNotFencedOrAwaited) {
  EXPECT_EQ(With(kHopper, kProduct, "absent", ""), "ok");
  EXPECT_THAT(With(kHopper, kProduct, R"(fence_async\(\);)", ""), HasSubstr("with no fence"));
  EXPECT_THAT(With(kHopper, kProduct, R"(await_mmas\(1\))", "await_mmas(2)"),
              HasSubstr("an operand of a product that was not awaited"));
  EXPECT_THAT(With(kHopper, kProduct, R"(await_mmas\(0\);)", ""),
              HasSubstr("a product was not awaited"));
}

TEST(CudaFaultTest, AnUnknownInstructionIsNotPassedOver) {
  EXPECT_THAT(With("cuda", kVector, R"(threadIdx\.x;)", "$& __threadfence();"),
              HasSubstr("unknown instruction membar"));
}

}  // namespace
}  // namespace heddle::simulator
