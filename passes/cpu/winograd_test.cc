// Which convolutions the pass takes. The conformance suite checks what it makes of them.

#include "passes/cpu/winograd.h"

#include <string>
#include <vector>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/analysis/verifier.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/test_util.h"

namespace heddle::cpu {
namespace {

// The side of the transformed tiles for y[f, i, j] = sum over [c, r, s] of `term`, or else 0.
int64_t TileSide(std::string_view term, int channels = 64, int side = 16, double weight = 1) {
  ir::Module module = ir::ParseModule(absl::Substitute(R"(
    func @f(%x: f32[$1,99,99], %w: f32[$1,$1,3,3]) {
      %y = compute(%x, %w, te = te(x: f32[$1,99,99], w: f32[$1,$1,3,3]) {
        y[f: $1, i: $2, j: $2] = sum over [c: $1, r: 3, s: 3] of $0
        yield y
      })
      return %y
    })",
                                                       term, channels, side));
  ir::Block& body = module.functions[0].body;
  body.nodes.back().operands[1] =
      ir::Builder(body, body.nodes.begin())
          .Constant(Tensor::FromFloats(DType::kF32, {channels, channels, 3, 3},
                                       std::vector(channels * channels * 9, weight)));
  const bool changed = UseWinograd(module, {.vector_bytes = 32}).value();
  EXPECT_EQ(ir::Verify(module), absl::OkStatus());
  return changed ? ir::AsConstant(body.nodes.back().operands.back())->shape()[0] : 0;
}

constexpr std::string_view kPlain = "x[c, i + r, j + s] * w[f, c, r, s]";

TEST(WinogradTest, TakesAnyOrderOfAxesAndTaps) {
  EXPECT_EQ(TileSide(kPlain), 6);
  EXPECT_EQ(TileSide("w[c, f, s, r] * x[c, j + 2 - s, i + 2 - r]"), 6);
}

TEST(WinogradTest, ASmallImageGetsSmallTilesOrNone) {
  EXPECT_EQ(TileSide(kPlain, 128, 10), 4);
  EXPECT_EQ(TileSide(kPlain, 128, 4), 0);
}

TEST(WinogradTest, LeavesWhatItCannotOrShouldNotTransform) {
  EXPECT_EQ(TileSide("x[c, 2 * i + r, 2 * j + s] * w[f, c, r, s]"), 0);
  EXPECT_EQ(TileSide("x[c, i + 2 * r, j + 2 * s] * w[f, c, r, s]"), 0);
  EXPECT_EQ(TileSide("x[f, i + r, j + s] * w[f, c, r, s]"), 0);
  EXPECT_EQ(TileSide(kPlain, /*channels=*/4), 0);
  EXPECT_EQ(TileSide(kPlain, 64, 16, /*weight=*/1e38), 0);
}

}  // namespace
}  // namespace heddle::cpu
