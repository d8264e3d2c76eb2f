#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

// The attributes of a convolution that is alike along both axes.
std::string Window(int padding, int stride = 1, int dilation = 1, int groups = 1) {
  return absl::Substitute(
      "groups = $3, strides = [$1, $1], dilations = [$2, $2], before = [$0, $0], after = [$0, $0]",
      padding, stride, dilation, groups);
}

Case Conv(std::string_view name, std::string_view image, std::string_view weights,
          std::string_view attrs, std::vector<Run> runs = {Run{}}) {
  return {absl::StrCat("conv_", name),
          absl::Substitute(R"(func @main(%x: $0) {
  %w = random($1)
  %y = conv(%x, %w, $2)
  return %y
})",
                           image, weights, attrs),
          std::move(runs)};
}

std::vector<Case> SmallCases() {
  return {
      Conv("padded", "f32[n,5,h,w]", "f32[19,5,3,3]", Window(1),
           {{"n=2 h=7 w=11"}, {"n=1 h=1 w=1"}, {"n=0 h=3 w=3"}, {"n=1 h=2 w=35"}}),
      Conv("unpadded", "f32[1,9,h,9]", "f32[10,9,3,2]", Window(0), {{"h=8"}, {"h=3"}, {"h=2"}}),
      Conv("pointwise", "f32[2,21,5,7]", "f32[35,21,1,1]", Window(0)),
      Conv("pointwise_strided", "f32[1,8,7,9]", "f32[17,8,1,1]", Window(0, 2)),
      Conv("of_three_channels", "f32[1,3,17,22]", "f32[18,3,7,7]", Window(3, 2)),
      Conv("to_one_channel", "f32[1,6,9,19]", "f32[1,6,3,3]", Window(1)),
      Conv("dilated", "f32[1,4,9,13]", "f32[9,4,3,3]", Window(2, 1, 2)),
      Conv("grouped", "f32[2,12,6,7]", "f32[18,4,3,3]", Window(1, 1, 1, 3)),
      Conv("depthwise", "f32[1,19,h,w]", "f32[19,1,3,3]", Window(1, 2, 1, 19),
           {{"h=9 w=12"}, {"h=1 w=2"}}),
      Conv("depthwise_wide", "f32[1,9,5,29]", "f32[9,1,5,5]", Window(4, 1, 2, 9)),
      Conv("mostly_padding", "f32[1,9,7,9]", "f32[17,9,3,3]", Window(6, 1, 6)),
      Conv("in_groups_of_four", "f32[1,20,5,19]", "f32[20,4,3,3]", Window(1, 1, 1, 5)),
      Conv("in_groups_of_eight", "f32[1,24,5,9]", "f32[24,8,3,3]", Window(1, 2, 1, 3)),
      // The first gives the others channels that are last. Zero times infinity is NaN in padding
      // too.
      {"conv_pads_infinite_weights",
       absl::Substitute(R"(func @main(%x: f32[1,2,7,9]) {
  %first = random(f32[8,2,1,1])
  %dense = random(f32[9,8,3,3])
  %single = random(f32[8,1,3,3])
  %spike = constant(value = f32[3,1] {inf, 0, 0})
  %w1 = add(%dense, %spike)
  %w2 = add(%single, %spike)
  %a = conv(%x, %first, $0)
  %y = conv(%a, %w1, $1)
  %z = conv(%a, %w2, $2)
  return %y, %z
})",
                        Window(0), Window(3, 1, 3), Window(1, 1, 1, 8))},
      Conv("depthwise_multiplied", "f32[1,5,6,11]", "f32[10,1,3,3]", Window(1, 1, 1, 5)),
      Conv("f16", "f16[1,5,6,7]", "f16[9,5,3,3]", Window(1)),
      Conv("of_one_axis", "f32[2,7,w]", "f32[11,7,5]",
           "groups = 1, strides = [2], dilations = [1], before = [4], after = [0]",
           {{"w=45"}, {"w=1"}}),
      Conv("of_three_axes", "f32[1,2,4,5,6]", "f32[5,2,2,3,2]",
           "groups = 1, strides = [1, 2, 1], dilations = [2, 1, 1], before = [1, 0, 3], "
           "after = [0, 1, 0]"),
      {"conv_by_an_input", absl::Substitute(R"(func @main(%x: f32[2,5,6,9], %w: f32[11,5,3,3]) {
  %y = conv(%x, %w, $0)
  return %y
})",
                                            Window(1))},
      // A target may store the tensors between these in any order.
      {"conv_network",
       absl::Substitute(R"(func @main(%x: f32[n,3,h,13]) {
  %w1 = random(f32[10,3,3,3])
  %bias = random(f32[10,1,1])
  %w2 = random(f32[10,1,3,3])
  %w3 = random(f32[10,10,1,1])
  %w4 = random(f32[20,7])
  %a = conv(%x, %w1, $0)
  %b = add(%a, %bias)
  %c = tanh(%b)
  %d = conv(%c, %w2, $1)
  %e = conv(%d, %w3, $2)
  %f = add(%e, %c)
  %g = concat(%f, %d, axis = 1)
  %p = pool(%g, combiner = "max", window = [2, 2], strides = [2, 2], dilations = [1, 1],
            before = [0, 0], after = [1, 1])
  %q = reduce(%p, combiner = "add", axes = [2, 3])
  %r = reshape(%q, shape = [n, 20])
  %y = matmul(%r, %w4)
  return %y, %p
})",
                        Window(1), Window(1, 1, 1, 10), Window(0)),
       {{"n=2 h=9"}, {"n=1 h=1"}}},
      {"overlapping_pools",
       R"(func @main(%x: f32[1,3,h,w]) {
  %a = pool(%x, combiner = "max", window = [5, 5], strides = [1, 1], dilations = [1, 1],
            before = [2, 2], after = [2, 2])
  %b = pool(%x, combiner = "add", window = [3, 7], strides = [1, 2], dilations = [2, 1],
            before = [2, 3], after = [2, 3])
  return %a, %b
})",
       {{"h=9 w=37"}, {.settings = "h=6 w=20", .spotted = true}, {"h=1 w=1"}}},
  };
}

// With this many channels, a target may transform a 3 by 3 convolution.
std::vector<Case> WideCases() {
  const auto wide = [](std::string name, std::string_view image, int pad, std::vector<Run> runs,
                       std::vector<std::string> wrt = {}) {
    return Case{.name = std::move(name),
                .text = absl::Substitute(R"(func @main(%x: $0) {
  %w = random(f32[45,48,3,3])
  %bias = random(f32[45,1,1])
  %sum = conv(%x, %w, groups = 1, strides = [1, 1], dilations = [1, 1], before = [$1, $1], after = [1, 1])
  %y = add(%sum, %bias)
  return %y
})",
                                         image, pad),
                .runs = std::move(runs),
                .wrt = std::move(wrt)};
  };
  const auto of_bytes = [](std::string name, int height, int width, std::string_view weight) {
    return Case{std::move(name),
                absl::Substitute(R"(func @main(%x: u8[1,64,$0,$1]) {
  %small = random(i8[24,64,3,3])
  %offset = constant(value = i8[] {$2})
  %w = add(%small, %offset)
  %zero = constant(value = i32[] {3})
  %pixels = cast(%x, to = i32)
  %centred = sub(%pixels, %zero)
  %taps = cast(%w, to = i32)
  %y = conv(%centred, %taps, $3)
  return %y
})",
                                 height, width, weight, Window(1)),
                {{""}, {"%x=255"}, {"%x=255,0,255,0,0,255,0"}}};
  };
  // The interpreter takes long over each image, so these have few runs.
  const Run spotted = {.spotted = true};
  const Run huge = {"%x=0,0,1e30,0,0,0,0"};
  return {of_bytes("wide_conv_of_bytes", 16, 16, "0"),
          of_bytes("wide_conv_of_large_bytes", 10, 19, "-119"),
          wide("wide_conv_of_a_large_image", "f32[1,48,30,51]", 1, {spotted}),
          wide("wide_conv", "f32[n,48,16,16]", 1, {{"n=1"}, {"n=2", "", /*spotted=*/true}}),
          wide("wide_conv_of_partial_tiles", "f32[1,48,20,15]", 0, {spotted, huge}),
          wide("wide_conv_gradient", "f32[1,48,16,16]", 1, {spotted}, {"x"})};
}

}  // namespace

std::vector<Case> ConvolutionCases() {
  std::vector<Case> cases = SmallCases();
  for (Case& test : WideCases()) cases.push_back(std::move(test));
  // A target may leave 16-bit factors so narrow until it multiplies them.
  for (const char* dtype : {"f16", "bf16"}) {
    cases.push_back(Conv(absl::StrCat("half_", dtype), absl::StrCat(dtype, "[n,8,h,7]"),
                         absl::StrCat(dtype, "[35,8,3,3]"), Window(1), {{"n=2 h=5"}, {"n=1 h=1"}}));
  }
  return cases;
}

}  // namespace heddle::conformance
