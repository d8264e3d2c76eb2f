#include "runtime/exec/executable.h"

#include <cmath>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/exec/context.h"
#include "runtime/host/cpu_features.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using ::testing::HasSubstr;

Program NativeProgram(const std::string& function) {
  Program program = ApplyTwice({"Apply"});
  program.code[0] = {std::string(HostArchitecture()), HostCpuFeatures(),
                     ReadTestFile("runtime/libtest_kernels_" + function + ".so")};
  return program;
}

double RunOnOne(const std::shared_ptr<const Executable>& executable) {
  const Tensor one = Floats({1}, {1});
  return Context(executable, 1).Run({&one, 1}).value()[0].FloatAt(0);
}

std::string LoadError(Program program) {
  return std::string(Executable::Load(std::move(program)).status().message());
}

TEST(ExecutableTest, ImagesWithTheSameSymbolsStayApart) {
  auto add = Executable::Load(NativeProgram("add")).value();
  const auto sine = Executable::Load(NativeProgram("sin")).value();
  EXPECT_EQ(RunOnOne(add), 3);
  EXPECT_FLOAT_EQ(RunOnOne(sine), std::sin(std::sin(1.0)));

  add.reset();  // The next image gets this one's file descriptor.
  EXPECT_EQ(RunOnOne(Executable::Load(NativeProgram("sin")).value()), RunOnOne(sine));
}

TEST(ExecutableTest, RefusesCodeThatThisCpuCannotRun) {
  Program program = NativeProgram("add");
  program.code[0].features.emplace_back("warp-drive");
  EXPECT_THAT(LoadError(program), HasSubstr("lacks: warp-drive"));
}

TEST(ExecutableTest, RefusesAMalformedProgram) {
  Program program = NativeProgram("add");
  program.kernels[0].symbol = "Absent";
  EXPECT_THAT(LoadError(program), HasSubstr("no kernel \"Absent\""));
  program.code[0].image = "not machine code";
  EXPECT_THAT(LoadError(program), HasSubstr("cannot load the program's machine code"));
  program.kernels.clear();
  EXPECT_THAT(LoadError(program), HasSubstr("a kernel that does not exist"));
}

TEST(ExecutableTest, EachKernelComesFromItsOwnTargetsCode) {
  Program program = NativeProgram("add");
  program.code.push_back(NativeProgram("sin").code[0]);
  program.kernels.push_back({.symbol = "Apply", .code = 1});
  std::get<Launch>(program.instructions[2]).kernel = 1;
  EXPECT_FLOAT_EQ(RunOnOne(Executable::Load(std::move(program)).value()), std::sin(2.0f));
}

}  // namespace
}  // namespace heddle::runtime
