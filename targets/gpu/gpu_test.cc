// The shape of the generated source. The conformance suite checks what it computes.

#include "targets/gpu/gpu.h"

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/expr_walk.h"
#include "ir/kernel/lower.h"
#include "ir/test_util.h"

namespace heddle::gpu {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

struct Generated {
  KernelPlan plan;
  std::string kernels;  // The source, less its prelude.
};

// Generates code for the last node of `function`.
Generated Generate(std::string_view function, const Hardware& hardware = {.warp_width = 32}) {
  const ir::Module module = ir::ParseModule(function);
  KernelRequest request = {ir::Lower(module.functions[0].body.nodes.back()).value()};
  request.constant.resize(request.program.inputs.size());
  const Source source = GenerateSource({&request, 1}, {CudaDialect(), hardware});
  return {source.plans[0], source.text.substr(source.text.find("__global__"))};
}

std::string Attention(const std::string& length) {
  const std::string types =
      "(%q: f32[4,64,32], %k: f32[4,32," + length + "], %v: f32[4," + length + ",32])";
  return "func @f" + types + R"( {
    %f = fused(%q, %k, %v) (%a: f32[4,64,32], %b: f32[4,32,)" +
         length + "], %c: f32[4," + length + R"(,32]) {
      %s = matmul(%a, %b)
      %w = softmax(%s, axis = 2, log = 0)
      %y = matmul(%w, %c)
      yield %y
    }
    return %f
  })";
}

TEST(GpuTest, ElementwiseWorkMovesVectorsOnlyIfTheyDivideIt) {
  EXPECT_THAT(Generate("func @f(%x: f32[64,100]) { %y = exp(%x) return %y }").kernels,
              HasSubstr("uint4"));
  EXPECT_THAT(Generate("func @f(%x: f32[63,101]) { %y = exp(%x) return %y }").kernels,
              Not(HasSubstr("uint4")));
}

TEST(GpuTest, IndicesAreWideOnlyIfTheyMustBe) {
  EXPECT_THAT(Generate("func @f(%x: f32[4096,4096]) { %y = exp(%x) return %y }").kernels,
              Not(HasSubstr("i64")));
  EXPECT_THAT(Generate("func @f(%x: f32[65536,65536]) { %y = exp(%x) return %y }").kernels,
              HasSubstr("const i64"));
}

TEST(GpuTest, AReductionExchangesWithinAWarpAndSharesBeyondIt) {
  constexpr std::string_view kSum = R"(func @f(%x: f32[8,256]) {
    %y = reduce(%x, combiner = "add", axes = [1])
    return %y
  })";
  const auto exchanges = HasSubstr("exchange(");
  const auto shares = HasSubstr("__shared__");
  EXPECT_THAT(Generate(kSum, {.warp_width = 64}).kernels, AllOf(exchanges, Not(shares)));
  EXPECT_THAT(Generate(kSum, {.warp_width = 32}).kernels, AllOf(exchanges, shares));
  EXPECT_THAT(Generate(kSum, {.warp_width = 1}).kernels, AllOf(Not(exchanges), shares));
}

TEST(GpuTest, ABufferThatThreadsTalkThroughIsNotRestricted) {
  const Generated softmax =
      Generate("func @f(%x: f32[8,32768]) { %y = softmax(%x, axis = 1, log = 0) return %y }");
  ASSERT_THAT(softmax.plan.steps, SizeIs(1));
  const std::string signature = softmax.kernels.substr(0, softmax.kernels.find('{'));
  const std::vector<std::string> parameters = absl::StrSplit(signature, ',');
  const auto restricted =
      std::ranges::count_if(parameters, testing::Matches(HasSubstr("restrict")));
  EXPECT_THAT(softmax.plan.temporaries, Not(IsEmpty()));
  EXPECT_EQ(restricted, 2) << "only the operand and the result: " << signature;
}

TEST(GpuTest, ALargeMatmulHasBlocksOf128By128) {
  const Generated matmul =
      Generate("func @f(%a: f32[4096,512], %b: f32[512,2048]) { %y = matmul(%a, %b) return %y }");
  EXPECT_EQ(matmul.plan.steps[0].tasks.AsInt(), (4096 / 128) * (2048 / 128));
  EXPECT_THAT(matmul.kernels, AllOf(HasSubstr("__shared__"), HasSubstr("fma(")));
}

TEST(GpuTest, WarpsMultiply16BitFloatsWithoutWideningThem) {
  const auto generate = [](const std::string& dtype, bool has_warp_product) {
    return Generate("func @f(%a: " + dtype + "[256,256]) { %y = matmul(%a, %a) return %y }",
                    {.warp_width = 32, .has_warp_product = has_warp_product})
        .kernels;
  };
  EXPECT_THAT(generate("f16", true), AllOf(HasSubstr("warp_product_f16("), Not(HasSubstr("fma(")),
                                           Not(HasSubstr("from_f16"))));
  EXPECT_THAT(generate("bf16", true), HasSubstr("warp_product_bf16("));
  EXPECT_THAT(generate("f32", true), Not(HasSubstr("warp_product")));
  EXPECT_THAT(generate("f16", false), Not(HasSubstr("warp_product")));
}

TEST(GpuTest, TheRowCountPicksOneOfTwoKernels) {
  const KernelPlan plan =
      Generate("func @f(%a: f32[m,512], %b: f32[512,2048]) { %y = matmul(%a, %b) return %y }").plan;
  const auto blocks = [&](int rows) {
    std::vector<int64_t> counts;
    for (const auto& step : plan.steps)
      counts.push_back(
          ir::Simplify(Substitute(step.tasks, {{ir::Symbol("m"), rows}})).AsInt().value());
    return counts;
  };
  EXPECT_THAT(blocks(1), ElementsAre(0, 2048 / 32));
  EXPECT_THAT(blocks(3), ElementsAre(0, 3 * 2048 / 32));
  EXPECT_THAT(blocks(4), ElementsAre(Gt(0), 0));
}

TEST(GpuTest, AttentionOfAnyLengthIsOneKernelWhoseScoresStayInSharedMemory) {
  for (const char* length : {"128", "4096", "n"}) {
    const KernelPlan plan = Generate(Attention(length)).plan;
    EXPECT_THAT(plan.steps, SizeIs(1));
    EXPECT_THAT(plan.temporaries, IsEmpty());
  }
}

TEST(GpuTest, TheModelsNamesStayOutOfTheSource) {
  const Generated gather = Generate(R"(func @f(%x: f32[secret,4], %i: i64[8]) {
    %y = gather(%x, %i, axis = 0) from "secret */ node"
    return %y
  })");
  EXPECT_THAT(gather.kernels, Not(HasSubstr("secret")));
  EXPECT_THAT(gather.plan.steps[0].kernel.failures, ElementsAre(HasSubstr("secret */ node")));
}

}  // namespace
}  // namespace heddle::gpu
