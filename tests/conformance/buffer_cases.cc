// Values that share a buffer: reshapes, the parts of concatenations, and what is updated in place.

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

Case Scatter(std::string_view combiner, std::string_view dtype) {
  return {absl::StrCat("scatter_", combiner, "_", dtype),
          absl::Substitute(R"(func @main(%x: $1[n,w], %keys: i64[m], %u: $1[m,w]) {
  %once = scatter(%x, %keys, %u, combiner = "$0")
  %twice = scatter(%once, %keys, %u, combiner = "$0")
  %thrice = scatter(%twice, %keys, %u, combiner = "$0")
  return %once, %thrice
})",
                           combiner, dtype),
          {{"n=7 w=38 m=20"}, {"n=5 w=2 m=40"}, {"n=3 w=4 m=0"}, {"n=0 w=4 m=2"}, {"n=3 w=0 m=2"}}};
}

// Joins `count` results of kernels, and as many inputs, along `axis`.
Case WideConcat(int count, int axis) {
  std::string body;
  std::string operands;
  for (int i = 0; i < count; ++i) {
    absl::StrAppend(
        &body, absl::Substitute("  %y$0 = softmax(%y$1, axis = 1, log = $2)\n", i + 1, i, i % 2));
    absl::StrAppend(&operands, "%y", i + 1, ", %x, ");
  }
  return {absl::StrCat("concat_of_", 2 * count, "_on_axis_", axis),
          absl::Substitute(R"(func @main(%y0: f32[n,9], %x: f32[$0]) {
$1  %all = concat($2axis = $3)
  return %all
})",
                           axis == 0 ? "2,9" : "n,3", body, operands, axis),
          {{"n=21"}, {"n=1"}, {"n=0"}}};
}

}  // namespace

std::vector<Case> BufferCases() {
  return {
      Scatter("replace", "f32"),
      Scatter("replace", "u4"),
      Scatter("replace", "f8e4m3fn"),
      Scatter("add", "f32"),
      Scatter("max", "i16"),
      {"scatter_among_many_owners",
       R"(func @main(%x: i32[9,520], %keys: i64[m], %u: i32[m,520]) {
  %y = scatter(%x, %keys, %u, combiner = "replace")
  return %y
})",
       {{"m=130"}}},
      {"scatter_in_a_loop",
       R"(func @main(%x: f32[4,n,5], %count: i64[]) {
  %zero = constant(value = i64[] {0})
  %one = constant(value = i64[] {1})
  %start = lt(%zero, %count)
  %e = exp(%x)
  %done, %y, %old = loop(%start, %zero, %e, %e, symbols = []) (%i: i64[], %a: f32[4,n,5], %b: f32[4,n,5]) {
    %next = add(%i, %one)
    %more = lt(%next, %count)
    %rows = reshape(%a, shape = [4 * n, 5])
    %key = reshape(%i, shape = [1])
    %first = gather(%rows, %key, axis = 0)
    %keys = reshape(%next, shape = [1])
    %updated = scatter(%rows, %keys, %first, combiner = "add")
    %whole = reshape(%updated, shape = [4, n, 5])
    yield %more, %next, %b, %whole
  }
  return %y, %old, %e
})",
       {{"n=3 %count=7"}, {"n=1 %count=0"}}},
      {"reshapes_of_inputs_and_outputs",
       R"(func @main(%x: f32[n,6], %z: f32[m]) {
  %flat = reshape(%x, shape = [6 * n])
  %soft = softmax(%x, axis = 1, log = 0)
  %pairs = reshape(%soft, shape = [3 * n, 2])
  %same = reshape(%z, shape = [n, 2]) from "fit"
  return %flat, %soft, %pairs, %same
})",
       {{"n=5 m=10"}, {"n=0 m=0"}, {"n=2 m=3", "fit.*numbers of elements differ"}}},
      // Each block reads the one before from where it lies, and each prefix is there already.
      {"concat_of_channels",
       R"(func @main(%x: f32[n,8,h,7]) {
  %w0 = random(f32[16,8,1,1])
  %w1 = random(f32[16,16,3,3])
  %w2 = random(f32[24,32,1,1])
  %w3 = random(f32[5,72,1,1])
  %a = conv(%x, %w0, groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 0], after = [0, 0])
  %b = conv(%a, %w1, groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
  %t = tanh(%b)
  %prefix = concat(%a, %t, axis = 1)
  %c = conv(%prefix, %w2, groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 0], after = [0, 0])
  %p = pool(%t, combiner = "max", window = [3, 3], strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
  %all = concat(%a, %t, %c, %p, axis = 1)
  %y = conv(%all, %w3, groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 0], after = [0, 0])
  return %y
})",
       {{"n=2 h=9"}, {"n=1 h=1"}}},
      {"concat_of_tokens",
       R"(func @main(%past: f32[2,t,20], %x: f32[2,s,7], %z: f32[2,u,20]) {
  %w = random(f32[7,20])
  %fresh = matmul(%x, %w)
  %soft = softmax(%z, axis = 2, log = 0)
  %all = concat(%past, %fresh, %soft, %fresh, axis = 1)
  %sums = reduce(%fresh, combiner = "add", axes = [1])
  return %all, %sums
})",
       {{"t=9 s=5 u=3"}, {"t=0 s=1 u=0"}, {"t=3 s=0 u=2"}}},
      {"concat_whose_size_is_read_later",
       R"(func @main(%x: f32[n,16], %count: i64[1]) {
  %soft = softmax(%x, axis = 1, log = 0)
  read_sizes(%count, symbols = [m])
  %ramp = compute(te = te() { y[i: m, j: 16] = f32(i - j) yield y })
  %all = concat(%soft, %ramp, axis = 0)
  return %all
})",
       {{"n=3 %count=4"}, {"n=2 %count=0"}}},
      {"concat_fused_with_its_user",
       R"(func @main(%x: f32[b,5,32], %c: f32[32]) {
  %low = slice(%x, starts = [0, 0, 0], steps = [1, 1, 1], shape = [b, 5, 16])
  %high = slice(%x, starts = [0, 0, 16], steps = [1, 1, 1], shape = [b, 5, 16])
  %minus = neg(%high)
  %turned = concat(%minus, %low, axis = 2)
  %y = mul(%turned, %c)
  return %y
})",
       {{"b=9"}, {"b=1"}}},
      WideConcat(19, 0),
      WideConcat(19, 1),
      {"residual_sum_and_its_normal_form",
       R"(func @main(%x: f32[b,s,24], %r: f32[b,s,24]) {
  %sum = add(%x, %r)
  %normal = normalize(%sum, axes = [2], epsilon = 0.01)
  %w = random(f32[24,24])
  %mixed = matmul(%normal, %w)
  %y = add(%mixed, %sum)
  return %y, %sum
})",
       {{"b=2 s=37"}, {"b=1 s=1"}, {"b=0 s=2"}}},
  };
}

}  // namespace heddle::conformance
