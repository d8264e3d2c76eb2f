// The narrow types and strings. The interpreter has them as they are, and other targets get the
// arithmetic on bits that ir/kernel/legalize.h makes of them.

#include <array>
#include <span>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

constexpr auto kNarrow = std::to_array<std::string_view>(
    {"i2", "i4", "u2", "u4", "f4e2m1", "f8e4m3fn", "f8e4m3fnuz", "f8e5m2", "f8e5m2fnuz", "f8e8m0"});

// `start` opens a function and defines %x, which is then cast to each of `types`.
Case Casts(std::string name, std::string start, std::span<const std::string_view> types) {
  std::string results;
  for (const std::string_view to : types) {
    absl::SubstituteAndAppend(&start, "\n  %$0 = cast(%x, to = $0)", to);
    absl::SubstituteAndAppend(&results, "$0%$1 as $1", results.empty() ? "" : ", ", to);
  }
  return {.name = std::move(name),
          .text = absl::StrCat(start, "\n  return ", results, "\n}"),
          .accuracy = Accuracy::kExact,
          .fill = Fill::kExtreme};
}

// The input is long enough to hold every byte, at any width.
Case CastsFrom(std::string_view dtype, std::span<const std::string_view> types) {
  return Casts(absl::StrCat("from_", dtype),
               absl::Substitute("func @main(%x: $0[$1]) {", dtype, 4 * 256 + 1), types);
}

// Every f32 with four bits of mantissa, and its neighbours in `dtype`. That is each narrow float
// and each tie between two. Reading an input keeps it from being folded.
Case Ties(std::string_view dtype, std::string_view bits) {
  Case test = Casts(absl::StrCat("ties_", dtype),
                    absl::Substitute(R"(func @main(%step: i32[3]) {
  %x = compute(%step, te = te(step: i32[3]) {
    x[i: 8192, j: 3] =
        bitcast($0, bitcast($1, $0(bitcast(f32, shl(u32(i), u32(19))))) + $1(step[j]))
    yield x
  }))",
                                     dtype, bits),
                    kNarrow);
  test.runs = {{"%step=-1,0,1"}};
  return test;
}

Case Movement(std::string_view dtype) {
  return {absl::StrCat("movement_", dtype),
          absl::Substitute(R"(func @main(%x: $0[n,m], %y: $0[n,4], %c: bool[m], %i: i64[3]) {
  %one = constant(value = $0[] {1})
  %t = transpose(%x, perm = [1, 0])
  %joined = concat(%x, %y, axis = 1)
  %padded = pad(%y, %one, before = [1, 3], after = [0, 1])
  %chosen = select(%c, %x, %one)
  %picked = gather(%y, %i, axis = 1) from "pick"
  %corner = slice(%padded, starts = [n, 5], steps = [1, 1], shape = [1, 1])
  %scalar = reshape(%corner, shape = [])
  return %t, %joined, %padded, %chosen, %picked, %scalar
})",
                           dtype),
          {{"n=5 m=7 %i=3,0,-2"},
           {"n=1 m=1 %i=1"},
           {"n=0 m=3 %i=1"},
           {"n=2 m=0 %i=1"},
           {"n=3 m=2 %i=0,4", "pick.*out of range"},
           {"n=131 m=203 %i=2"}},
          Accuracy::kExact};
}

// A block-quantised weight, as language models store theirs. `depth` is a multiple of 8.
Case QuantisedMatmul(std::string_view dtype, int depth, int columns) {
  return {absl::StrCat("matmul_", dtype, "_", columns),
          absl::Substitute(R"(func @main(%x: f32[n,$1]) {
  %q = random($0[$3,8,$2])
  %scales = random(f32[$3,1,$2])
  %wide = cast(%q, to = f32)
  %scaled = mul(%wide, %scales)
  %w = reshape(%scaled, shape = [$1, $2])
  %y = matmul(%x, %w)
  return %y
})",
                           dtype, depth, columns, depth / 8),
          {{"n=9"}, {"n=1"}}};
}

std::vector<Case> WrittenCases() {
  return {
      {"narrow_state",
       R"(func @main(%x: u4[n,9]) {
  %y, %at = compute(%x, te = te(x: u4[n,9]) {
    last[i: n] = reduce over [k: 9] with (a = u4(3), at = -1), (b, bt) ->
        (select(at < bt, b, a), max(at, bt)) where i32(x[i, k]) < i32(2) of x[i, k], k
    yield last.0, last.1
  })
  return %y, %at
})",
       {{"n=37"}, {"n=2"}}},
      {"strings",
       R"(func @main(%i: i64[n], %c: bool[n]) {
  %words = constant(value = string[4] {"warp", "", "weft", "naïve"})
  %weft = constant(value = string[] {"weft"})
  %picked = gather(%words, %i, axis = 0)
  %chosen = select(%c, %picked, %weft)
  %is_weft = eq(%picked, %weft)
  return %chosen, %is_weft
})",
       {{"n=37 %i=0,1,2,3,-2"}, {"n=0"}}},
  };
}

}  // namespace

std::vector<Case> NarrowCases() {
  constexpr auto kSome = std::to_array<std::string_view>({"f32", "f16", "i64", "f8e5m2", "i4"});
  std::vector<Case> cases = WrittenCases();
  for (const std::string_view dtype : kNarrow) cases.push_back(CastsFrom(dtype, kSome));
  for (const char* dtype : {"bf16", "i64", "bool"}) cases.push_back(CastsFrom(dtype, kNarrow));
  cases.push_back(Ties("f32", "u32"));
  cases.push_back(Ties("f64", "u64"));
  for (const char* dtype : {"i4", "u2", "f8e4m3fn"}) cases.push_back(Movement(dtype));
  cases.push_back(QuantisedMatmul("i4", 64, 48));
  cases.push_back(QuantisedMatmul("f4e2m1", 24, 37));
  return cases;
}

}  // namespace heddle::conformance
