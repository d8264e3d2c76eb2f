// State that stays in a context, on the CPU and on an OpenCL device.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "runtime/exec/context.h"
#include "runtime/format/program_file.h"

namespace heddle {
namespace {

using runtime::Context;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Shape = std::vector<int64_t>;
using Numbers = std::vector<double>;

// Two heads of keys and values, each for three of queries. A run of 20 is no whole vectors.
constexpr std::string_view kAttention = R"(
  func @f(%q: f32[b,2,3,n,20], %x: f32[b,2,1,n,20], %past: f32[b,2,1,t,20]) {
    %cache = concat(%past, %x, axis = 3)
    %keys = transpose(%cache, perm = [0, 1, 2, 4, 3])
    %scores = matmul(%q, %keys)
    %weights = softmax(%scores, axis = 4, log = 0)
    %y = matmul(%weights, %cache)
    return %y, %cache
  })";

const PluginSet& Plugins() {
  static const PluginSet kPlugins = PluginSet::Load().value();
  return kPlugins;
}

Tensor Waves(const Shape& shape, int phase) {
  const Tensor x = Tensor::Allocate(DType::kF32, shape).value();
  for (int64_t i = 0; i < x.size(); ++i) StoreFloat(DType::kF32, x.data(), i, std::sin(i + phase));
  return x;
}

Tensor Vector(const Numbers& numbers, DType dtype = DType::kF32) {
  return Tensor::FromFloats(dtype, {std::ssize(numbers)}, numbers);
}

Numbers Elements(const Tensor& tensor) {
  Numbers numbers;
  for (int64_t i = 0; i < tensor.size(); ++i) numbers.push_back(tensor.FloatAt(i));
  return numbers;
}

Numbers Step(Context& context, std::initializer_list<Tensor> inputs) {
  return Elements(context.Run(inputs).value()[0]);
}

std::string ErrorOf(Context& context, std::initializer_list<Tensor> inputs) {
  return std::string(context.Run(inputs).status().message());
}

// Each output is tied to the input of its entry in `inputs`, if that is not empty.
absl::StatusOr<Compiled> CompileTied(std::string_view text, const std::vector<std::string>& inputs,
                                     CompileOptions options = {}) {
  ir::Module module = ir::ParseModule(text);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = module.functions[0].outputs[i].name = "next_" + inputs[i];
    if (!inputs[i].empty()) options.pass_options["state"].push_back(name + "=" + inputs[i]);
  }
  options.verify = true;
  return Compile(std::move(module), Plugins(), options);
}

class StateTest : public testing::TestWithParam<std::string> {
 protected:
  // The program goes through a compiled file.
  static Context Start(std::string_view text, const std::vector<std::string>& inputs,
                       int64_t guard_bytes = 0) {
    CompileOptions options = {.targets = {{"llvm"}}, .default_device = GetParam()};
    if (GetParam() != "cpu") options.targets.push_back({GetParam()});
    const std::string file = testing::TempDir() + "/state.heddle";
    EXPECT_TRUE(
        SavePrograms(runtime::Programs{CompileTied(text, inputs, options).value().program}, file)
            .ok());
    return {LoadExecutable(runtime::LoadPrograms(file)->front(), Plugins()).value(),
            {.threads = 2, .guard_bytes = guard_bytes}};
  }
};

TEST_P(StateTest, ACacheGivesWhatFeedingItBackDoesAndGrowsInPlace) {
  constexpr int64_t kBatch = 2;
  constexpr int64_t kRowBytes = kBatch * 2 * 20 * sizeof(float);
  Context reference(
      LoadExecutable(CompileTied(kAttention, {}, {.optimize = false}).value().program, Plugins())
          .value(),
      1);
  for (const int64_t guard_bytes : {0, 64}) {
    Context context = Start(kAttention, {"", "past"}, guard_bytes);
    ASSERT_EQ(context.program().inputs.size(), 2);
    ASSERT_EQ(context.program().outputs.size(), 1);
    Tensor cache = Waves({kBatch, 2, 1, 0, 20}, 0);
    std::vector<int64_t> moved;  // The length of the cache, each time that it was.
    for (int step = 0; step < 70; ++step) {
      const int64_t n = step == 0 ? 5 : step == 9 ? 2 : 1;
      const Tensor q = Waves({kBatch, 2, 3, n, 20}, step);
      const Tensor x = Waves({kBatch, 2, 1, n, 20}, -step);
      const std::span<const Tensor> expected = reference.Run(std::vector{q, x, cache}).value();
      ASSERT_THAT(Step(context, {q, x}), Pointwise(DoubleNear(1e-5), Elements(expected[0])));
      cache = expected[1];

      const runtime::Traffic& traffic = context.traffic();
      EXPECT_EQ(traffic.between_nodes.bytes, 0);
      EXPECT_EQ(traffic.boundary.bytes, GetParam() == "cpu" ? 0 : 2 * q.bytes() + x.bytes());
      if (const int64_t rows = traffic.appended.bytes / kRowBytes; rows != n) {
        moved.push_back(rows - n);
      }
    }
    const bool has_pages = GetParam() == "cpu" && guard_bytes == 0;
    EXPECT_EQ(moved, (has_pages ? Shape{} : Shape{10, 22, 46}));
  }
}

TEST_P(StateTest, AFailedRunChangesNothingAndAResetStartsAgain) {
  Context context = Start(R"(
    func @f(%x: f32[n], %i: i64[1], %list: f32[t], %total: f32[1]) {
      %longer = concat(%list, %x, axis = 0)
      %picked = gather(%longer, %i, axis = 0)
      %sum = add(%total, %picked)
      %y = concat(%longer, %sum, axis = 0)
      return %y, %longer, %sum
    })",
                          {"", "list", "total"});
  const auto at = [](double index) { return Vector({index}, DType::kI64); };
  EXPECT_THAT(ErrorOf(context, {Vector({9}), at(1)}), HasSubstr("out of range"));
  EXPECT_THAT(Step(context, {Vector({1, 2}), at(1)}), ElementsAre(1, 2, 2));
  // The first of these has room to append, and the second has to move the list.
  EXPECT_THAT(ErrorOf(context, {Vector({9}), at(3)}), HasSubstr("out of range"));
  EXPECT_THAT(ErrorOf(context, {Vector(Numbers(99, 9)), at(200)}), HasSubstr("out of range"));
  EXPECT_THAT(Step(context, {Vector({3}), at(2)}), ElementsAre(1, 2, 3, 5));
  context.Reset();
  EXPECT_THAT(Step(context, {Vector({4}), at(0)}), ElementsAre(4, 4));
}

TEST_P(StateTest, StatesMayHandTheirValuesToOneAnother) {
  Context context = Start(R"(
    func @f(%x: f32[2], %newer: f32[2], %older: f32[2]) {
      %y = neg(%older)
      return %y, %x, %newer
    })",
                          {"", "newer", "older"});
  for (double i = 1; i < 7; ++i) {
    const double delayed = std::max(i - 2, 0.0);
    EXPECT_THAT(Step(context, {Vector({i, 2 * i})}), ElementsAre(-delayed, -2 * delayed));
  }
}

TEST_P(StateTest, InputsMustFitTheStateUntilItIsReset) {
  Context context = Start(R"(
    func @f(%x: f32[batch], %total: f32[batch]) {
      %sum = add(%total, %x)
      return %sum, %sum
    })",
                          {"", "total"});
  const Tensor first = context.Run(std::vector{Vector({1, 2})}).value()[0];
  StoreFloat(DType::kF32, first.data(), 0, 99);  // An output is the caller's own.
  EXPECT_THAT(ErrorOf(context, {Vector({1})}),
              HasSubstr("batch is 1, but is 2 in the state \"total\""));
  EXPECT_THAT(Step(context, {Vector({1, 2})}), ElementsAre(2, 4));
  context.Reset();
  EXPECT_THAT(Step(context, {Vector({5, 6, 7})}), ElementsAre(5, 6, 7));
}

INSTANTIATE_TEST_SUITE_P(On, StateTest, testing::Values("cpu", "opencl"));

TEST(TieTest, RefusesPairsThatCannotBeState) {
  const auto error = [](const std::vector<std::string>& inputs,
                        const std::vector<std::string>& ties = {}) {
    constexpr std::string_view kModel = R"(
      func @f(%a: f32[2], %b: f32[3], %c: i64[2], %d: f32[k]) {
        return %a, %a, %d
      })";
    return std::string(
        CompileTied(kModel, inputs, {.pass_options = {{"state", ties}}}).status().message());
  };
  EXPECT_THAT(error({"z"}), HasSubstr("there is no input \"z\""));
  EXPECT_THAT(error({"a", "a"}), HasSubstr("tied twice"));
  EXPECT_THAT(error({"b"}), HasSubstr("is f32[3], so it cannot become f32[2]"));
  EXPECT_THAT(error({"c"}), HasSubstr("one element type and rank"));
  EXPECT_THAT(error({"", "", "d"}), HasSubstr("--dim k=N"));
  EXPECT_THAT(error({}, {"new.*=old.*"}), HasSubstr("no output's name matches \"new.*\""));
}

}  // namespace
}  // namespace heddle
