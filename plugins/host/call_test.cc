// Tests the wrapper. The functions themselves are tested through the ONNX ops that call them.

#include "plugins/host/call.h"

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle::host {
namespace {

using ::testing::ElementsAre;

// Stands in for the runtime, with room for one output of four floats.
struct Runtime {
  std::vector<float> output;
  std::string failure;

  void Invoke(Body body, const std::vector<HeddleHostTensor>& inputs) {
    const HeddleHostCall call = {
        .size = sizeof(HeddleHostCall),
        .inputs = inputs.data(),
        .input_count = inputs.size(),
        .output_count = 1,
        .runtime = this,
        .allocate_output = [](void* self, size_t, int32_t, int32_t, const int64_t* shape) -> void* {
          if (shape[0] > 4) return nullptr;
          static_cast<Runtime*>(self)->output.resize(shape[0]);
          return static_cast<Runtime*>(self)->output.data();
        },
        .fail = [](void* self, const char* text) { static_cast<Runtime*>(self)->failure = text; },
    };
    Run(call, body, /*inputs=*/1, /*outputs=*/1);
  }
};

absl::Status Negate(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto x, call.Input<float>(0, 1));
  ABSL_ASSIGN_OR_RETURN(const auto y, call.Output<float>(0, x.shape));
  for (size_t i = 0; i < y.size(); ++i) y[i] = -x.elements[i];
  return absl::OkStatus();
}

std::string FailureOf(Body body, const std::vector<HeddleHostTensor>& inputs) {
  Runtime runtime;
  runtime.Invoke(body, inputs);
  return runtime.failure;
}

constexpr float kElements[] = {1, 2, 3, 4, 5};
constexpr int64_t kTwo[] = {2};
constexpr int64_t kFive[] = {5};
constexpr auto kF32 = static_cast<int32_t>(DType::kF32);
constexpr HeddleHostTensor kPair = {kF32, 1, kTwo, kElements};

TEST(CallTest, PassesInputsAndOutputs) {
  Runtime runtime;
  runtime.Invoke(Negate, {kPair});
  EXPECT_EQ(runtime.failure, "");
  EXPECT_THAT(runtime.output, ElementsAre(-1, -2));
}

TEST(CallTest, WrongArgumentsFailTheCall) {
  EXPECT_EQ(FailureOf(Negate, {}),
            "the function has 1 operands and 1 results, but the call has 0 and 1");
  EXPECT_EQ(FailureOf(Negate, {{static_cast<int32_t>(DType::kI32), 1, kTwo, kElements}}),
            "operand 0 must hold f32, but holds i32");
  EXPECT_EQ(FailureOf(Negate, {{kF32, 0, nullptr, kElements}}),
            "operand 0 must have rank 1, but has rank 0");
}

TEST(CallTest, RefusedOutputIsNotWritten) {
  EXPECT_EQ(FailureOf(Negate, {{kF32, 1, kFive, kElements}}), "a result could not be allocated");
}

TEST(CallTest, NoExceptionEscapes) {
  EXPECT_EQ(FailureOf([](Call&) -> absl::Status { throw std::bad_alloc(); }, {kPair}),
            "out of memory");
}

}  // namespace
}  // namespace heddle::host
