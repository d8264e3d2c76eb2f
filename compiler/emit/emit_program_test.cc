#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <new>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "compiler/emit/emit_test_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/device/fake_driver.h"

static std::atomic<int64_t> allocations = 0;

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace heddle {
namespace {

using runtime::Context;
using runtime::kHost;
using runtime::Residence;
using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Gives the positive elements of a vector of floats in every output but the last, and their count
// in that. Fails if there is a zero.
void Positives(const HeddleHostCall* call) {
  const std::span all(static_cast<const float*>(call->inputs[0].data), call->inputs[0].shape[0]);
  if (std::ranges::count(all, 0) > 0) return call->fail(call->runtime, "there is a zero");
  const auto is_positive = [](float x) { return x > 0; };
  const int64_t count = std::ranges::count_if(all, is_positive);
  const size_t last = call->output_count - 1;
  for (size_t i = 0; i < last; ++i) {
    void* out = call->allocate_output(call->runtime, i, static_cast<int>(DType::kF32), 1, &count);
    if (out) std::ranges::copy_if(all, static_cast<float*>(out), is_positive);
  }
  void* out = call->allocate_output(call->runtime, last, static_cast<int>(DType::kI64), 0, nullptr);
  if (out) *static_cast<int64_t*>(out) = count;
}

// Joins two string scalars.
void Join(const HeddleHostCall* call) {
  std::string text;
  for (const HeddleHostTensor& input : std::span(call->inputs, 2)) {
    size_t length = 0;
    const char* part =
        call->text_of(call->runtime, *static_cast<const int64_t*>(input.data), &length);
    text.append(part, length);
  }
  void* out = call->allocate_output(call->runtime, 0, static_cast<int>(DType::kString), 0, nullptr);
  *static_cast<int64_t*>(out) = call->handle_of(call->runtime, text.data(), text.size());
}

const HeddleHostFunction* FindHostFunction(std::string_view name) {
  static const std::map<std::string_view, HeddleHostFunction> kFunctions = {
      {"positives", {sizeof(HeddleHostFunction), Positives}},
      {"join", {sizeof(HeddleHostFunction), Join}},
      {"idle", {sizeof(HeddleHostFunction), [](const HeddleHostCall*) {}}}};
  return kFunctions.contains(name) ? &kFunctions.at(name) : nullptr;
}

template <typename Instruction>
int64_t Count(const runtime::Program& program) {
  return std::ranges::count_if(program.instructions, [](const runtime::Instruction& instruction) {
    return std::holds_alternative<Instruction>(instruction);
  });
}

class EmitProgramTest : public testing::Test {
 protected:
  Context Load(runtime::Program program, const runtime::ContextOptions& options = {}) {
    return {
        runtime::Executable::Load(std::move(program), driver_.finder(), FindHostFunction).value(),
        options};
  }
  Context Load(std::string_view text) { return Load(ProgramOf(text)); }

  static std::string ErrorOn(Context& context, const std::vector<Tensor>& inputs) {
    return std::string(context.Run(inputs).status().message());
  }

  static int64_t AllocationsOfSecondRun(Context& context, const std::vector<Tensor>& inputs) {
    EXPECT_TRUE(context.Run(inputs).ok());
    const int64_t before = allocations;
    EXPECT_TRUE(context.Run(inputs).ok());
    return allocations - before;
  }

  runtime::FakeDriver driver_;
};

constexpr std::string_view kPositives = R"(
  func @f(%x: f32[n]) {
    %p, %count = host_call(%x, function = "positives", results = [f32[m], i64[]]) from "pick"
    %y = neg(%p)
    %twice = add(%count, %count)
    return %y, %twice
  })";

TEST_F(EmitProgramTest, AHostFunctionDefinesSizes) {
  Context context = Load(ProgramOf(kPositives, "llvm"));
  EXPECT_EQ(AllocationsOfSecondRun(context, {Vector({1, -2, 3})}), 0);
  EXPECT_THAT(RunOn(context, {Vector({1, -2, 3})}), ElementsAre(Vector({-1, -3}), Integer(4)));
  EXPECT_EQ(ErrorOn(context, {Vector({0})}), "node \"pick\": there is a zero");
  context.StartProfiling();
  EXPECT_THAT(RunOn(context, {Vector({-1})}), ElementsAre(Vector({}), Integer(0)));
  EXPECT_THAT(context.StopProfiling().at(0), FieldsAre("pick", "positives", 1, _, 0, _));
}

TEST_F(EmitProgramTest, AHostFunctionMustGiveWhatTheModelExpects) {
  const auto error = [&](std::string_view from, std::string_view to) {
    Context context = Load(absl::StrReplaceAll(kPositives, {{from, to}}));
    return ErrorOn(context, {Vector({1, -2})});
  };
  EXPECT_EQ(error("f32[m]", "f32[n]"),
            "node \"pick\": the host function \"positives\" gave f32[1] as output 0, where the "
            "model has f32[2]");
  EXPECT_THAT(error("f32[m]", "f16[m]"), HasSubstr("where the model has f16[?]"));
  EXPECT_THAT(error("positives", "idle"), HasSubstr("\"idle\" gave no output 0"));
  EXPECT_THAT(runtime::Executable::Load(ProgramOf(kPositives)).status().message(),
              HasSubstr("no plugin provides the host function \"positives\""));

  Context context = Load(R"(
    func @f(%x: f32[n]) {
      %a, %b, %c = host_call(%x, function = "positives", results = [f32[m], f32[2 * m], i64[]])
      return %b
    })");
  EXPECT_EQ(ErrorOn(context, {Vector({-1})}), "");
  EXPECT_THAT(ErrorOn(context, {Vector({1})}), HasSubstr("sizes of its results do not agree"));
}

TEST_F(EmitProgramTest, StringsLastForOneRun) {
  Context context = Load(R"(
    func @f(%x: string[]) {
      %mark = constant(value = string[] {"!"})
      %y = host_call(%x, %mark, function = "join", results = [string[]])
      return %y
    })");
  const auto run = [&](std::string_view text) {
    StringTable texts;
    const Tensor x = Tensor::FromInts(DType::kString, {}, std::vector{texts.Add(text)});
    return context.Run({&x, 1}, {}, texts).value()[0].IntAt(0);
  };
  const int64_t first = run("hey");
  EXPECT_EQ(context.strings().Find(first).value(), "hey!");
  run("ho");
  EXPECT_THAT(context.strings().texts(), testing::ElementsAre("ho", "ho!"));
}

TEST_F(EmitProgramTest, EachContextReplacesItsOwnWeights) {
  const runtime::Program program = ProgramOf(R"(
    func @f(%w: f32[2] = f32[2] {1, 2}, %x: f32[2], %v: f32[2] @gpu0 = f32[2] {3, 4}) {
      %y = add(%w, %x)
      %a @gpu0 = add(%v, %v)
      %b @gpu0 = add(%a, %a)
      return %y, %b, %w
    })");
  EXPECT_THAT(program.inputs, testing::SizeIs(1));
  const auto executable = runtime::Executable::Load(program, driver_.finder()).value();
  Context context(executable, 1);
  Context other(executable, 1);
  const std::vector<Tensor> x = {Vector({10, 20})};
  for (const double k : {5, 6}) {
    for (int i = 0; i < 2; ++i) RunOn(context, x);  // The launches are now replayed.
    ASSERT_TRUE(context.SetWeight("w", Vector({k, 0})).ok());
    ASSERT_TRUE(context.SetWeight("v", Vector({0, k})).ok());
    EXPECT_THAT(RunOn(context, x),
                ElementsAre(Vector({10 + k, 20}), Vector({0, 4 * k}), Vector({k, 0})));
  }
  EXPECT_THAT(RunOn(other, x), ElementsAre(Vector({11, 22}), Vector({12, 16}), Vector({1, 2})));
  EXPECT_THAT(context.SetWeight("w", Vector({1})).message(),
              HasSubstr("weight \"w\" must be f32[2], but is f32[1]"));
  EXPECT_THAT(context.SetWeight("x", x[0]).message(), HasSubstr(R"(The model has "w", "v")"));
}

TEST_F(EmitProgramTest, PackedElementsTakeWholeBytesAndPortsKeepTheirRoles) {
  Context context = Load(R"(
    func @f(%has: bool[] role(presence), %x: i4[n] @gpu0) {
      return %x
    })");
  EXPECT_EQ(context.program().inputs[0].role, Role::kPresence);
  const Tensor x = Tensor::FromInts(DType::kI4, {3}, {{1, -8, 7}});
  EXPECT_THAT(RunOn(context, {Tensor::FromInts(DType::kBool, {}, {{1}}), x}), ElementsAre(x));
  EXPECT_THAT(context.traffic().boundary, FieldsAre(2, 4));
}

TEST_F(EmitProgramTest, TargetsThatShareMemoryCopyNothing) {
  Context context = Load(R"(
    func @f(%x: f32[n]) {
      %a on(type = "cpu", target = "llvm") = neg(%x)
      %b on(type = "cpu", target = "interpreter") = device_copy(%a,
          from = on(type = "cpu", target = "llvm"), to = on(type = "cpu", target = "interpreter"))
      %c on(type = "cpu", target = "interpreter") = add(%b, %b)
      return %c
    })");
  EXPECT_THAT(RunOn(context, {Vector({1, 2})}), ElementsAre(Vector({-2, -4})));
  EXPECT_EQ(Count<runtime::Copy>(context.program()), 0);
  EXPECT_FALSE(context.program().kernels.at(0).interpreted);
  EXPECT_TRUE(context.program().kernels.at(1).interpreted);
}

constexpr std::string_view kTwoStages = R"(
  func @f(%x: f32[n] @gpu0, %h: f32[n]) {
    %a @gpu0 = add(%x, %x)
    %b @gpu0 = add(%a, %a)
    %c @gpu1 = device_copy(%b, from = @gpu0, to = @gpu1)
    %d @gpu1 = add(%c, %c)
    %e = neg(%h)
    return %d, %e
  })";

TEST_F(EmitProgramTest, CountsCopiesBetweenNodesApartFromTheCallers) {
  Context context = Load(kTwoStages);
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(RunOn(context, {Vector({1, 2, 3}), Vector({0, 0, 1})}),
                ElementsAre(Vector({8, 16, 24}), _));
    EXPECT_THAT(context.traffic(), FieldsAre(FieldsAre(1, 12), FieldsAre(2, 24), FieldsAre(0, 0)));
  }
  EXPECT_THAT(driver_.TakeCalls(), HasSubstr("replay"));
}

TEST_F(EmitProgramTest, CallersPassAndTakeTensorsOnAnyDevice) {
  Context context = Load(kTwoStages);
  for (const int ordinal : {0, 1}) {
    const Residence out = {{"fake", ordinal}, nullptr, {false, false}, {true, true}};
    const Residence in = {{"fake", ordinal}, nullptr, {true, true}, {false, false}};
    const auto there =
        context.Run(std::vector{Vector({1, 2}), Vector({3, 4})}, {}, {}, &out).value();
    EXPECT_THAT(context.Run(std::vector(there.begin(), there.end()), {}, {}, &in).value(),
                ElementsAre(Vector({64, 128}), Vector({3, 4})));
  }
  const Residence absent = {{"fake", 2}};
  EXPECT_THAT(context.Run({}, {}, {}, &absent).status().message(),
              HasSubstr("fake:2, which the model does not use"));
}

TEST_F(EmitProgramTest, AnOutputOnADeviceIsKeptAndCanComeBack) {
  Context context = Load("func @f(%x: f32[n] @gpu0) { %y @gpu0 = add(%x, %x) return %y }");
  const auto run = [&](const Tensor& x, bool input, bool output) {
    const Residence residence = {{"fake", 0}, nullptr, {input}, {output}};
    return context.Run({&x, 1}, {}, {}, &residence).value()[0];
  };
  const Tensor first = run(Vector({1}), false, true);
  driver_.TakeCalls();
  const Tensor second = run(first, true, true);
  EXPECT_THAT(driver_.TakeCalls(), Not(testing::ContainsRegex("upload|download")));
  EXPECT_EQ(run(first, true, false), Vector({4}));
  EXPECT_EQ(run(second, true, false), Vector({8}));
}

TEST_F(EmitProgramTest, IndependentWorkIsUnderWayWhileTheHostWaitsForACopy) {
  runtime::Program program = ProgramOf(R"(
    func @f(%x: f32[2] @gpu0, %y: f32[2] @gpu1, %z: f32[2]) {
      %a @gpu0 = add(%x, %x)
      %other0 @gpu0 = add(%x, %x)
      %b @gpu1 = device_copy(%a, from = @gpu0, to = @gpu1)
      %c @gpu1 = add(%b, %b)
      %other1 @gpu1 = add(%y, %y)
      %other = neg(%z)
      return %c
    })");
  for (runtime::Kernel& kernel : program.kernels) {
    if (kernel.device != kHost) continue;
    kernel.interpreted = [&](auto...) { return driver_.events.emplace_back("host"), 0; };
  }
  Context context = Load(std::move(program));
  const Tensor x = Vector({1, 2});
  EXPECT_THAT(RunOn(context, {x, x, x}), ElementsAre(Vector({4, 8})));
  EXPECT_EQ(absl::StrJoin(driver_.events, ", "),
            // The copy starts early, and everything that does not need it starts too.
            "upload@0, upload@1, launch@0, download@0, launch@0, launch@1, host, "
            // The host waits for the copy, and not for the launch behind it.
            "ran upload@0, ran launch@0, ran download@0, upload@1, launch@1, download@1, "
            "ran launch@0, "
            "ran upload@1, ran launch@1, ran upload@1, ran launch@1, ran download@1");
}

// Stacks x, 2x, 4x and so on.
constexpr std::string_view kScan = R"(
  func @f(%x: f32[2] DEVICE, %count: i64[]) {
    %one = constant(value = i64[] {1})
    %start = le(%one, %count)
    %none = constant(value = f32[0] {})
    %left, %last DEVICE, %all DEVICE = loop(%start, %count, %x, %none, symbols = [total])
        (%i: i64[], %row: f32[2] DEVICE, %stack: f32[m] DEVICE) {
      %longer DEVICE = append(%stack, %row)
      %next DEVICE = add(%row, %row)
      %fewer = sub(%i, %one)
      %more = le(%one, %fewer)
      yield %more, %fewer, %next, %longer
    }
    return %all
  })";

TEST_F(EmitProgramTest, ALoopOnTheHostCopiesOnlyWhatItStartsWith) {
  Context context = Load(ProgramOf(absl::StrReplaceAll(kScan, {{"DEVICE", ""}}), "llvm"));
  EXPECT_EQ(Count<runtime::Copy>(context.program()), 3);
  EXPECT_EQ(AllocationsOfSecondRun(context, {Vector({0, 0}), Integer(1000)}), 0);
  EXPECT_THAT(RunOn(context, {Vector({1, 3}), Integer(3)}),
              ElementsAre(Vector({1, 3, 2, 6, 4, 12})));
  EXPECT_THAT(RunOn(context, {Vector({1, 3}), Integer(0)}), ElementsAre(Vector({})));
}

TEST_F(EmitProgramTest, AStackMovesOnlyWhenItHasDoubled) {
  Context context = Load(absl::StrReplaceAll(kScan, {{"DEVICE", "@gpu0"}}));
  constexpr int kRows = 100;
  EXPECT_EQ(RunOn(context, {Vector({0, 1}), Integer(kRows)})[0].FloatAt(2 * kRows - 1), 0x1p99);
  // The first row comes in, and each pass copies a row and the carried value. The stack moves when
  // it has 2, 6, 14, 30 and 62 rows.
  EXPECT_EQ(std::ranges::count(driver_.events, "copy@0"), 1 + 2 * kRows + 5);
}

// Gives the first `depth` multiples of x, largest first.
constexpr std::string_view kRecursion = R"(
  func @multiples(%x: f32[n], %depth: i64[]) {
    %one = constant(value = i64[] {1})
    %ends = le(%depth, %one)
    %all, %top = if(%ends, symbols = [total]) {
      yield %x, %x
    } {
      %fewer = sub(%depth, %one)
      %rest, %below = call(%x, %fewer, callee = "multiples", results = [f32[k], f32[n]]) from "self"
      %sum = add(%below, %x)
      %longer = append(%sum, %rest)
      yield %longer, %sum
    }
    return %all, %top
  })";

TEST_F(EmitProgramTest, RecursionKeepsEachCallsValuesAndHasALimit) {
  Context context = Load(ProgramOf(kRecursion, "llvm"), {.max_call_depth = 50});
  EXPECT_EQ(AllocationsOfSecondRun(context, {Vector({1}), Integer(51)}), 0);
  EXPECT_THAT(ErrorOn(context, {Vector({1}), Integer(52)}),
              HasSubstr("node \"self\": calls nest more than 50 deep"));
  EXPECT_THAT(RunOn(context, {Vector({1, 5}), Integer(3)}),
              ElementsAre(Vector({3, 15, 2, 10, 1, 5}), Vector({3, 15})));
}

TEST_F(EmitProgramTest, DeepRecursionNeedsNoStack) {
  Context context = Load(ProgramOf(kRecursion, "llvm"));
  EXPECT_THAT(RunOn(context, {Vector({}), Integer(100'000)}), ElementsAre(Vector({}), Vector({})));
}

}  // namespace
}  // namespace heddle
