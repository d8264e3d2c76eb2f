#include "ir/transforms/guard_reads.h"

#include <string>
#include <string_view>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "ir/text/printer.h"

namespace heddle::ir {
namespace {

Module ModuleWith(std::string_view computes) {
  return ParseModule(absl::Substitute(R"(
    func @f(%x: f32[n], %k: i64[m]) {
      %y = compute(%x, %k, te = te(x: f32[n], k: i64[m]) { $0 yield y })
      return %y
    })",
                                      computes));
}

void ExpectGuarded(std::string_view before, std::string_view after) {
  Module module = ModuleWith(before);
  GuardReads(module);
  EXPECT_EQ(Print(module), Print(ModuleWith(after)));
}

TEST(GuardReadsTest, ReadsThatAreKnownToBeInBoundsStay) {
  for (const std::string_view computes : {
           "y[i: n] = x[n - 1 - i]",
           "y[i: n] = if(0 < i, x[i - 1], f32(0))",
           "y[i: n + m] = if(i < n, x[i], f32(k[i - n]))",
           "y[i: m] = if(0 <= k[i] && k[i] < n, x[k[i]], f32(0))",
           "y[i: n] = sum over [j: 3] where i + j < n of x[i + j]",
           "require n == m else \"differ\" y[i: m] = x[i]",
       }) {
    ExpectGuarded(computes, computes);
  }
}

TEST(GuardReadsTest, AnyOtherReadFailsWhereItIsOutside) {
  const auto expect = [](std::string_view before, std::string_view after) {
    ExpectGuarded(before,
                  absl::Substitute(after, R"(fail(f32, "an index is out of range for x"))"));
  };
  expect("y[i: m] = x[i]", "y[i: m] = if(i < n, x[i], $0)");
  expect("y[i: m] = x[k[i]]", "y[i: m] = if(0 <= k[i] && k[i] < n, x[k[i]], $0)");
  expect("y[] = sum over [j: m] of x[j]", "y[] = sum over [j: m] of if(j < n, x[j], $0)");
  // A select evaluates both of its values, and a test covers only the paths through it.
  expect("y[i: m] = select(i < n, x[i], f32(0))",
         "y[i: m] = select(i < n, if(i < n, x[i], $0), f32(0))");
  expect("y[i: m] = if(i < n, x[i], f32(0)) + x[i]",
         "y[i: m] = if(i < n, if(i < n, x[i], $0), f32(0)) + if(i < n, x[i], $0)");
}

}  // namespace
}  // namespace heddle::ir
