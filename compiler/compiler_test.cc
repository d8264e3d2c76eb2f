#include "compiler/compiler.h"

#include <algorithm>

#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle {
namespace {

constexpr std::string_view kIdentity = R"(func @f(%x: f32[2]) { return %x as "ran_" })";

absl::StatusOr<Compiled> WithTestPasses(std::string_view text, const CompileOptions& options) {
  static const PluginSet kPlugins =
      PluginSet::Load(std::vector<std::string>{"compiler/testdata"}).value();
  return Compile(ir::ParseModule(text), kPlugins, options);
}

runtime::Program ProgramOf(std::string_view text, const CompileOptions& options = {}) {
  static const PluginSet kPlugins = PluginSet::Load().value();
  return Compile(ir::ParseModule(text), kPlugins, options).value().program;
}

int64_t CountLaunches(const runtime::Program& program) {
  return std::ranges::count_if(program.instructions, [](const runtime::Instruction& instruction) {
    return std::holds_alternative<runtime::Launch>(instruction);
  });
}

TEST(CompileTest, OrdersPassesByPhaseAndThenByWhatTheyFollow) {
  const auto compiled = WithTestPasses(kIdentity, {.targets = {ir::Target{"interpreter"}}});
  EXPECT_EQ(compiled.value().program.outputs[0].name, "ran_abcd");
}

TEST(CompileTest, RunsNoPassUnlessOptimizing) {
  const auto compiled = WithTestPasses(kIdentity, {.optimize = false});
  EXPECT_EQ(compiled.value().program.outputs[0].name, "ran_");
}

TEST(CompileTest, HandsAPassTheOptionsThatItDeclares) {
  const auto with = [](const PassOptions& given) {
    const auto compiled = WithTestPasses(kIdentity, {.pass_options = given, .optimize = false});
    return compiled.ok() ? compiled->program.outputs[0].name
                         : std::string(compiled.status().message());
  };
  EXPECT_EQ(with({{"first", {"1"}}, {"rest", {"3", "2"}}, {"precision", {"f16"}}}), "ran_132");
  EXPECT_EQ(with({{"first", {"1", "2"}}}), R"(the option "first" can be given only once)");
  EXPECT_TRUE(
      with({{"next", {"1"}}}).starts_with(R"(no plugin provides a pass with the option "next")"));
}

TEST(CompileTest, RejectsPassesThatCannotBeOrdered) {
  EXPECT_EQ(WithTestPasses(kIdentity, {.targets = {ir::Target{"llvm"}}}).status().message(),
            R"(the pass "cycle" waits on passes that must each follow another)");
}

TEST(CompileTest, NamesThePassThatLeftInvalidIr) {
  const absl::Status status =
      WithTestPasses("func @breakable(%x: f32[2]) { %y = exp(%x) return %y }",
                     {.targets = {ir::Target{"interpreter"}}, .verify = true})
          .status();
  EXPECT_TRUE(status.message().starts_with(R"(the pass "break" left invalid IR: )")) << status;
}

TEST(CompileTest, PrecisionHalvesTheWeightsEvenWithoutOptimizing) {
  constexpr std::string_view kText = R"(
    func @f(%x: f32[n,3]) {
      %w = constant(value = f32[3,2] {1, 2, 3, 4, 5, 6})
      %y = matmul(%x, %w)
      return %y
    })";
  const runtime::Program program = ProgramOf(kText, {.targets = {ir::Target{"interpreter"}},
                                                     .pass_options = {{"precision", {"bf16"}}},
                                                     .optimize = false});
  ASSERT_EQ(program.constants.size(), 1);
  EXPECT_EQ(program.constants[0].bytes, 12);
}

TEST(CompileTest, EqualKernelsCompileOnce) {
  const runtime::Program program = ProgramOf(R"(
    func @f(%x: f32[n], %y: f32[n], %z: f32[3]) {
      %a = exp(%x) from "a"
      %b = exp(%y) from "b"
      %c = exp(%z)
      return %a, %b, %c
    })");
  EXPECT_EQ(program.kernels.size(), 2);
  EXPECT_EQ(CountLaunches(program), 3);
}

TEST(CompileTest, TheOutputIsTheSameOnAnyNumberOfThreads) {
  constexpr std::string_view kText = R"(
    func @f(%x: f32[n,3], %y: f32[m,n]) {
      %w = constant(value = f32[3,5] {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
      %a = matmul(%x, %w)
      %b = matmul(%y, %a)
      %c = softmax(%b, axis = 0, log = 0)
      %d = reshape(%y, shape = [n, m])
      %e = transpose(%d, perm = [1, 0])
      return %c, %e
    })";
  const auto contents = [&](int threads) {
    const runtime::Program program = ProgramOf(kText, {.threads = threads});
    std::string bytes = program.code.at(0).image;
    for (const auto& [storage, size] : program.constants) {
      bytes.append(reinterpret_cast<const char*>(storage.get()), size);
    }
    return bytes;
  };
  EXPECT_TRUE(contents(1) == contents(4));
}

}  // namespace
}  // namespace heddle
