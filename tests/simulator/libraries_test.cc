// Calls into cuBLASLt and cuDNN, and the kernels that stand by for them.

#include <algorithm>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tests/conformance/check.h"
#include "tests/simulator/simulated.h"

namespace heddle::simulator {
namespace {

constexpr char kProduct[] = R"(func @main(%x: $0[9,40], %w: $0[40,24]) {
  %product = matmul(%x, %w)
  %y = neg(%product)
  return %y
})";
constexpr char kConvolution[] = R"(func @main(%x: $0[1,4,6,6], %w: $0[8,4,3,3]) {
  %sums = conv(%x, %w, groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
  %y = neg(%sums)
  return %y
})";

TEST(LibrariesTest, TakeAllThreeTypesAndARefusedCallFallsBack) {
  const PluginSet plugins = PluginSet::Load().value();
  for (const auto& [program, call] :
       {std::pair{kProduct, "cublasLtMatmul"}, {kConvolution, "cudnnConvolutionForward"}}) {
    for (const char* dtype : {"f32", "f16", "bf16"}) {
      for (const bool refuses : {false, true}) {
        SCOPED_TRACE(absl::Substitute("$0 $1 $2", call, dtype, refuses));
        TheDouble().calls.clear();
        if (refuses) TheDouble().failures[call] = 15;
        EXPECT_EQ(
            conformance::Check({"call", absl::Substitute(std::string_view(program), dtype), {{""}}},
                               plugins, {"cuda", {{"libraries", "on"}}}),
            absl::OkStatus());
        EXPECT_EQ(std::ranges::count(TheDouble().calls, call), 1);
        EXPECT_EQ(std::ranges::count(TheDouble().calls, "launch"), refuses ? 2 : 1);
      }
    }
  }
}

}  // namespace
}  // namespace heddle::simulator
