// Gradients. Besides running on every target, these are checked against finite differences.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

using Names = std::vector<std::string>;
using Runs = std::vector<Run>;

// `nodes` compute %y.
Case Gradient(std::string_view name, Names wrt, std::string_view params, std::string_view nodes,
              Runs runs = {Run{}}) {
  return {.name = absl::StrCat("gradient_", name),
          .text = absl::Substitute("func @main($0) {\n$1\nreturn %y\n}", params, nodes),
          .runs = std::move(runs),
          .wrt = std::move(wrt)};
}

// The gradient of a tensor expression of x, whose last compute is y.
Case OfTe(std::string_view name, std::string_view type, std::string_view body,
          Runs runs = {Run{}}) {
  return Gradient(
      name, {"x"}, absl::StrCat("%x: ", type),
      absl::Substitute("%y = compute(%x, te = te(x: $0) {\n$1\nyield y\n})", type, body),
      std::move(runs));
}

Case Conv(std::string_view name, std::string_view x, std::string_view w, int stride, int dilation,
          int pad, int groups = 1, Runs runs = {Run{}}) {
  return Gradient(absl::StrCat("conv_", name), {"x", "w"},
                  absl::Substitute("%x: f32[$0], %w: f32[$1]", x, w),
                  absl::Substitute("%y = conv(%x, %w, groups = $3, strides = [$0, $0], dilations = "
                                   "[$1, $1], before = [$2, $2], after = [$2, $2])",
                                   stride, dilation, pad, groups),
                  std::move(runs));
}

Case Pool(std::string_view combiner, int window, int stride, int pad, std::string_view x = "9,8",
          Runs runs = {Run{}}) {
  return Gradient(
      absl::StrJoin(std::tuple("pool", combiner, window, stride, pad), "_"), {"x"},
      absl::Substitute("%x: f32[1,2,$0]", x),
      absl::Substitute("%y = pool(%x, combiner = \"$0\", window = [$1, $1], strides = "
                       "[$2, $2], dilations = [1, 1], before = [$3, $3], after = [$3, $3])",
                       combiner, window, stride, pad),
      std::move(runs));
}

void AddElementwise(std::vector<Case>& cases) {
  // x lies within 1 of zero, which keeps each of these in its function's domain.
  cases.push_back(OfTe("powers_and_logarithms", "f32[7]", R"(
    y[i: 7] = let $a = x[i], $b = x[i] + f32(2.5) in
      exp($a) * log($b) + expm1($a) / sqrt($b) - log1p($b) + pow($b, $a) + pow($a, f32(3))
      + sigmoid($a) * erf($a) + fma($a, $b, -$a))"));
  cases.push_back(OfTe("trigonometry", "f32[7]", R"(
    y[i: 7] = let $a = x[i] * f32(0.8) in
      sin($a) * cos($a) + tan($a) + asin($a) * acos($a) + atan($a) + sinh($a) * cosh($a) + tanh($a)
      + asinh($a) + acosh($a + f32(2)) + atanh($a))"));
  cases.push_back(OfTe("choices_and_rounding", "f32[9]", R"(
    y[i: 8] = let $a = x[i], $b = x[i + 1] in
      abs($a) + min($a, $b) * max($a * $a, $b) + select($a < $b, $a * $b, -$b) + rem($a * f32(5), $b)
      + floor($a * f32(4)) * $a + ceil($b) + round($a) + f32(i32($b * f32(3))))"));
  cases.push_back(OfTe("transposed_reversed_and_diagonal", "f32[5,5]",
                       "y[i: 5, j: 5] = x[j, i] * x[4 - i, j] + x[i, i]"));
  cases.push_back(OfTe("clamped", "f32[20]", "y[i: 30] = exp(x[min(max(i - 3, 0), 19)])"));
  cases.push_back(OfTe("divided", "f32[n,3]", "y[i: n * 6] = x[i // 6, i % 3] * x[i // 6, 1]",
                       {{"n=4"}, {"n=0"}}));
  cases.push_back(
      OfTe("strided_and_costly", "f32[20]", "y[i: 5] = exp(x[4 * i + 1]) * x[4 * i + 1]"));
}

void AddReductions(std::vector<Case>& cases) {
  for (const char* combiner : {"add", "mul", "min", "max"}) {
    cases.push_back(
        Gradient(absl::StrCat("reduce_", combiner), {"x"}, "%x: f32[3,n,2]",
                 absl::Substitute("%y = reduce(%x, combiner = \"$0\", axes = [1, 2])", combiner),
                 {{"n=3"}, {"n=1"}}));
  }
  cases.push_back(OfTe("initial_values", "f32[4,5]", R"(
    a[i: 4] = sum over [k: 4] initial x[i, 4] * x[i, 4] of x[i, k]
    b[i: 4] = max over [k: 4] where k != i initial x[i, 4] of x[i, k]
    c[i: 4] = product over [k: 3 from 1] initial x[i, 0] of x[i, k]
    y[i: 4] = a[i] * b[i] + c[i])"));
  // (a, b) is the complex number a + bi, and the combiner multiplies.
  cases.push_back(OfTe("combiner_of_pairs", "f32[3,4,2]", R"(
    z[i: 3] = reduce over [k: 4] with (a = f32(1), b = f32(0)), (c, d) -> (a * c - b * d, a * d + b * c)
      of x[i, k, 0], x[i, k, 1]
    y[i: 3] = z.0[i] + z.1[i] * z.1[i])"));
  cases.push_back(OfTe("prefix_sums", "f32[n]", "y[i: n] = sum over [k: i + 1] of x[k] * x[i - k]",
                       {{"n=6"}, {"n=0"}}));
  for (const int log : {0, 1}) {
    cases.push_back(Gradient(log ? "log_softmax" : "softmax", {"x"}, "%x: f32[n,9]",
                             absl::Substitute("%y = softmax(%x, axis = 1, log = $0)", log),
                             {{"n=5"}}));
  }
  cases.push_back(OfTe("softmax_spelled_out", "f32[4,6]", R"(
    peak[i: 4] = max over [k: 6] of x[i, k]
    e[i: 4, k: 6] = exp(x[i, k] - peak[i])
    total[i: 4] = sum over [k: 6] of e[i, k]
    y[i: 4, k: 6] = e[i, k] / total[i])"));
  cases.push_back(Gradient("normalize", {"x"}, "%x: f32[5,3,4]",
                           "%y = normalize(%x, axes = [1, 2], epsilon = 1e-5)"));
}

void AddWindows(std::vector<Case>& cases) {
  cases.insert(
      cases.end(),
      {Conv("3x3", "1,3,6,5", "4,3,3,3", 1, 1, 1), Conv("stride_2", "1,2,8,6", "3,2,3,3", 2, 1, 1),
       Conv("5x5_stride_2_odd", "1,1,9,11", "2,1,5,5", 2, 1, 2),
       Conv("1x1_stride_3", "1,2,9,7", "3,2,1,1", 3, 1, 0),
       Conv("2x2_stride_5", "1,1,12,12", "2,1,2,2", 5, 1, 0),
       Conv("stride_3_dilation_2", "1,1,13,13", "2,1,3,3", 3, 2, 2),
       Conv("stride_4_dilation_2", "1,1,14,13", "2,1,3,3", 4, 2, 1),
       Conv("groups", "2,4,4,4", "6,2,3,3", 1, 1, 1, 2),
       Conv("depthwise", "1,4,6,6", "4,1,3,3", 2, 1, 1, 4),
       Conv("dynamic", "n,2,h,6", "3,2,3,3", 2, 1, 1, 1, {{"n=2 h=7"}, {"n=1 h=4"}}),
       Pool("max", 3, 2, 1), Pool("max", 2, 2, 0), Pool("add", 3, 1, 1),
       Pool("add", 3, 2, 0, "h,7", {{"h=9"}, {"h=4"}})});
  // Constant weights are packed, and choose the layout.
  cases.push_back(Gradient("residual_convolutions", {"x"}, "%x: f32[1,8,6,6]", R"(
    %zero = constant(value = f32[] {0})
    %w1 = random(f32[16,8,3,3])
    %w2 = random(f32[16,16,3,3])
    %w3 = random(f32[16,8,1,1])
    %a = conv(%x, %w1, groups = 1, strides = [2, 2], dilations = [1, 1], before = [1, 1], after = [1, 1])
    %b = max(%zero, %a)
    %c = conv(%b, %w2, groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1])
    %d = conv(%x, %w3, groups = 1, strides = [2, 2], dilations = [1, 1], before = [0, 0], after = [0, 0])
    %e = add(%c, %d)
    %y = max(%zero, %e))"));
}

void AddMovement(std::vector<Case>& cases) {
  cases.push_back(Gradient("broadcast", {"a", "b"}, "%a: f32[n,1,4], %b: f32[m,3,1]",
                           "%y = mul(%a, %b)",
                           {{"n=2 m=2"}, {"n=1 m=3"}, {"n=3 m=1"}, {"n=1 m=0"}}));
  cases.push_back(Gradient("reshape", {"x"}, "%x: f32[n,m,6]", R"(
    %a = reshape(%x, shape = [n * m * 2, 3])
    %b = exp(%a)
    %c = reshape(%b, shape = [m, 3, n, 2])
    %y = transpose(%c, perm = [2, 0, 3, 1]))",
                           {{"n=2 m=3"}, {"n=3 m=0"}}));
  cases.push_back(Gradient("concat_split_and_pad", {"a", "b"}, "%a: f32[n,4], %b: f32[2,4]", R"(
    %c = concat(%a, %b, %a, axis = 0)
    %left = slice(%c, starts = [1, 0], steps = [1, 2], shape = [n + 1, 2])
    %right = slice(%c, starts = [n, 3], steps = [1, -1], shape = [n + 1, 2])
    %product = mul(%left, %right)
    %one = constant(value = f32[] {1})
    %y = pad(%product, %one, before = [1, -1], after = [0, 2]))",
                           {{"n=3"}, {"n=0"}}));
  cases.push_back(Gradient("gather", {"x"}, "%x: f32[v,3], %i: i64[2,n]",
                           "%y = gather(%x, %i, axis = 0)",
                           {{"v=40 n=12 %i=0,-1,7,7,39,3,7"}, {"v=2 n=0"}}));
  cases.push_back(Gradient("gather_elements", {"x"}, "%x: f32[3,20], %i: i32[3,17]",
                           "%y = gather_elements(%x, %i, axis = 1)"));
  cases.push_back(Gradient("gather_nd", {"x"}, "%x: f32[10,10,2], %i: i64[30,2]",
                           "%y = gather_nd(%x, %i, batch_dims = 0)"));
}

void AddGraphs(std::vector<Case>& cases) {
  cases.push_back(Gradient("dense_residual_chain", {"x", "w", "b", "unused"},
                           "%x: f32[2,n,8], %w: f32[8,8], %b: f32[8], %unused: f32[n]", R"(
    %h1 = matmul(%x, %w)
    %h2 = add(%h1, %b)
    %h3 = tanh(%h2)
    %h4 = add(%h3, %x)
    %h5 = matmul(%h4, %w)
    %y = add(%h5, %h4))",
                           {{"n=5"}, {"n=1"}}));
  cases.push_back(Gradient("attention", {"q", "v"}, "%q: f32[2,n,4], %v: f32[2,n,4]", R"(
    %k = transpose(%v, perm = [0, 2, 1])
    %scores = matmul(%q, %k)
    %weights = softmax(%scores, axis = 2, log = 0)
    %y = matmul(%weights, %v))",
                           {{"n=6"}}));
  cases.push_back(Gradient("if", {"x", "w"}, "%x: f32[3], %w: f32[3], %c: bool[]", R"(
    %s = sin(%x)
    %y = if(%c, symbols = []) {
      %a = mul(%s, %w)
      %b = if(%c, symbols = []) {
        %e = exp(%a)
        yield %e
      } {
        yield %a
      }
      yield %b
    } {
      yield %s
    })",
                           {{"%c=1"}, {"%c=0"}}));
  cases.push_back({.name = "gradient_call",
                   .text = R"(
    func @main(%x: f32[n,2]) {
      %a = call(%x, callee = "square", results = [f32[n,2]])
      %b = concat(%a, %x, axis = 0)
      %y = call(%b, callee = "square", results = [f32[n * 2,2]])
      return %y
    }
    func @square(%v: f32[m,2]) {
      %r = mul(%v, %v)
      return %r
    })",
                   .runs = {{"n=3"}},
                   .wrt = {"x"}});
}

}  // namespace

std::vector<Case> GradientCases() {
  std::vector<Case> cases;
  for (const auto add : {AddElementwise, AddReductions, AddWindows, AddMovement, AddGraphs})
    add(cases);
  return cases;
}

}  // namespace heddle::conformance
