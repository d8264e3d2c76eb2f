// Attention, in its many spellings and under its many masks. The lengths span several blocks of
// every target's stream.

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

// `flags` hide keys, and `%keys` and `%queries` are positions, which end together.
constexpr std::string_view kHead =
    R"(func @main(%q: f32[2,s,8], %k: f32[2,t,8], %v: f32[2,t,6], %flags: bool[t]$0) {
  %kt = transpose(%k, perm = [0, 2, 1])
  %products = matmul(%q, %kt)
  %keys = iota(extent = [t])
  %queries = compute(te = te() { at[i: s, j: 1] = i + t - s yield at })
  %earlier = le(%keys, %queries)
  %seen = and(%earlier, %flags)
  %zero = constant(value = f32[] {0})
  %never = constant(value = f32[] {-inf})
)";

constexpr std::string_view kCausal = "%scores = select(%seen, %products, %never)";
constexpr std::string_view kSoftmax = R"(%weights = softmax(%scores, axis = 2, log = 0)
  %y = matmul(%weights, %v))";

// `count` elements for a setting, of which those from `first` up to `last` are `odd`.
std::string Elements(int count, std::string_view usual, int first, int last, std::string_view odd) {
  std::string list;
  for (int i = 0; i < count; ++i)
    absl::StrAppend(&list, i ? "," : "", first <= i && i < last ? odd : usual);
  return list;
}

std::vector<Run> Runs() {
  const auto with_last = [](std::string_view input, int width, std::string_view value) {
    return absl::StrCat("s=140 t=140 %flags=1 %", input, "=",
                        Elements(140 * width, "0.25", 139 * width, 139 * width + 1, value));
  };
  return {{"s=270 t=270 %flags=1"},
          {"s=21 t=150"},
          // Padding on the left, which leaves rows with nothing to see, and on the right.
          {"s=150 t=150 %flags=" + Elements(150, "1", 0, 131, "0")},
          {"s=150 t=150 %flags=" + Elements(150, "1", 9, 150, "0")},
          // What is masked still counts, if it is not finite or is large enough.
          {with_last("v", 6, "inf")},
          {with_last("k", 8, "nan")},
          {with_last("k", 8, "1e9")},
          {.settings = "s=133 t=133 %flags=1", .spotted = true},
          {"s=1 t=131 %flags=1"},
          {"s=12 t=0"},
          {"s=0 t=3"}};
}

Case Attention(std::string_view name, std::string_view mask, std::string_view rest,
               std::string_view more_inputs = "") {
  return {absl::StrCat("attention_", name),
          absl::StrCat(absl::Substitute(kHead, more_inputs), "  ", mask, "\n  ", rest,
                       "\n  return %y\n}"),
          Runs()};
}

std::string Penalty(std::string_view value) {
  return absl::Substitute(R"(%penalty = constant(value = f32[] {$0})
  %mask = select(%seen, %zero, %penalty)
  %scores = add(%products, %mask))",
                          value);
}

std::vector<Case> MaskCases() {
  return {
      Attention("selected", kCausal, kSoftmax),
      Attention("less_infinity", Penalty("-inf"), kSoftmax),
      Attention("less_the_lowest", Penalty("-3.4028235e38"), kSoftmax),
      Attention("multiplied",
                R"(%scores = compute(%products, %seen, te = te(x: f32[2,s,t], seen: bool[s,t]) {
    y[h: 2, i: s, j: t] = x[h, i, j] * f32(seen[i, j]) - f32(1e4) * (f32(1) - f32(seen[i, j]))
    yield y
  }))",
                kSoftmax),
      Attention("of_padding_alone", "%scores = select(%flags, %products, %never)", kSoftmax),
      Attention("capped_in_a_window", R"(%width = constant(value = i64[] {20})
  %farthest = sub(%queries, %width)
  %near = lt(%farthest, %keys)
  %shown = and(%seen, %near)
  %capped = tanh(%products)
  %mask = select(%shown, %zero, %never)
  %scores = add(%capped, %mask))",
                kSoftmax),
      Attention("with_a_stored_bias", R"(%biased = add(%products, %bias)
  %scores = select(%seen, %biased, %never))",
                kSoftmax, ", %bias: f32[s,t]"),
      Attention("by_relative_position", R"(%table = random(f32[9,2])
  %bias = compute(%table, te = te(table: f32[9,2]) {
    y[h: 2, i: s, j: t] = table[min(abs(j - i) // 5, 8), h] - sqrt(f32(abs(j - i)))
    yield y
  })
  %biased = add(%products, %bias)
  %scores = select(%seen, %biased, %never))",
                kSoftmax),
  };
}

std::vector<Case> SpellingCases() {
  constexpr std::string_view kExponentials =
      R"(%peak = reduce(%scores, combiner = "max", axes = [2])
  %shifted = sub(%scores, %peak)
  %e = exp(%shifted)
  %total = reduce(%e, combiner = "add", axes = [2])
  )";
  return {
      Attention("spelled_out", kCausal, absl::StrCat(kExponentials, R"(%weights = div(%e, %total)
  %y = matmul(%weights, %v))")),
      Attention("divided_last", kCausal, absl::StrCat(kExponentials, R"(%sums = matmul(%e, %v)
  %y = div(%sums, %total))")),
      Attention("with_zero_for_nan", Penalty("-inf"),
                R"(%weights = softmax(%scores, axis = 2, log = 0)
  %is_number = eq(%weights, %weights)
  %is_nan = not(%is_number)
  %clean = select(%is_nan, %zero, %weights)
  %y = matmul(%clean, %v))"),
      Attention("masked_again", Penalty("-3.4028235e38"),
                R"(%weights = softmax(%scores, axis = 2, log = 0)
  %clean = select(%seen, %weights, %zero)
  %y = matmul(%clean, %v))"),
      Attention("between_reshapes", kCausal, R"(%flat = reshape(%scores, shape = [1, 2, s, t])
  %soft = softmax(%flat, axis = 3, log = 0)
  %weights = reshape(%soft, shape = [2, s, t])
  %vt = transpose(%v, perm = [0, 2, 1])
  %wt = transpose(%weights, perm = [0, 2, 1])
  %heads = matmul(%vt, %wt)
  %joined = transpose(%heads, perm = [2, 0, 1])
  %y = reshape(%joined, shape = [s, 12]))"),
      // These have no running maximum, and so keep whole rows.
      Attention("without_a_peak", "%scores = tanh(%products)", R"(%e = exp(%scores)
  %total = reduce(%e, combiner = "add", axes = [2])
  %weights = div(%e, %total)
  %y = matmul(%weights, %v))"),
      Attention("by_sigmoid", kCausal, R"(%weights = sigmoid(%scores)
  %y = matmul(%weights, %v))"),
  };
}

}  // namespace

std::vector<Case> AttentionCases() {
  std::vector<Case> cases = {
      {"attention",
       R"(func @main(%q: f32[b,3,s,12], %k: f32[b,3,t,12], %v: f32[b,3,t,10], %mask: f32[b,1,1,t]) {
  %scale = constant(value = f32[] {0.3})
  %scaled = mul(%q, %scale)
  %kt = transpose(%k, perm = [0, 1, 3, 2])
  %scores = matmul(%scaled, %kt)
  %masked = add(%scores, %mask)
  %weights = softmax(%masked, axis = 3, log = 0)
  %y = matmul(%weights, %v)
  return %y
})",
       {{"b=2 s=19 t=37"},
        {"b=1 s=1 t=1"},
        {"b=1 s=70 t=131 %mask=-inf,0,0"},
        {"b=1 s=0 t=2"},
        {"b=1 s=2 t=0"}}},
      {"attention_over_interleaved_heads",
       R"(func @main(%x: f32[s,2,16], %mask: bool[s,s]) {
  %lowest = constant(value = f32[] {-1e30})
  %q = transpose(%x, perm = [1, 0, 2])
  %kt = transpose(%x, perm = [1, 2, 0])
  %scores = matmul(%q, %kt)
  %masked = select(%mask, %scores, %lowest)
  %weights = softmax(%masked, axis = 2, log = 0)
  %heads = matmul(%weights, %q)
  %joined = transpose(%heads, perm = [1, 0, 2])
  %y = reshape(%joined, shape = [s, 32])
  return %y
})",
       {{"s=21"}, {"s=2"}}},
      {"attention_in_f64",
       R"(func @main(%x: f64[s,5]) {
  %xt = transpose(%x, perm = [1, 0])
  %products = matmul(%x, %xt)
  %scores = compute(%products, te = te(x: f64[s,s]) {
    y[i: s, j: s] = select(j <= i, x[i, j], f64(-inf))
    yield y
  })
  %weights = softmax(%scores, axis = 1, log = 0)
  %y = matmul(%weights, %x)
  return %y
})",
       {{"s=260"}}},
      // Only these have rows long enough to be transposed by whole squares.
      {"attention_with_wide_heads",
       R"(func @main(%q: f32[s,40], %k: f32[t,40], %v: f32[t,72]) {
  %kt = transpose(%k, perm = [1, 0])
  %scores = matmul(%q, %kt)
  %weights = softmax(%scores, axis = 1, log = 0)
  %y = matmul(%weights, %v)
  return %y
})",
       {{"s=261 t=150"}, {"s=9 t=17"}}},
  };
  for (const auto& group : {MaskCases(), SpellingCases()})
    cases.insert(cases.end(), group.begin(), group.end());
  return cases;
}

}  // namespace heddle::conformance
