// Reads the code for CPUs that this machine may not be, and checks how it is asked for and linked.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <sstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/compiler.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/builder.h"
#include "ir/test_util.h"

namespace heddle::cpu {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsSubsetOf;
using ::testing::Not;

absl::StatusOr<Compiled> CompileFor(std::string_view target, ir::Module module) {
  return Compile(std::move(module), PluginSet::Load().value(),
                 {.targets = {ir::Target::Parse(target).value()}});
}

absl::StatusOr<Compiled> CompileSine(std::string_view target) {
  return CompileFor(target, ir::ParseModule("func @f(%x: f16[n]) { %y = sin(%x) return %y }"));
}

// The function's %w becomes a constant, all of whose bytes are `weight`.
std::string Disassemble(std::string_view target, std::string_view text, uint8_t weight = 1) {
  ir::Module module = ir::ParseModule(text);
  ir::Block& body = module.functions[0].body;
  const ir::Type& type = body.params[1]->type;
  std::vector<int64_t> shape;
  for (const ir::Expr& extent : type.shape) shape.push_back(extent.AsInt().value());
  const Tensor weights = Tensor::Allocate(type.dtype, shape).value();
  std::fill_n(weights.data(), weights.bytes(), std::byte{weight});
  ir::Node& widening = *std::next(body.nodes.begin());
  widening.operands[0] = ir::Builder(body, body.nodes.begin()).Constant(weights);
  const Compiled compiled = CompileFor(target, std::move(module)).value();
  const std::string object = testing::TempDir() + "/kernels.so";
  std::ofstream(object, std::ios::binary) << compiled.program.code.at(0).image;

  // Bazel tells a test where the toolchain's nm is, but not its objdump.
  const auto objdump = std::filesystem::path(std::getenv("NM")).replace_filename("llvm-objdump");
  const std::string command = absl::StrCat(objdump.string(), " -d ", object, " > ", object, ".s");
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  return (std::ostringstream() << std::ifstream(object + ".s").rdbuf()).str();
}

// Of a product with constant weights, both of whose factors are `stored` and widened to `sum`.
std::string DisassembleMatmul(std::string_view target, DType stored = DType::kF32,
                              DType sum = DType::kF32, uint8_t weight = 1) {
  return Disassemble(target,
                     absl::Substitute(R"(
    func @f(%x: $0[64,64], %w: $0[64,64]) {
      %a = cast(%x, to = $1)
      %b = cast(%w, to = $1)
      %c = matmul(%a, %b)
      return %c
    })",
                                      Name(stored), Name(sum)),
                     weight);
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

TEST(ObjectTest, BytesUseTheBestDotProductThatCannotSaturate) {
  const auto code = [](std::string_view target) {
    return DisassembleMatmul(target, DType::kI8, DType::kI32);
  };
  EXPECT_THAT(code("llvm:arch=x86_64,cpu=cascadelake"), ContainsRegex("vpdpbusd[^\n]*%zmm"));
  EXPECT_THAT(code("llvm:arch=x86_64,cpu=alderlake"), ContainsRegex("vpdpbusd[^\n]*%ymm"));
  EXPECT_THAT(code("llvm:arch=aarch64,cpu=neoverse-n1"), ContainsRegex("\tsdot\t[^\n]*4b\\[0\\]"));
}

TEST(ObjectTest, Avx2MultipliesBytesUnlessTheWeightsAreTooHeavy) {
  constexpr char kTarget[] = "llvm:arch=x86_64,cpu=x86-64-v3";
  EXPECT_THAT(DisassembleMatmul(kTarget, DType::kI8, DType::kI32, 127),
              AllOf(ContainsRegex("vpmaddwd[^\n]*%ymm"), Not(HasSubstr("vpmaddubsw"))));
  for (const auto& [x, w, product] : std::vector<std::array<std::string_view, 3>>{
           {"m,128", "128,48", "%c = matmul(%a, %b)"},
           // The heads do not end where panels do.
           {"m,128", "128,48",
            "%y = matmul(%a, %b) %heads = reshape(%y, shape = [m, 4, 12]) "
            "%c = transpose(%heads, perm = [1, 0, 2])"},
           {"n,32,h,w", "64,16,3,3",
            "%c = conv(%a, %b, groups = 2, strides = [2, 1], dilations = [1, 2], "
            "before = [1, 1], after = [1, 1])"}}) {
    const std::string text = absl::Substitute(
        "func @f(%x: u8[$0], %w: i8[$1]) { %a = cast(%x, to = i32) %b = cast(%w, to = i32) $2 "
        "return %c }",
        x, w, product);
    EXPECT_THAT(Disassemble(kTarget, text, 60), HasSubstr("vpmaddubsw")) << text;
  }
}

// Of a 3 by 3 convolution of bytes, whose filters each have a zero point.
std::string DisassembleConv(std::string_view cpu, int channels, int groups) {
  std::vector<int> zeros(channels);
  std::iota(zeros.begin(), zeros.end(), -channels / 2);
  return Disassemble(
      absl::StrCat("llvm:arch=x86_64,cpu=", cpu),
      absl::Substitute(R"(
    func @f(%x: u8[1,$0,28,28], %w: i8[$0,$1,3,3]) {
      %a = cast(%x, to = i32)
      %wide = cast(%w, to = i32)
      %zeros = constant(value = i32[$0,1,1,1] {$3})
      %b = sub(%wide, %zeros)
      %c = conv(%a, %b, groups = $2, strides = [1, 1], dilations = [1, 1], before = [1, 1],
                after = [1, 1])
      return %c
    })",
                       channels, channels / groups, groups, absl::StrJoin(zeros, ",")));
}

TEST(ObjectTest, GroupsUseDotProductsWhateverTheirZeroPoints) {
  EXPECT_THAT(DisassembleConv("znver4", 64, /*groups=*/4), HasSubstr("vpdpbusd"));
}

TEST(ObjectTest, WinogradTakesThePlaceOfVnniOnlyWithManyChannels) {
  const auto is_transformed = AllOf(HasSubstr("vpdpwssd"), Not(HasSubstr("vpdpbusd")));
  EXPECT_THAT(DisassembleConv("znver4", 128, 1), is_transformed);
  EXPECT_THAT(DisassembleConv("znver4", 32, 1), HasSubstr("vpdpbusd"));
  EXPECT_THAT(DisassembleConv("sapphirerapids", 128, 1), HasSubstr("tdpbusd"));
}

TEST(ObjectTest, AmxIsConfiguredOnceAndMultipliesTwoByTwoTiles) {
  constexpr char kTarget[] = "llvm:arch=x86_64,cpu=sapphirerapids";
  for (const std::string& code : {DisassembleMatmul(kTarget, DType::kI8, DType::kI32),
                                  DisassembleMatmul(kTarget, DType::kBF16)}) {
    EXPECT_THAT(code, AllOf(HasSubstr("tilerelease"), Not(HasSubstr("vdpbf16ps"))));
    EXPECT_EQ(code.find("ldtilecfg"), code.rfind("ldtilecfg"));
    for (const char* tiles :
         {"6, %tmm4, %tmm0", "7, %tmm4, %tmm1", "6, %tmm5, %tmm2", "7, %tmm5, %tmm3"})
      EXPECT_THAT(code, ContainsRegex(absl::StrCat("tdpb[a-z0-9]+\t%tmm", tiles)));
  }
  EXPECT_THAT(CompileSine(kTarget).value().program.code.at(0).features,
              Not(testing::Contains("amx-tile")));
}

TEST(ObjectTest, ArmMultipliesTwoRowsAtOnceWhereItCan) {
  constexpr char kTarget[] = "llvm:arch=aarch64,cpu=neoverse-v1";
  EXPECT_THAT(DisassembleMatmul(kTarget, DType::kI8, DType::kI32), HasSubstr("\tsmmla\t"));
  EXPECT_THAT(DisassembleMatmul(kTarget, DType::kBF16), HasSubstr("\tbfmmla\t"));
}

TEST(ObjectTest, Bfloat16UsesADotProductOrIsWidenedWithNoLibrary) {
  EXPECT_THAT(DisassembleMatmul("llvm:arch=x86_64,cpu=znver4", DType::kBF16),
              HasSubstr("vdpbf16ps"));
  EXPECT_THAT(DisassembleMatmul("llvm:arch=x86_64,cpu=cooperlake", DType::kBF16),
              Not(HasSubstr("vdpbf16ps")));
  for (const DType half : {DType::kBF16, DType::kF16}) {
    EXPECT_THAT(DisassembleMatmul("llvm:arch=x86_64,cpu=x86-64-v2", half),
                AllOf(HasSubstr("\tmulps"), Not(HasSubstr("@plt"))));
  }
}

TEST(ObjectTest, AGenericCpuNeedsOnlyWhatItsWholeArchitectureHas) {
  const auto features = [](std::string_view target) {
    return CompileSine(target).value().program.code.at(0).features;
  };
  EXPECT_THAT(features("llvm:arch=x86_64,cpu=x86-64"),
              IsSubsetOf({"64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "x87"}));
  EXPECT_THAT(features("llvm:arch=aarch64,cpu=generic"), IsSubsetOf({"fp-armv8", "neon"}));
}

TEST(ObjectTest, BadOptionsAreRefused) {
  const auto error = [](std::string_view target) {
    return CompileSine(target).status().ToString();
  };
  EXPECT_THAT(error("llvm:tune=znver4"), HasSubstr("no option \"tune\""));
  EXPECT_THAT(error("llvm:arch=riscv64"), HasSubstr("no architecture \"riscv64\""));
  // LLVM would print a list for the first, and abort on the second, which has only 32 bits.
  for (const char* cpu : {"help", "i686", "neoverse-n1", "+avx2", "\xff"}) {
    EXPECT_THAT(error(absl::StrCat("llvm:arch=x86_64,cpu=", cpu)), HasSubstr("no x86_64 CPU"));
  }
}

// Nothing would take away a handler that LLD installed, so any that it did would still be there.
TEST(ObjectTest, LinkingInstallsNoSignalHandler) {
  ASSERT_TRUE(CompileSine("llvm").ok());
  for (const int signal : {SIGINT, SIGTERM, SIGUSR2}) {
    struct sigaction action = {};
    ASSERT_EQ(sigaction(signal, nullptr, &action), 0);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << signal;
  }
}

}  // namespace
}  // namespace heddle::cpu
