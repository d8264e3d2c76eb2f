// Contractions of bytes, 16-bit floats and 4-bit weights, as the importer and --precision spell
// them. Where floats are rounded to codes, the scales are powers of two, so that the reference's
// float sums are exact too.

#include <algorithm>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

std::string ConstantOf(std::string_view dtype, const std::vector<int>& shape,
                       absl::FunctionRef<int(int place, int size)> byte) {
  int size = 1;
  for (const int extent : shape) size *= extent;
  std::vector<int> elements(size);
  for (int i = 0; i < size; ++i) elements[i] = byte(i, size) - (dtype == "i8" ? 128 : 0);
  return absl::Substitute("constant(value = $0[$1] {$2})", dtype, absl::StrJoin(shape, ","),
                          absl::StrJoin(elements, ", "));
}

// A constant of bytes that span their type. It starts with runs of the type's ends, whose products
// overflow any 16-bit sum.
std::string Bytes(std::string_view dtype, const std::vector<int>& shape) {
  return ConstantOf(dtype, shape, [](int i, int size) {
    return i < size / 4 ? 0 : i < size / 2 ? 255 : (i * 89 + i / 7) % 256;
  });
}

// Bytes that are mostly near the middle, as trained weights are, with a few at each end.
std::string TrainedBytes(std::string_view dtype, const std::vector<int>& shape) {
  std::mt19937 random;
  return ConstantOf(dtype, shape, [&](int, int) {
    if (random() % 512 == 0) return random() % 2 == 0 ? 0 : 255;
    int byte = 128 - 3 * 26;
    for (int i = 0; i < 3; ++i) byte += static_cast<int>(random() % 53);
    return byte;
  });
}

// Runs on each end of a type against the other as the zero point, and on a mixture.
std::vector<Run> ByteRuns(std::string_view dtype, std::string_view sizes,
                          std::string_view other_sizes) {
  const int low = dtype == "i8" ? -128 : 0;
  const int high = low + 255;
  const std::string mixed =
      absl::StrJoin({high, high, low, low + 1, low + 128, high - 3, low + 77}, ",");
  return {{absl::Substitute("$0 %x=$1 %zx=$2", sizes, high, low)},
          {absl::Substitute("$0 %x=$1 %zx=$2", sizes, low, high)},
          {absl::Substitute("$0 %x=$1 %zx=$2", sizes, mixed, low + 131)},
          {absl::Substitute("$0 %x=$1 %zx=$2", other_sizes, mixed, low + 5)}};
}

// `product` combines %a and %b, which are the codes less their zero points, or %wide for weights
// that have none.
Case Integers(std::string_view name, std::string_view x, std::string_view w,
              const std::vector<int>& w_shape, const std::vector<int>& zero_shape,
              std::string_view product, std::string_view sizes, std::string_view other_sizes,
              decltype(Bytes) weights = Bytes) {
  const std::string_view dtype = x.substr(0, 2);
  return {absl::StrCat(name, "_", dtype, "_", w),
          absl::Substitute(R"(func @main(%x: $0, %zx: $1[]) {
  %w = $2
  %zw = $3
  %0 = cast(%x, to = i32)
  %1 = cast(%zx, to = i32)
  %a = sub(%0, %1)
  %wide = cast(%w, to = i32)
  %2 = cast(%zw, to = i32)
  %b = sub(%wide, %2)
  %y = $4
  return %y
})",
                           x, dtype, weights(w, w_shape), Bytes(w, zero_shape), product),
          ByteRuns(dtype, sizes, other_sizes)};
}

Case Conv(std::string_view name, std::string_view x, std::string_view w,
          const std::vector<int>& filters, std::string_view weights, int stride, int groups) {
  const std::string conv = absl::Substitute(
      "conv(%a, $0, groups = $1, strides = [$2, $2], dilations = [1, 1], before = [$3, $3], "
      "after = [$3, $3])",
      weights, groups, stride, filters.back() / 2);
  return Integers(absl::StrCat("conv_", name), x, w, filters, {filters[0], 1, 1, 1}, conv, "h=7",
                  "h=1");
}

std::vector<Case> IntegerCases() {
  std::vector<Case> cases;
  for (const char* x : {"u8[m,67]", "i8[m,67]"}) {
    for (const char* w : {"u8", "i8"})
      cases.push_back(Integers("matmul", x, w, {67, 37}, {37}, "matmul(%a, %b)", "m=13", "m=1"));
  }
  cases.push_back(Integers("matmul_symmetric", "u8[m,128]", "i8", {128, 48}, {48},
                           "matmul(%a, %wide)", "m=24", "m=3"));
  cases.push_back(Integers("matmul_of_many_tiles", "u8[m,200]", "i8", {200, 290}, {290},
                           "matmul(%a, %b)", "m=161", "m=33"));
  cases.push_back(
      Integers("matmul_of_one_term", "u8[m,1]", "i8", {1, 9}, {9}, "matmul(%a, %b)", "m=5", "m=0"));
  cases.push_back(Integers("matmul_of_weights_on_the_left", "i8[21,n]", "u8", {11, 21}, {11, 1},
                           "matmul(%b, %a)", "n=35", "n=1"));
  cases.push_back(
      Integers("matmul_of_inputs", "u8[m,19,19]", "i8", {1}, {1}, "matmul(%a, %a)", "m=3", "m=1"));
  cases.push_back(Conv("padded", "u8[2,5,h,11]", "i8", {19, 5, 3, 3}, "%b", 1, 1));
  cases.push_back(Conv("symmetric", "i8[1,16,h,9]", "i8", {32, 16, 3, 3}, "%wide", 1, 1));
  cases.push_back(Conv("of_three_channels", "u8[1,3,h,22]", "i8", {18, 3, 7, 7}, "%wide", 2, 1));
  cases.push_back(Conv("pointwise", "u8[1,21,h,9]", "u8", {35, 21, 1, 1}, "%b", 2, 1));
  cases.push_back(Conv("grouped", "i8[1,9,h,7]", "u8", {18, 3, 3, 3}, "%b", 1, 3));
  cases.push_back(Conv("of_wide_groups", "u8[2,18,h,7]", "u8", {48, 6, 3, 3}, "%b", 2, 3));
  cases.push_back(Conv("of_pointwise_groups", "i8[1,32,h,7]", "i8", {16, 16, 1, 1}, "%wide", 1, 2));
  cases.push_back(
      Integers("conv_of_some_channels", "u8[1,m,6,24]", "u8", {16, 16, 3, 3}, {16, 1, 1, 1},
               R"(slice(%a, starts = [0, 0, 0, 0], steps = [1, 1, 1, 1], shape = [1, m, 6, 16])
  %image = transpose(%y, perm = [0, 3, 1, 2])
  %sums = conv(%image, %b, groups = 1, strides = [1, 1], dilations = [1, 1], before = [0, 0],
               after = [0, 0]))",
               "m=7", "m=3"));
  absl::StrReplaceAll({{"return %y", "return %sums"}}, &cases.back().text);
  cases.push_back(Conv("depthwise", "u8[1,19,h,12]", "i8", {19, 1, 3, 3}, "%b", 2, 19));
  return cases;
}

// AVX2 sums these in pairs of steps. The last runs have both ends of a byte in every arrangement.
std::vector<Case> TrainedCases() {
  const auto matmul = [](std::string_view name, std::string_view x, std::string_view w,
                         const std::vector<int>& shape, std::string_view product) {
    return Integers(absl::StrCat("trained_", name), x, w, shape, {shape.back()}, product, "m=141",
                    "m=3", TrainedBytes);
  };
  const auto conv = [](std::string_view name, std::string_view x, std::string_view w,
                       const std::vector<int>& filters, int stride, int dilation, int groups) {
    return Integers(absl::StrCat("trained_conv_", name), x, w, filters, {filters[0], 1, 1, 1},
                    absl::Substitute("conv(%a, %b, groups = $0, strides = [$1, $1], dilations = "
                                     "[$2, $2], before = [$3, 0], after = [0, $3])",
                                     groups, stride, dilation, filters.back() - 1),
                    "m=7", "m=5", TrainedBytes);
  };
  std::vector<Case> cases = {
      matmul("symmetric", "u8[m,600]", "i8", {600, 32}, "matmul(%a, %wide)"),
      matmul("of_many_panels", "i8[m,131]", "u8", {131, 88}, "matmul(%a, %b)"),
      matmul("in_heads", "u8[m,128]", "i8", {128, 48},
             "matmul(%a, %b) %heads = reshape(%y, shape = [m, 4, 12]) "
             "%turned = transpose(%heads, perm = [1, 0, 2])"),
      conv("strided", "u8[m,16,9,11]", "i8", {40, 16, 3, 3}, 2, 1, 1),
      conv("of_any_size", "i8[1,18,m,m]", "u8", {32, 18, 3, 2}, 1, 2, 1),
      conv("of_three_channels", "u8[1,3,m,22]", "i8", {32, 3, 7, 7}, 2, 1, 1),
      conv("pointwise", "u8[1,130,m,9]", "i8", {32, 130, 1, 1}, 2, 1, 1),
      conv("grouped", "u8[1,32,m,7]", "i8", {64, 16, 3, 3}, 2, 1, 2)};
  cases[2].text = absl::StrReplaceAll(cases[2].text, {{"return %y", "return %turned"}});
  std::mt19937 random;
  for (Case& c : cases) {
    const int low = c.name.find("_i8_") == std::string::npos ? 0 : -128;
    std::vector<int> ends(997);
    for (int& end : ends) end = low + (random() % 2 == 0 ? 0 : 255);
    for (const char* size : {"m=6", "m=17"})
      c.runs.push_back({absl::StrCat(size, " %x=", absl::StrJoin(ends, ","))});
  }
  return cases;
}

// Defines %NAME as %NAME_codes dequantised by %scale and %zero.
std::string Dequantize(std::string_view name) {
  return absl::Substitute(R"(
  %$0_wide = cast(%$0_codes, to = f32)
  %$0_centered = sub(%$0_wide, %zero)
  %$0 = mul(%$0_centered, %scale))",
                          name);
}

// Defines %NAME_codes from %NAME_exact, and %NAME from those.
std::string Requantize(std::string_view name, std::string_view dtype) {
  return absl::Substitute(R"(
  %$0_scaled = div(%$0_exact, %scale)
  %$0_rounded = round(%$0_scaled)
  %$0_shifted = add(%$0_rounded, %zero)
  %$0_codes = cast(%$0_shifted, to = $1)$2)",
                          name, dtype, Dequantize(name));
}

// A residual block, a max pool and a sum, with a quantisation and dequantisation after each op.
Case Block(std::string_view dtype, int zero) {
  constexpr std::string_view kWindow =
      "strides = [1, 1], dilations = [1, 1], before = [1, 1], after = [1, 1]";
  return {absl::StrCat("requantized_block_", dtype),
          absl::Substitute(R"(func @main(%x_codes: $0[n,4,6,9]) {
  %scale = constant(value = f32[] {0.25})
  %zero = constant(value = f32[] {$1})$2
  %q = $3
  %steps = constant(value = f32[4,1,1,1] {0.001953125, 0.0009765625, 0.00390625, 0.0625})
  %wide = cast(%q, to = f32)
  %w = mul(%wide, %steps)
  %bias = constant(value = f32[4,1,1] {0.125, -3, 7.5, 0})
  %sum = conv(%x, %w, groups = 1, $4)
  %a_exact = add(%sum, %bias)$5
  %b_exact = add(%a, %x)$6
  %c_exact = pool(%b, combiner = "max", window = [3, 3], $4)$7
  %total = reduce(%c, combiner = "add", axes = [2, 3])
  return %b_codes, %c_codes, %total
})",
                           dtype, zero, Dequantize("x"), Bytes("i8", {4, 4, 3, 3}), kWindow,
                           Requantize("a", dtype), Requantize("b", dtype), Requantize("c", dtype)),
          {{"n=2 %x_codes=127,0,31,100,2,64,9"}, {"n=1"}},
          Accuracy::kExact};
}

// Every kind of float, and ties in particular, to codes and back.
Case Codes(std::string_view dtype, int zero) {
  return {absl::StrCat("codes_", dtype),
          absl::Substitute(R"(func @main(%x_exact: f32[$0]) {
  %scale = constant(value = f32[] {0.5})
  %zero = constant(value = f32[] {$1})$2
  %y_exact = neg(%x_exact)$3
  return %x_codes, %y
})",
                           kExtremeCount, zero, Requantize("x", dtype), Requantize("y", dtype)),
          {{}, {"%x_exact=0.25,0.75,-0.25,-0.75,-0.1,63.75,-64.25,127.75"}},
          Accuracy::kExact,
          Fill::kExtreme};
}

// Both kinds of contraction with operands that are rounded to `dtype`.
Case Rounded(std::string_view dtype) {
  return {absl::StrCat("rounded_to_", dtype),
          absl::Substitute(R"(func @main(%x: f32[m,7,5,9]) {
  %half = cast(%x, to = $0)
  %image = cast(%half, to = f32)
  %f = random($0[19,7,3,3])
  %filters = cast(%f, to = f32)
  %y = conv(%image, %filters, groups = 1, strides = [1, 1], dilations = [1, 1], before = [1, 1],
            after = [1, 1])
  %flat = reshape(%half, shape = [m, 315])
  %rows = cast(%flat, to = f32)
  %w = random($0[315,37])
  %weights = cast(%w, to = f32)
  %z = matmul(%rows, %weights)
  return %y, %z
})",
                           dtype),
          {{"m=9"}, {"m=1"}, {"m=2"}}};
}

// Weights with a row for each of 45 results, in blocks. `zero` is %zeros or %middle.
Case Blocks(std::string_view dtype, int depth, int block, std::string_view zero) {
  const int blocks = (depth + block - 1) / block;
  const auto per_block = [&](std::string_view name, std::string_view type) {
    return absl::Substitute(R"(
  %stored_$0 = random($1[45,$2])
  %$0 = compute(%stored_$0, te = te(x: $1[45,$2]) {
    y[i: 45, k: $3] = x[i, k // $4]
    yield y
  }))",
                            name, type, blocks, depth, block);
  };
  return {
      absl::StrCat("blocks_of_", block, "_", dtype, "_", depth),
      absl::Substitute(R"(func @main(%x: f32[m,$1]) {
  %q = random($0[45,$1])$2$3
  %zeros = cast(%codes, to = f32)
  %middle = constant(value = f32[] {8})
  %wide = cast(%q, to = f32)
  %centered = sub(%wide, $4)
  %rows = mul(%centered, %scales)
  %w = transpose(%rows, perm = [1, 0])
  %y = matmul(%x, %w)
  return %y
})",
                       dtype, depth, per_block("scales", "f32"), per_block("codes", dtype), zero),
      {{"m=1"}, {"m=2"}, {"m=5"}, {"m=70"}, {"m=0"}}};
}

// Signed bytes by weights, where both have a scale for each block of 32. `zero` is as for Blocks.
Case ScaledBlocks(std::string_view dtype, std::string_view zero) {
  return {absl::StrCat("scaled_blocks_", dtype, "_", zero.substr(1)),
          absl::Substitute(R"(func @main(%a: i8[m,96], %steps: f32[m,3]) {
  %x = compute(%a, %steps, te = te(a: i8[m,96], s: f32[m,3]) {
    y[i: m, k: 96] = f32(a[i, k]) * s[i, k // 32]
    yield y
  })
  %q = random($0[45,96])
  %codes = random($0[45,3])
  %zeros = cast(%codes, to = f32)
  %eight = constant(value = f32[] {8})
  %middle = broadcast(%eight, shape = [45, 3])
  %scales = random(f32[45,3])
  %wide = cast(%q, to = f32)
  %w = compute(%wide, $1, %scales, te = te(q: f32[45,96], z: f32[45,3], s: f32[45,3]) {
    y[k: 96, j: 45] = (q[j, k] - z[j, k // 32]) * s[j, k // 32]
    yield y
  })
  %y = matmul(%x, %w)
  return %y
})",
                           dtype, zero),
          {{"m=1"}, {"m=2"}, {"m=5"}, {"m=70"}, {"m=0"}}};
}

}  // namespace

std::vector<Case> QuantizedCases() {
  std::vector<Case> cases = IntegerCases();
  std::ranges::move(TrainedCases(), std::back_inserter(cases));
  cases.insert(cases.end(), {Codes("u8", 77), Codes("i8", -3), Block("u8", 77), Block("i8", -128),
                             Rounded("bf16"), Rounded("f16"), Blocks("u4", 128, 32, "%middle"),
                             Blocks("u4", 96, 16, "%zeros"), Blocks("i4", 75, 32, "%zeros"),
                             Blocks("u8", 64, 32, "%zeros"), Blocks("i8", 72, 16, "%middle")});
  cases.insert(cases.end(), {ScaledBlocks("u4", "%middle"), ScaledBlocks("u4", "%zeros"),
                             ScaledBlocks("u8", "%middle")});
  return cases;
}

}  // namespace heddle::conformance
