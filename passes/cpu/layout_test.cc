#include "passes/cpu/layout.h"

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::cpu {
namespace {

// A pointwise convolution %a of $0 channels, and then `rest`.
std::string Network(int channels, std::string_view weights, std::string_view rest) {
  return absl::Substitute(R"(
    func @f(%x: f32[2,9], %v: f32[$0]) {
      %w = $1
      %a = compute(%x, %w, te = te(x: f32[2,9], w: f32[$0]) {
        y[c: $0, p: 9] = sum over [k: 2] of x[k, p] * w[c]
        yield y
      })
      $2
    })",
                          channels, weights, rest);
}

constexpr std::string_view kWeights = "constant(value = f32[4] {1, 2, 3, 4})";

TEST(ChooseLayoutsTest, ChannelsGoLastUntilTheOutput) {
  ir::ExpectRewrite(ChooseLayouts, Network(4, kWeights, R"(
      %b = compute(%a, te = te(a: f32[4,9]) { y[c: 4, p: 9] = exp(a[c, p]) yield y })
      %c = compute(%b, te = te(b: f32[4,9]) { y[c: 4, p: 9] = -b[c, p] yield y })
      return %c)"),
                    R"(
    func @f(%x: f32[2,9], %v: f32[4]) {
      %w = constant(value = f32[4] {1, 2, 3, 4})
      %a = compute(%x, %w, te = te(x: f32[2,9], w: f32[4]) {
        y[p: 9, c: 4] = sum over [k: 2] of x[k, p] * w[c]
        yield y
      })
      %b = compute(%a, te = te(a: f32[9,4]) { y[p: 9, c: 4] = exp(a[p, c]) yield y })
      %c = compute(%b, te = te(b: f32[9,4]) { y[c: 4, p: 9] = -b[p, c] yield y })
      return %c
    })");
}

TEST(ChooseLayoutsTest, KeepsWhatOtherOpsOrTheCallerSee) {
  ir::ExpectUnchanged(ChooseLayouts, Network(4, kWeights, "return %a"));
  ir::ExpectUnchanged(ChooseLayouts, Network(4, kWeights, "%b = exp(%a) return %b"));
}

TEST(ChooseLayoutsTest, KeepsWhatAnotherTargetReads) {
  ir::ExpectUnchanged(ChooseLayouts, Network(4, kWeights, R"(
      %b on(target = "interpreter") = compute(%a, te = te(a: f32[4,9]) {
        y[c: 4, p: 9] = exp(a[c, p])
        yield y
      })
      return %b)"));
}

TEST(ChooseLayoutsTest, NeedsWeightsOfEnoughChannels) {
  ir::ExpectUnchanged(ChooseLayouts, Network(4, "neg(%v)", R"(
      %b = compute(%a, te = te(a: f32[4,9]) { y[c: 4, p: 9] = exp(a[c, p]) yield y })
      return %b)"));
  ir::ExpectUnchanged(ChooseLayouts, Network(3, "constant(value = f32[3] {1, 2, 3})", R"(
      %b = compute(%a, te = te(a: f32[3,9]) { y[c: 3, p: 9] = exp(a[c, p]) yield y })
      return %b)"));
}

}  // namespace
}  // namespace heddle::cpu
