#include "tests/conformance/case.h"

namespace heddle::conformance {

std::vector<Case> MovementCases() {
  std::vector<Case> cases = {
      {"transpose",
       R"(func @main(%x: f32[n,m], %y: i8[n,3,m]) {
  %a = transpose(%x, perm = [1, 0])
  %b = transpose(%y, perm = [2, 0, 1])
  return %a, %b
})",
       {{"n=37 m=70"}, {"n=1 m=9"}, {"n=0 m=2"}}},
      {"reshape",
       R"(func @main(%x: f32[n,6,m]) {
  %a = transpose(%x, perm = [1, 0, 2])
  %b = reshape(%a, shape = [2, m * 3, n])
  %c = transpose(%b, perm = [0, 2, 1])
  %d = reshape(%c, shape = [n * m * 6])
  return %d
})",
       {{"n=5 m=7"}, {"n=1 m=1"}, {"n=0 m=3"}, {"n=3 m=0"}}},
      {"reshape_that_may_not_fit",
       R"(func @main(%x: f32[n]) {
  %y = reshape(%x, shape = [n // 4, 4]) from "quads"
  return %y
})",
       {{"n=12"}, {"n=13", "quads.*numbers of elements differ"}, {"n=4"}}},
      {"slice",
       R"(func @main(%x: f32[n,m]) {
  %reversed = slice(%x, starts = [0, m - 1], steps = [1, -1], shape = [n, m])
  %strided = slice(%x, starts = [1, 0], steps = [2, 3], shape = [n // 2, (m + 2) // 3])
  %inner = slice(%x, starts = [0, 1], steps = [1, 1], shape = [n, max(m - 2, 0)])
  return %reversed, %strided, %inner
})",
       {{"n=5 m=53"}, {"n=1 m=1"}, {"n=2 m=0"}}},
      {"broadcast",
       R"(func @main(%x: i16[n,1], %y: f64[k]) {
  %a = broadcast(%x, shape = [2, n, 19])
  %b = broadcast(%y, shape = [n, 11]) from "repeat"
  return %a, %b
})",
       {{"n=3 k=11"}, {"n=3 k=2", "repeat.*does not broadcast"}, {"n=1 k=1"}}},
      {"concat",
       R"(func @main(%x: f32[n,m], %y: f32[n,3], %z: f32[k,m]) {
  %minus = neg(%y)
  %none = constant(value = f32[0] {})
  %empty = broadcast(%none, shape = [n, 0])
  %columns = concat(%y, %x, %empty, %minus, %x, axis = 1)
  %rows = concat(%x, %z, axis = 0)
  return %columns, %rows
})",
       {{"n=3 m=21 k=2"}, {"n=0 m=4 k=1"}, {"n=2 m=0 k=0"}}},
      {"pad",
       R"(func @main(%x: f32[n,m], %value: f32[]) {
  %zero = constant(value = f32[] {0})
  %framed = pad(%x, %value, before = [1, 2], after = [2, 19])
  %shifted = pad(%x, %zero, before = [0, -1], after = [n, 3])
  return %framed, %shifted
})",
       {{"n=3 m=37"}, {"n=1 m=1"}, {"n=0 m=0"}}},
      {"sizes_and_iota",
       R"(func @main(%x: f32[n,m]) {
  %sizes = sizes(values = [n, m, n * m - 7, (n - 9) // 2, (m - 50) % 3, min(n, m)], shape = [2, 3])
  %iota = iota(extent = [n + m])
  return %sizes, %iota
})",
       {{"n=4 m=33"}, {"n=0 m=0"}}},
      {"gather_rows",
       R"(func @main(%i: i64[2,n]) {
  %table = random(f32[10,37])
  %y = gather(%table, %i, axis = 0) from "lookup"
  return %y
})",
       {{"n=7"},
        {"n=7 %i=0,1,2,10", "lookup.*out of range"},
        {"n=1 %i=-11", "lookup.*out of range"},
        {"n=1 %i=1e15", "lookup.*out of range"},
        {"n=1 %i=-9223372036854775808", "lookup.*out of range"},
        {"n=1 %i=4294967296", "lookup.*out of range"},
        {"n=2 %i=-10,9"},
        {"n=0"}}},
      {"gather_columns",
       R"(func @main(%x: f32[3,m], %i: i32[n], %j: u8[]) {
  %y = gather(%x, %i, axis = 1) from "columns"
  %z = gather(%x, %j, axis = 0)
  return %y, %z
})",
       {{"n=21 m=10 %j=2"},
        {"n=21 m=2 %i=0,1,-2,2 %j=0", "columns.*out of range"},
        {"n=1 m=0 %i=0 %j=0", "columns.*out of range"},
        {"n=3 m=1 %i=0,-1 %j=1"}}},
      {"gather_elements",
       R"(func @main(%x: f16[10,21], %i: i64[n,19]) {
  %a = gather_elements(%x, %i, axis = 0) from "down"
  %b = gather_elements(%x, %i, axis = 1)
  return %a, %b
})",
       {{"n=5"}, {"n=5 %i=1,2,3,4,5,6,10", "down.*out of range"}, {"n=1"}}},
      {"gather_nd",
       R"(func @main(%x: f32[10,11,13], %i: i64[10,n,2]) {
  %a = gather_nd(%x, %i, batch_dims = 0)
  %b = gather_nd(%x, %i, batch_dims = 1) from "batched"
  return %a, %b
})",
       {{"n=3"}, {"n=1 %i=11,0", "out of range"}, {"n=0"}}},
      {"repeated_pixels",
       R"(func @main(%x: f32[2,h,w]) {
  %y, %z = compute(%x, te = te(x: f32[2,h,w]) {
    y[c: 2, i: h * 2, j: w * 2] = x[c, i // 2, j // 2]
    z[c: 2, i: h, j: w * 3 // 2] = x[c, i, j * 2 // 3]
    yield y, z
  })
  return %y, %z
})",
       {{"h=3 w=41"}, {"h=1 w=1"}, {"h=2 w=0"}}},
      {"mirrored_border",
       R"(func @main(%x: f32[h,w]) {
  %y = compute(%x, te = te(x: f32[h,w]) {
    y[i: h, j: w + 4] = x[i, select(j < 2, 2 - j, select(j < w + 2, j - 2, 2 * w - j))]
    yield y
  })
  return %y
})",
       {{"h=3 w=70"}, {"h=2 w=3"}, {"h=1 w=16"}}},
      {"every_few_columns",
       R"(func @main(%x: f32[n,m], %y: u8[n,m]) {
  %a = slice(%x, starts = [0, 1], steps = [1, 2], shape = [n, m // 2])
  %b = slice(%x, starts = [0, m - 1], steps = [1, -4], shape = [n, (m + 3) // 4])
  %c = slice(%y, starts = [0, 2], steps = [1, 3], shape = [n, m // 3])
  return %a, %b, %c
})",
       {{"n=2 m=131"}, {"n=1 m=32"}, {"n=3 m=3"}}},
      {"outputs_that_are_not_computed",
       R"(func @main(%x: f32[n], %unused: i8[2]) {
  %c = random(i32[3])
  %y = neg(%x)
  return %x, %c, %y, %y, %x
})",
       {{"n=5"}, {"n=0"}}},
  };
  for (Case& test : cases) test.accuracy = Accuracy::kExact;
  return cases;
}

}  // namespace heddle::conformance
