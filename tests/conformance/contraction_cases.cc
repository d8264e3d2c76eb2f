// Matrix products, and attention.

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

std::vector<Case> MatmulCases() {
  return {
      {"matmul",
       R"(func @main(%a: f32[m,k], %b: f32[j,n]) {
  %c = matmul(%a, %b) from "product"
  return %c
})",
       {{"m=13 k=29 j=29 n=53"},
        {"m=1 k=1 j=1 n=1"},
        {"m=2 k=3 j=4 n=2", "product.*inner dimensions differ"},
        {"m=3 k=0 j=0 n=5"},
        {"m=0 k=2 j=2 n=5"},
        {"m=3 k=2 j=2 n=0"},
        {"m=70 k=33 j=33 n=67"}}},
      {"matmul_by_weights_with_epilogue",
       R"(func @main(%x: f32[m,45], %residual: f32[m,71]) {
  %w = random(f32[45,71])
  %bias = random(f32[71])
  %zero = constant(value = f32[] {0})
  %a = matmul(%x, %w)
  %b = add(%a, %bias)
  %c = max(%b, %zero)
  %d = add(%c, %residual)
  return %d
})",
       {{"m=23"}, {"m=1"}, {"m=0"}, {"m=8"}, {"m=25"}, {"m=2"}}},
      {"matmul_of_weights_on_the_left",
       R"(func @main(%x: f32[19,n]) {
  %w = random(f32[27,19])
  %y = matmul(%w, %x)
  return %y
})",
       {{"n=35"}, {"n=1"}}},
      {"matmul_transposed",
       R"(func @main(%a: f32[k,m], %b: f32[n,k]) {
  %at = transpose(%a, perm = [1, 0])
  %bt = transpose(%b, perm = [1, 0])
  %c = matmul(%at, %bt)
  %ct = transpose(%c, perm = [1, 0])
  return %ct
})",
       {{"m=11 k=37 n=21"}, {"m=1 k=2 n=40"}}},
      {"matmul_batched",
       R"(func @main(%a: f32[b,1,m,9], %b: f32[c,3,9,19]) {
  %w = random(f32[3,19,10])
  %x = matmul(%a, %b)
  %y = matmul(%x, %w)
  return %y
})",
       {{"b=2 c=2 m=7"}, {"b=1 c=3 m=1"}, {"b=2 c=1 m=2"}, {"b=0 c=1 m=2"}}},
      {"matmul_of_one_row_or_column",
       R"(func @main(%row: f32[1,131], %matrix: f32[131,77], %column: f32[77,1]) {
  %w = random(f32[131,201])
  %a = matmul(%row, %w)
  %b = matmul(%row, %matrix)
  %c = matmul(%matrix, %column)
  %dot = matmul(%b, %column)
  return %a, %b, %c, %dot
})"},
      {"matmul_split_into_heads",
       R"(func @main(%x: f32[2,s,20]) {
  %w = random(f32[20,36])
  %a = matmul(%x, %w)
  %b = reshape(%a, shape = [2, s, 3, 12])
  %c = transpose(%b, perm = [0, 2, 1, 3])
  %d = tanh(%c)
  return %d
})",
       {{"s=7"}, {"s=1"}}},
      {"matmul_keeps_infinities_apart",
       R"(func @main(%a: f32[7,5], %b: f32[5,19]) {
  %c = matmul(%a, %b)
  return %c
})",
       {{"%a=1,2,3,4,5,6,7,8,9,10,inf,1,2,3,4,5,6,nan"}}},
      {"matmul_large",
       R"(func @main(%x: f32[m,270]) {
  %w = random(f32[270,139])
  %y = matmul(%x, %w)
  return %y
})",
       {{"m=301"}}},
      {"matmul_of_few_rows_by_deep_weights",
       R"(func @main(%x: f32[m,135]) {
  %w = random(f32[135,43])
  %y = matmul(%x, %w)
  return %y
})",
       {{"m=1"}, {"m=2"}, {"m=3"}}},
      {"matmul_deep",
       R"(func @main(%a: f32[9,2311], %b: f32[2311,35]) {
  %c = matmul(%a, %b)
  return %c
})"},
      // The last vectors of a tile have no columns, and so no scale.
      {"matmul_scaled_by_blocks_of_columns",
       R"(func @main(%a: f32[7,9], %b: f32[9,n], %s: f32[(n + 7) // 8], %t: f32[(n + 15) // 16]) {
  %y = compute(%a, %b, %s, %t,
               te = te(a: f32[7,9], b: f32[9,n], s: f32[(n + 7) // 8], t: f32[(n + 15) // 16]) {
    c[i: 7, j: n] = sum over [k: 9] of a[i, k] * b[k, j]
    y[i: 7, j: n] = c[i, j] * s[j // 8] * t[j // 16]
    yield y
  })
  return %y
})",
       {{"n=3"}, {"n=67"}}},
      {"matmul_f64_of_any_width",
       R"(func @main(%a: f64[5,9], %b: f64[9,n]) {
  %c = matmul(%a, %b)
  return %c
})",
       {{"n=7"}}},
      {"matmul_with_condition_and_initial_value",
       R"(func @main(%a: f32[m,21], %b: f32[21,19], %c: f32[m,19]) {
  %y, %z = compute(%a, %b, %c, te = te(a: f32[m,21], b: f32[21,19], c: f32[m,19]) {
    y[i: m, j: 19] = sum over [k: 21] initial c[i, j] of a[i, k] * b[k, j]
    z[i: m, j: 19] = sum over [k: 21] where k <= i of a[i, k] * b[k, j]
    yield y, z
  })
  return %y, %z
})",
       {{"m=13"}}},
  };
}

Case MatmulOf(std::string_view dtype) {
  return {absl::StrCat("matmul_", dtype),
          absl::Substitute(R"(func @main(%a: $0[11,37], %b: $0[37,21]) {
  %w = random($0[37,21])
  %c = matmul(%a, %b)
  %d = matmul(%a, %w)
  return %c, %d
})",
                           dtype)};
}

// Factors of a 16-bit float, which a target may leave so narrow until it multiplies them.
std::vector<Case> HalfCases(std::string_view dtype) {
  const auto make = [&](std::string_view name, std::string_view text, std::vector<Run> runs) {
    return Case{absl::StrCat("half_", name, "_", dtype), absl::Substitute(text, dtype),
                std::move(runs)};
  };
  return {
      make("matmul", R"(func @main(%a: $0[m,k], %b: $0[k,n]) {
  %c = compute(%a, %b, te = te(a: $0[m,k], b: $0[k,n]) {
    c[i: m, j: n] = sum over [p: k] of f32(a[i, p]) * f32(b[p, j])
    yield c
  })
  return %c
})",
           {{"m=37 k=75 n=43"},
            {"m=1 k=64 n=9"},
            {"m=3 k=1 n=33"},
            {"m=4 k=0 n=5"},
            {"m=9 k=33 n=7", "", /*spotted=*/true}}),
      // Whole vectors along the reduction and along the result, and enough batches for large tiles.
      make("batches_with_epilogue", R"(func @main(%x: $0[b,131,72], %y: $0[b,136,72]) {
  %bias = random($0[136])
  %yt = transpose(%y, perm = [0, 2, 1])
  %product = matmul(%x, %yt)
  %sum = add(%product, %bias)
  return %sum
})",
           {{"b=2"}, {"b=0"}}),
      // Weights that can be packed, more slices than a pipeline has stages, and ragged tiles.
      make("layer", R"(func @main(%x: $0[b,70,328]) {
  %w = random($0[328,264])
  %rows = reshape(%x, shape = [70 * b, 328])
  %y = matmul(%rows, %w)
  return %y
})",
           {{"b=2"}, {"b=0"}}),
      make("layer_with_weights_first", R"(func @main(%x: $0[200,72]) {
  %w = random($0[136,200])
  %y = matmul(%w, %x)
  return %y
})",
           {{""}}),
      // Too few tiles to occupy a GPU.
      make("deep_layer", R"(func @main(%x: $0[m,1024]) {
  %w = random($0[1024,40])
  %bias = random($0[40])
  %product = matmul(%x, %w)
  %y = add(%product, %bias)
  return %y
})",
           {{"m=9"}, {"m=2"}}),
      make("rounded_first", R"(func @main(%x: f32[m,40]) {
  %w = random($0[40,24])
  %y = compute(%x, %w, te = te(x: f32[m,40], w: $0[40,24]) {
    y[i: m, j: 24] = sum over [k: 40] of f32($0(x[i, k])) * f32(w[k, j])
    yield y
  })
  return %y
})",
           {{"m=35"}, {"m=1"}}),
      make("attention", R"(func @main(%q: $0[2,s,16], %kt: $0[2,16,t], %v: $0[2,t,24]) {
  %scores = matmul(%q, %kt)
  %weights = softmax(%scores, axis = 2, log = 0)
  %y = matmul(%weights, %v)
  return %y
})",
           {{"s=19 t=40"}, {"s=1 t=3"}}),
  };
}

// Factors that are computed from what is stored. Padding is zero after that, whatever it stood for.
std::vector<Case> ComputedFactorCases() {
  return {
      {"factors_of_two_16_bit_types",
       R"(func @main(%a: f16[9,40], %b: bf16[40,12]) {
  %c = compute(%a, %b, te = te(a: f16[9,40], b: bf16[40,12]) {
    c[i: 9, j: 12] = sum over [k: 40] of f32(a[i, k]) * f32(b[k, j])
    yield c
  })
  return %c
})"},
      {"factors_less_zero_points",
       R"(func @main(%x: u8[n,6,w], %zx: u8[]) {
  %f = random(i8[19,6,3])
  %zf = random(i8[19])
  %y = compute(%x, %zx, %f, %zf, te = te(x: u8[n,6,w], zx: u8[], f: i8[19,6,3], zf: i8[19]) {
    y[b: n, o: 19, i: w] = sum over [c: 6, t: 3] of
        if(1 <= i + t && i + t <= w, i32(x[b, c, i + t - 1]) - i32(zx[]), i32(0)) *
        (i32(f[o, c, t]) - i32(zf[o]))
    yield y
  })
  return %y
})",
       {{"n=2 w=21 %zx=131 %x=255,0,7,200,128,91,3"}, {"n=1 w=1 %zx=255"}}},
      {"factors_of_4_bit_blocks",
       R"(func @main(%x: f32[m,96]) {
  %q = random(u4[21,96])
  %zero = random(u4[21,3])
  %scale = random(f32[21,3])
  %y = compute(%x, %q, %zero, %scale,
               te = te(x: f32[m,96], q: u4[21,96], zero: u4[21,3], scale: f32[21,3]) {
    y[i: m, j: 21] = sum over [k: 96] of
        x[i, k] * ((f32(q[j, k]) - f32(zero[j, k // 32])) * scale[j, k // 32])
    yield y
  })
  return %y
})",
       {{"m=18"}, {"m=1"}, {"m=3"}, {"m=4"}}},
  };
}

}  // namespace

std::vector<Case> ContractionCases() {
  std::vector<Case> cases;
  for (const auto& group :
       {MatmulCases(), HalfCases("f16"), HalfCases("bf16"), ComputedFactorCases()}) {
    cases.insert(cases.end(), group.begin(), group.end());
  }
  for (const char* dtype : {"f16", "bf16", "f64", "i32", "i8"}) cases.push_back(MatmulOf(dtype));
  return cases;
}

}  // namespace heddle::conformance
