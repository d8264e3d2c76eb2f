#include "tests/conformance/case.h"

namespace heddle::conformance {

std::vector<Case> ReductionCases() {
  return {
      {"sum_over_each_axis",
       R"(func @main(%x: f32[a,b,c]) {
  %first = reduce(%x, combiner = "add", axes = [0])
  %middle = reduce(%x, combiner = "add", axes = [1])
  %last = reduce(%x, combiner = "add", axes = [2])
  %outer = reduce(%x, combiner = "add", axes = [0, 2])
  %none = reduce(%x, combiner = "add", axes = [])
  return %first, %middle, %last, %outer, %none
})",
       {{"a=3 b=5 c=77"}, {"a=1 b=1 c=1"}, {"a=2 b=0 c=3"}, {"a=2 b=3 c=0"}, {"a=9 b=40 c=2"}}},
      {"long_sum",
       R"(func @main(%x: f32[n,m]) {
  %squares = mul(%x, %x)
  %all = reduce(%squares, combiner = "add", axes = [0, 1])
  %rows = reduce(%squares, combiner = "add", axes = [1])
  %columns = reduce(%squares, combiner = "add", axes = [0])
  return %all, %rows, %columns
})",
       {{"n=3 m=4099"}, {"n=1031 m=5"}, {"n=512 m=9"}}},
      {"extremes",
       R"(func @main(%x: f32[n,m]) {
  %a = reduce(%x, combiner = "max", axes = [1])
  %b = reduce(%x, combiner = "min", axes = [1])
  %c = reduce(%x, combiner = "max", axes = [0])
  return %a, %b, %c
})",
       {{"n=5 m=43"},
        {"n=9 m=5 %x=1,-inf,3,nan,inf,-2,4,5,6,7,8"},
        {"n=2 m=70 %x=1,2,3,4,5,6,7,8,9,nan,1"},
        {"n=2 m=0"}},
       Accuracy::kExact},
      {"product",
       R"(func @main(%x: f32[3,19], %i: i64[3,19]) {
  %a = reduce(%x, combiner = "mul", axes = [1])
  %b = reduce(%i, combiner = "mul", axes = [0])
  return %a, %b
})",
       {Run{}},
       Accuracy::kFunction},
      {"other_types",
       R"(func @main(%h: f16[3,301], %b: bf16[67,5], %d: f64[3,37], %i: i8[3,301], %u: u32[3,37]) {
  %0 = reduce(%h, combiner = "add", axes = [1])
  %1 = reduce(%b, combiner = "add", axes = [0])
  %2 = reduce(%d, combiner = "add", axes = [1])
  %3 = reduce(%i, combiner = "add", axes = [1])
  %4 = reduce(%i, combiner = "min", axes = [0])
  %5 = reduce(%u, combiner = "max", axes = [1])
  return %0, %1, %2, %3, %4, %5
})",
       {Run{}, {"%u=1,4e9,7"}}},
      {"arg_reduce",
       R"(func @main(%x: f32[n,m], %ties: i32[n,m]) {
  %a = arg_reduce(%x, combiner = "max", axis = 1, last = 0) from "best"
  %b = arg_reduce(%x, combiner = "min", axis = 0, last = 1)
  %c = arg_reduce(%ties, combiner = "max", axis = 1, last = 1)
  %d = arg_reduce(%ties, combiner = "min", axis = 1, last = 0)
  return %a, %b, %c, %d
})",
       {{"n=5 m=301"},
        {"n=2 m=0", "best.*is empty"},
        {"n=7 m=37 %x=1,inf,nan,-inf,2"},
        {"n=2 m=19 %x=-inf"},
        {"n=1 m=1"}}},
      {"softmax",
       R"(func @main(%x: f32[n,m]) {
  %rows = softmax(%x, axis = 1, log = 0)
  %columns = softmax(%x, axis = 0, log = 0)
  %log = softmax(%x, axis = 1, log = 1)
  return %rows, %columns, %log
})",
       {{"n=5 m=77"},
        {"n=3 m=19 %x=1000,-inf,999,-1000"},
        {"n=2 m=1100"},
        {"n=1 m=1"},
        {"n=0 m=3"},
        {"n=3 m=0"}}},
      {"softmax_of_other_types",
       R"(func @main(%h: f16[2,19,3], %d: f64[3,19]) {
  %a = softmax(%h, axis = 1, log = 0)
  %b = softmax(%d, axis = 1, log = 1)
  return %a, %b
})"},
      {"layer_norm",
       R"(func @main(%x: f32[n,77], %residual: f32[n,77]) {
  %scale = random(f32[77])
  %bias = random(f32[77])
  %sum = add(%x, %residual)
  %a = normalize(%sum, axes = [1], epsilon = 1e-5)
  %b = mul(%a, %scale)
  %c = add(%b, %bias)
  return %c
})",
       {{"n=13"}, {"n=2 %x=1e5 %residual=0,1,3"}, {"n=0"}}},
      {"normalize_over_other_axes",
       R"(func @main(%x: f32[2,c,5,w]) {
  %instances = normalize(%x, axes = [2, 3], epsilon = 1e-3)
  %channels = normalize(%x, axes = [1], epsilon = 1e-3)
  return %instances, %channels
})",
       {{"c=7 w=9"}, {"c=1 w=1"}, {"c=3 w=0"}}},
      {"spelled_out_rms_norm",
       R"(func @main(%x: f32[n,m]) {
  %squares = mul(%x, %x)
  %sum = reduce(%squares, combiner = "add", axes = [1])
  %root = sqrt(%sum)
  %y = div(%x, %root)
  return %y
})",
       {{"n=9 m=131"}, {"n=1 m=2"}}},
      {"pool",
       R"(func @main(%x: f32[2,5,h,w]) {
  %max = pool(%x, combiner = "max", window = [3, 3], strides = [2, 2], dilations = [1, 1],
              before = [1, 1], after = [1, 1])
  %sum = pool(%x, combiner = "add", window = [2, 3], strides = [1, 1], dilations = [1, 2],
              before = [0, 2], after = [1, 2])
  return %max, %sum
})",
       {{"h=7 w=37"}, {"h=1 w=1"}, {"h=4 w=6 %x=-3,nan,-1,-inf,-2,-5,-4"}}},
      {"pool_of_one_axis",
       R"(func @main(%x: i8[1,3,40]) {
  %y = pool(%x, combiner = "max", window = [4], strides = [3], dilations = [1], before = [0],
            after = [2])
  return %y
})"},
      {"dependent_ranges",
       R"(func @main(%x: f32[n,m]) {
  %prefix, %triangle, %band = compute(%x, te = te(x: f32[n,m]) {
    prefix[i: n, j: m] = sum over [k: j + 1] of x[i, k]
    triangle[] = max over [i: min(n, m), j: m - i from i] of x[i, j]
    band[i: n] = sum over [j: min(i + 20, m) - min(i, m) from i] of x[i, j]
    yield prefix, triangle, band
  })
  return %prefix, %triangle, %band
})",
       {{"n=5 m=37"}, {"n=19 m=3"}, {"n=2 m=0"}}},
      {"conditions_and_initial_values",
       R"(func @main(%x: f32[n,m], %b: f32[n]) {
  %causal, %positive, %down = compute(%x, %b, te = te(x: f32[n,m], b: f32[n]) {
    causal[i: n] = sum over [j: m] where j <= i * 5 initial b[i] of x[i, j]
    positive[i: n] = min over [j: m] where f32(0) < x[i, j] of x[i, j]
    down[j: m] = sum over [i: n] where (i + j) % 3 == 0 && j + 1 < m initial f32(2) of x[i, j + 1]
    yield causal, positive, down
  })
  return %causal, %positive, %down
})",
       {{"n=11 m=41"}, {"n=1 m=1"}, {"n=3 m=0"}}},
      {"scatter_with_keys_that_match_nothing",
       R"(func @main(%x: f32[n,3], %keys: i64[n]) {
  %y = compute(%x, %keys, te = te(x: f32[n,3], keys: i64[n]) {
    y[i: 40, j: 3] = sum over [k: n] where keys[k] == i of x[k, j]
    yield y
  })
  return %y
})",
       {{"n=70 %keys=0,39,-1,40,7,7,1e15,-9223372036854775808"}, {"n=0"}}},
      // The sums reach past the result in both directions, and the scales do not.
      {"sums_read_by_tiles",
       R"(func @main(%x: f32[5,2,4,3,16], %s: f32[7]) {
  %y = compute(%x, %s, te = te(x: f32[5,2,4,3,16], s: f32[7]) {
    r[a: 2, i: 4, b: 3, j: 16] = sum over [k: 5] of x[k, a, i, b, j]
    y[p: 7, q: 41] = r[p // 4, p % 4, q // 16, q % 16] * s[p]
    yield y
  })
  return %y
})"},
      {"state_of_two_parts",
       R"(func @main(%x: f32[n,m]) {
  %sum, %peak = compute(%x, te = te(x: f32[n,m]) {
    both[i: n] = reduce over [j: m] with (a = f32(0), b = f32(-inf)), (p, q) -> (a + p, max(b, q))
        of x[i, j], abs(x[i, j])
    yield both.0, both.1
  })
  return %sum, %peak
})",
       {{"n=3 m=70"}, {"n=20 m=1"}}},
      {"failure_inside_a_sum",
       R"(func @main(%x: f32[n]) {
  %y = compute(%x, te = te(x: f32[n]) {
    y[] = sum over [i: n] of if(x[i] < f32(2), x[i], fail(f32, "too large"))
    yield y
  }) from "total"
  return %y
})",
       {{"n=70"}, {"n=70 %x=0,0,0,0,0,0,3", "total.*too large"}, {"n=2 %x=1,1,3"}}},
  };
}

}  // namespace heddle::conformance
