// The C API on a GPU, with the host out of the way.

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "bindings/c/test_util.h"
#include "tests/simulator/simulated.h"
#include "tests/simulator/simulator.h"

namespace heddle::simulator {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

constexpr char kTwoKernels[] = R"(func @main(%x: f32[n,2]) {
  %sums = reduce(%x, combiner = "add", axes = [0])
  %t = transpose(%x, perm = [1, 0])
  %y = matmul(%sums, %t)
  return %y
})";

template <typename... Arguments>
void Cuda(const char* symbol, Arguments... arguments) {
  ASSERT_EQ(FindSimulated<int(Arguments...)>(symbol)(arguments...), 0) << symbol;
}

std::vector<std::string> TakeCalls() { return std::exchange(TheDouble().calls, {}); }

// Stands for another framework, which has the first GPU's context current and a stream of its own.
class ApiTest : public testing::Test {
 protected:
  ApiTest() {
    void* context = nullptr;
    Cuda("cuDevicePrimaryCtxRetain", &context, 0);
    Cuda("cuCtxPushCurrent_v2", context);
    Cuda("cuStreamCreate", &stream_, 1U);
  }

  // A matrix whose elements arrive only when the stream gets that far.
  DLTensor Queue(const std::vector<float>& elements, std::vector<int64_t>& shape) {
    void* pinned = nullptr;
    void* memory = nullptr;
    const size_t bytes = elements.size() * sizeof(float);
    Cuda("cuMemHostAlloc", &pinned, bytes, 0U);
    Cuda("cuMemAlloc_v2", &memory, bytes);
    Cuda("cuMemcpyHtoDAsync_v2", memory, std::memcpy(pinned, elements.data(), bytes), bytes,
         stream_);
    return {memory, {kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, shape.data()};
  }

  void* stream_ = nullptr;
  std::vector<int64_t> shape_ = {2, 2};
  Context context_{CompileText(kTwoKernels, {{"target", "cuda:libraries=off"}})};
};

TEST_F(ApiTest, TensorsStayOnTheGpuAndARunFollowsTheCallersStream) {
  context_.SetStream(stream_);
  for (int i = 0; i < 3; ++i) {
    const DLTensor x = Queue({1, 2, 3, static_cast<float>(i)}, shape_);
    TakeCalls();
    const std::vector<Output> outputs = context_.Run({x});
    EXPECT_EQ(outputs[0].get()->device.device_type, kDLCUDA);
    EXPECT_THAT(Elements(outputs[0]), ElementsAre(4 + 2 * (2 + i), 12 + i * (2 + i)));
    EXPECT_THAT(TakeCalls(), AllOf(Not(Contains("upload")), Not(Contains("download")),
                                   Contains("launch_instance").Times(i > 0)));
  }
}

TEST_F(ApiTest, ABufferMayBeOnEitherSide) {
  context_.SetStream(stream_);
  std::vector<int64_t> shape = {1, 2};
  const float on_host[] = {1, 2, 3, 4};
  const DLTensor on_gpu = Queue({0, 0}, shape);
  context_.Run({{on_host, {2, 2}}}, {on_gpu});
  EXPECT_EQ(static_cast<float*>(on_gpu.data)[1], 36);
  float result[2] = {};
  context_.Run({Queue({1, 2, 3, 4}, shape_)}, {{result, {1, 2}}});
  EXPECT_THAT(result, ElementsAre(16, 36));
}

TEST_F(ApiTest, ATensorThatAGpuCannotGiveIsRefused) {
  DLTensor x = Queue({1, 2, 3, 4}, shape_);
  x.device.device_id = 1;
  EXPECT_FAILS(context_.Run({x}), kHeddleUnsupported, "cuda:1, which the model does not use");
  int64_t strides[] = {1, 2};
  x.strides = strides;
  EXPECT_FAILS(context_.Run({x}), kHeddleInvalidArgument, "input \"x\" must be row-major");
}

TEST_F(ApiTest, EachStepOfADecoderIsOneGraph) {
  Context decoder(CompileText(R"(
    func @main(%x: f32[1,8], %keys: f32[t,8], %values: f32[t,8]) {
      %k = neg(%x)
      %all_keys = concat(%keys, %k, axis = 0)
      %all_values = concat(%values, %x, axis = 0)
      %peak = reduce(%all_keys, combiner = "max", axes = [0])
      %scaled = mul(%all_values, %peak)
      %y = reduce(%scaled, combiner = "add", axes = [0])
      return %y, %all_keys as "all_keys", %all_values as "all_values"
    })",
                              {{"target", "cuda"}, {"state", "all_*=*"}}));
  const std::vector<float> x(8, 2);
  int as_one_graph = 0;
  for (int step = 1; step <= 40; ++step) {
    TakeCalls();
    ASSERT_EQ(Elements(decoder.Run({{x.data(), {1, 8}}})[0])[0], -4 * step);
    const std::vector<std::string> calls = TakeCalls();
    const auto outside =
        std::count(calls.begin(), std::ranges::find(calls, "begin_capture"), "launch") +
        std::count(std::ranges::find(calls, "end_capture"), calls.end(), "launch");
    as_one_graph += outside == 0 && std::ranges::count(calls, "launch_instance") == 1;
  }
  // The first two steps, and the first that moves the state to make room, have nothing to replay.
  EXPECT_GE(as_one_graph, 37);
}

TEST_F(ApiTest, TheCacheKeepsCodeForEachArchitecture) {
  int compilations = 0;
  auto& edit = *FindSimulated<decltype(heddle_simulator_edit)>("heddle_simulator_edit")();
  edit = [&](std::string&) { ++compilations; };
  const std::filesystem::path folder = TestFolder();
  for (int round = 0; round < 2; ++round) {
    for (const char* target : {"cuda", "cuda:device=1", "rocm"}) {
      const Model model =
          Model::CompileMemory(kScale, "model.hir", {{"target", target}, {"cache", folder}});
      EXPECT_THAT(RunOnRow(model), ElementsAre(10, 200));
    }
    EXPECT_EQ(compilations, 3);
  }
  edit = nullptr;
}

}  // namespace
}  // namespace heddle::simulator
