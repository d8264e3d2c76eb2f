// Tests the wrapper, and that the functions keep to their buffers. What they compute is tested
// through the ONNX ops that call them.

#include "runtime/functions/call.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <random>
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
constexpr HeddleHostTensor kPair = {kHeddleTypeF32, 1, kTwo, kElements};

TEST(CallTest, PassesInputsAndOutputs) {
  Runtime runtime;
  runtime.Invoke(Negate, {kPair});
  EXPECT_EQ(runtime.failure, "");
  EXPECT_THAT(runtime.output, ElementsAre(-1, -2));
}

TEST(CallTest, WrongArgumentsFailTheCall) {
  EXPECT_EQ(FailureOf(Negate, {}),
            "the function has 1 operands and 1 results, but the call has 0 and 1");
  EXPECT_EQ(FailureOf(Negate, {{kHeddleTypeI32, 1, kTwo, kElements}}),
            "operand 0 must hold f32, but holds i32");
  EXPECT_EQ(FailureOf(Negate, {{kHeddleTypeF32, 0, nullptr, kElements}}),
            "operand 0 must have rank 1, but has rank 0");
}

TEST(CallTest, RefusedOutputIsNotWritten) {
  EXPECT_EQ(FailureOf(Negate, {{kHeddleTypeF32, 1, kFive, kElements}}),
            "a result could not be allocated");
}

TEST(CallTest, NoExceptionEscapes) {
  EXPECT_EQ(FailureOf([](Call&) -> absl::Status { throw std::bad_alloc(); }, {kPair}),
            "out of memory");
}

// Calls functions on arbitrary operands. A sanitizer sees any access beyond an operand, and without
// one, a write beyond a result still shows in the bytes that follow it.
class ArbitraryCall {
 public:
  struct Operand {
    DType dtype;
    std::vector<int64_t> shape;
  };

  explicit ArbitraryCall(std::minstd_rand& random) : random_(random) {}

  // Returns whether the call succeeded.
  bool Invoke(const HeddlePluginEntry& entry, const std::vector<Operand>& operands,
              size_t results) {
    std::vector<HeddleHostTensor> inputs;
    for (const auto& [dtype, shape] : operands) {
      inputs.push_back({static_cast<int32_t>(dtype), static_cast<int32_t>(shape.size()),
                        shape.data(), Elements(dtype, shape)});
    }
    const HeddleHostCall call = {
        .size = sizeof(HeddleHostCall),
        .inputs = inputs.data(),
        .input_count = inputs.size(),
        .output_count = results,
        .runtime = this,
        .allocate_output =
            [](void* self, size_t, int32_t dtype, int32_t rank, const int64_t* shape) {
              return static_cast<ArbitraryCall*>(self)->Allocate(*DTypeFromNumber(dtype),
                                                                 Dims(shape, rank));
            },
        .text_of =
            [](void*, int64_t handle, size_t* length) {
              const std::string_view text =
                  kTexts[static_cast<uint64_t>(handle) % std::size(kTexts)];
              *length = text.size();
              return text.data();
            },
        .handle_of = [](void*, const char* text, size_t length) -> int64_t {
          return std::count(text, text + length, ' ');
        },
        .fail = [](void* self, const char*) { static_cast<ArbitraryCall*>(self)->failed_ = true; },
        .next_in_stream = [](void*) -> int64_t { return 0; },
        .parallel_for = [](void*, int64_t count, void (*body)(void*, int64_t, int64_t),
                           void* data) { body(data, 0, count); },
    };
    static_cast<const HeddleHostFunction*>(entry.definition)->run(&call);
    for (const std::string& result : results_) EXPECT_TRUE(result.ends_with(kGuard)) << entry.name;
    return !failed_;
  }

 private:
  static constexpr std::string_view kGuard = "a guard that is wider than any row";
  static constexpr std::string_view kTexts[] = {"",  "7", "1e99",     " a  b ",
                                                "a", "(", "\xC3\xA9", "\xC3"};

  // Fails, as the runtime does, if there is not that much memory.
  void* Allocate(DType dtype, Dims shape) {
    double count = 1;
    for (const int64_t dim : shape) count *= static_cast<double>(dim);
    if (count > 1e4) return nullptr;
    return results_.emplace_back(ByteSize(dtype, static_cast<int64_t>(count)), '\0')
        .append(kGuard)
        .data();
  }

  const void* Elements(DType dtype, Dims shape) {
    constexpr int64_t kIntegers[] = {0, 1, 2, 3, -1, INT64_MIN, INT64_MAX, int64_t{1} << 40};
    constexpr double kFloats[] = {0, 0.5, 1, -3, 1e30, INFINITY, NAN};
    uint64_t count = 1;
    for (const int64_t dim : shape) count *= dim;
    void* data = operands_.emplace_back(ByteSize(dtype, count)).data();
    for (uint64_t i = 0; i < count; ++i) {
      IsFloat(dtype) ? StoreFloat(dtype, data, i, kFloats[random_() % std::size(kFloats)])
                     : StoreInt(dtype, data, i, kIntegers[random_() % std::size(kIntegers)]);
    }
    return data;
  }

  std::minstd_rand& random_;
  std::deque<std::vector<char>> operands_;
  std::deque<std::string> results_;
  bool failed_ = false;
};

TEST(FunctionsTest, KeepToTheirBuffers) {
  using enum DType;
  struct Signature {
    // A dimension is a digit, or a letter that stands for one size throughout.
    std::vector<std::pair<DType, std::string_view>> operands;
    size_t results = 1;
  };
  const std::map<std::string_view, Signature> signatures = {
      {"bucket", {{{kI64, "a"}, {kI64, ""}}, 2}},
      {"change_case", {{{kString, "a"}, {kBool, ""}}}},
      {"couple_pairs", {{{kF32, "ab"}, {kI64, ""}}}},
      {"determinant", {{{kF64, "abb"}}}},
      {"fft", {{{kF32, "ab2"}}}},
      {"find_leaves", {{{kF32, "ab"}, {kI32, "c"}, {kI32, "b"}, {kF32, "b"}, {kI32, "b4"}}}},
      {"format_fixed", {{{kF64, "ab"}}}},
      {"format_floats", {{{kF64, "ab"}}}},
      {"format_integers", {{{kI64, "ab"}, {kBool, ""}}}},
      {"invert", {{{kF64, "abb"}}}},
      {"join_strings", {{{kString, "ab"}, {kString, "ab"}}}},
      {"match_strings", {{{kString, "a"}, {kString, ""}}}},
      {"murmur3", {{{kI64, "ab"}, {kI64, ""}, {kI64, ""}}}},
      {"next_in_stream", {}},
      {"non_max_suppression", {{{kF32, "ac4"}, {kF32, "abc"}, {kI64, ""}, {kF32, ""}, {kF32, ""}}}},
      {"nonzero", {{{kBool, "ab"}}}},
      {"parse_floats", {{{kString, "a"}}}},
      {"parse_integers", {{{kString, "a"}}}},
      {"random_seed", {}},
      {"remove_stopwords", {{{kString, "a"}, {kString, "b"}, {kBool, ""}}}},
      {"running_product", {{{kI64, "ab"}, {kI64, ""}, {kBool, ""}}}},
      {"running_sum", {{{kF32, "abc"}, {kI64, ""}, {kBool, ""}}}},
      {"split_strings", {{{kString, "a"}, {kString, ""}, {kI64, ""}}, 2}},
      {"tokenize",
       {{{kString, "a"}, {kString, "b"}, {kBool, ""}, {kI64, ""}, {kBool, ""}, {kString, ""}}}},
      {"top_k", {{{kF32, "ab"}, {kI64, ""}, {kBool, ""}}}},
      {"unique", {{{kF64, "ab"}, {kBool, ""}}, 3}},
  };
  ASSERT_EQ(AllFunctions().size(), signatures.size());
  std::minstd_rand random(1);
  for (const HeddlePluginEntry& entry : AllFunctions()) {
    const Signature& signature = signatures.at(entry.name);
    int successes = 0;
    for (int trial = 0; trial < 500; ++trial) {
      const int64_t sizes[] = {int64_t(random() % 4), int64_t(random() % 6), int64_t(random() % 4)};
      // The other dimensions of an empty tensor can be huge.
      const bool huge = random() % 4 == 0;
      std::vector<ArbitraryCall::Operand> operands;
      for (const auto& [dtype, dims] : signature.operands) {
        std::vector<int64_t> shape;
        for (const char dim : dims) {
          shape.push_back(random() % 16 == 0 ? 3 : dim < 'a' ? dim - '0' : sizes[dim - 'a']);
        }
        if (random() % 32 == 0) shape.push_back(2);
        if (huge && std::ranges::count(shape, 0) > 0)
          std::ranges::replace(shape, 1, int64_t{1} << 40);
        operands.push_back({random() % 32 == 0 ? kU8 : dtype, std::move(shape)});
      }
      successes += ArbitraryCall(random).Invoke(entry, operands, signature.results);
    }
    EXPECT_GT(successes, 0) << entry.name;
  }
}

}  // namespace
}  // namespace heddle::host
