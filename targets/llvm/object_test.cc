// Reads the code for CPUs that this machine may not be.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "api/compiler.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::cpu {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string DisassembleMatmul(std::string_view target) {
  const Compiled compiled =
      Compile(ir::ParseModule(
                  "func @f(%a: f32[64,64], %b: f32[64,64]) { %c = matmul(%a, %b) return %c }"),
              PluginSet::Load().value(), {.targets = {ir::Target::Parse(target).value()}})
          .value();
  const std::string object = testing::TempDir() + "/kernels.so";
  std::ofstream(object, std::ios::binary) << compiled.program.code.at(0).image;

  // Bazel tells a test where the toolchain's nm is, but not its objdump.
  const auto objdump = std::filesystem::path(std::getenv("NM")).replace_filename("llvm-objdump");
  const std::string command = absl::StrCat(objdump.string(), " -d ", object, " > ", object, ".s");
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  return (std::ostringstream() << std::ifstream(object + ".s").rdbuf()).str();
}

TEST(ObjectTest, Avx512MultipliesAndAddsWholeRegisters) {
  const std::string code = DisassembleMatmul("llvm:arch=x86_64,cpu=x86-64-v4");
  EXPECT_THAT(code, HasSubstr("file format elf64-x86-64"));
  EXPECT_THAT(code, ContainsRegex("vfmadd[0-9]+ps[^\n]*%zmm"));
}

TEST(ObjectTest, OlderCpusGetNothingThatTheyLack) {
  const std::string avx2 = DisassembleMatmul("llvm:arch=x86_64,cpu=x86-64-v3");
  EXPECT_THAT(avx2, ContainsRegex("vfmadd[0-9]+ps[^\n]*%ymm"));
  EXPECT_THAT(avx2, Not(HasSubstr("%zmm")));
  const std::string sse = DisassembleMatmul("llvm:arch=x86_64,cpu=x86-64-v2");
  EXPECT_THAT(sse, HasSubstr("\tmulps"));
  EXPECT_THAT(sse, Not(HasSubstr("\tv")));
}

TEST(ObjectTest, Aarch64UsesNeon) {
  const std::string code = DisassembleMatmul("llvm:arch=aarch64");
  EXPECT_THAT(code, HasSubstr("file format elf64-littleaarch64"));
  EXPECT_THAT(code, ContainsRegex("fmla\tv[0-9]+\\.4s"));
}

}  // namespace
}  // namespace heddle::cpu
