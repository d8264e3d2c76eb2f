// Simplify's rules for quantised tensors.

#include <string>
#include <string_view>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "passes/simplify/simplify.h"

namespace heddle::passes {
namespace {

using ir::ExpectRewrite;
using ir::ExpectUnchanged;

TEST(QuantizedTest, ScalesLeaveTheSumThroughATransposeAndTheWeightStaysNarrow) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: u8[n,3]) {
      %zx = constant(value = f32[] {7})
      %sx = constant(value = f32[] {0.5})
      %0 = cast(%x, to = f32)
      %1 = sub(%0, %zx)
      %a = mul(%1, %sx)
      %w = constant(value = i8[2,3] {1, 2, 3, 4, 5, 6})
      %zw = constant(value = f32[2,1] {0, 0})
      %sw = constant(value = f32[2,1] {2, 6})
      %2 = cast(%w, to = f32)
      %3 = sub(%2, %zw)
      %4 = mul(%3, %sw)
      %b = transpose(%4, perm = [1, 0])
      %y = matmul(%a, %b)
      return %y
    })",
                R"(
    func @f(%x: u8[n,3]) {
      %w = constant(value = i8[3,2] {1, 4, 2, 5, 3, 6})
      %0 = cast(%x, to = i32)
      %zx = constant(value = i32[] {7})
      %a = sub(%0, %zx)
      %b = cast(%w, to = i32)
      %scale = constant(value = f32[2] {1, 3})
      %sum = matmul(%a, %b)
      %1 = cast(%sum, to = f32)
      %y = mul(%1, %scale)
      return %y
    })");
}

TEST(QuantizedTest, FiltersScaleBecomesTheChannels) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: u8[1,3,9], %zero: u8[], %w: i8[2,3,3], %scale: f32[2,1,1]) {
      %0 = cast(%x, to = f32)
      %1 = cast(%zero, to = f32)
      %a = sub(%0, %1)
      %2 = cast(%w, to = f32)
      %b = mul(%2, %scale)
      %y = conv(%a, %b, groups = 1, strides = [1], dilations = [1], before = [1], after = [1])
      return %y
    })",
                R"(
    func @f(%x: u8[1,3,9], %zero: u8[], %w: i8[2,3,3], %scale: f32[2,1,1]) {
      %0 = cast(%x, to = i32)
      %1 = cast(%zero, to = i32)
      %a = sub(%0, %1)
      %b = cast(%w, to = i32)
      %s = reshape(%scale, shape = [2, 1])
      %sum = conv(%a, %b, groups = 1, strides = [1], dilations = [1], before = [1], after = [1])
      %2 = cast(%sum, to = f32)
      %y = mul(%2, %s)
      return %y
    })");
}

std::string Product(std::string_view depth, std::string_view zero, std::string_view scale_shape) {
  return absl::Substitute(R"(
    func @f(%x: u8[2,$0], %w: i8[$0,2], %scale: f32[$2]) {
      %0 = cast(%x, to = f32)
      %zero = constant(value = f32[] {$1})
      %a = sub(%0, %zero)
      %1 = cast(%w, to = f32)
      %b = mul(%1, %scale)
      %y = matmul(%a, %b)
      return %y
    })",
                          depth, zero, scale_shape);
}

TEST(QuantizedTest, SumStaysInFloatsUnlessIntegersAreExact) {
  ir::Module longest = ir::ParseModule(Product("33025", "255", "2"));
  EXPECT_TRUE(Simplify(longest).value());
  ExpectUnchanged(Simplify, Product("33026", "255", "2"));
  ExpectUnchanged(Simplify, Product("k", "255", "2"));
  ExpectUnchanged(Simplify, Product("2", "256", "2"));
  ExpectUnchanged(Simplify, Product("2", "0.5", "2"));
  ExpectUnchanged(Simplify, Product("2", "255", "2,1"));
}

// Applies `op` to %a, which is %x dequantised by `scale`, and quantises that by 0.25.
std::string Between(std::string_view op, std::string_view scale = "0.25") {
  return absl::Substitute(R"(
    func @f(%x: u8[1,2,8]) {
      %zero = constant(value = f32[] {3})
      %in = constant(value = f32[] {$1})
      %out = constant(value = f32[] {0.25})
      %0 = cast(%x, to = f32)
      %1 = sub(%0, %zero)
      %a = mul(%1, %in)
      %b = $0
      %2 = div(%b, %out)
      %3 = round(%2)
      %4 = add(%3, %zero)
      %y = cast(%4, to = u8)
      return %y
    })",
                          op, scale);
}

TEST(QuantizedTest, EqualParametersCancelAroundMovementAndMaxima) {
  for (const std::string_view op : {
           "reshape($0, shape = [4, 4])",
           "concat($0, $0, axis = 1)",
           R"(reduce($0, combiner = "max", axes = [2]))",
           R"(pool($0, combiner = "max", window = [3], strides = [2], dilations = [1],
                   before = [1], after = [2]))",
       }) {
    ExpectRewrite(Simplify, Between(absl::Substitute(op, "%a")),
                  absl::Substitute("func @f(%x: u8[1,2,8]) { %y = $0 return %y }",
                                   absl::Substitute(op, "%x")));
  }
}

TEST(QuantizedTest, MaximumStaysInFloatsIfTheScaleIsNegativeOrAWindowIsEmpty) {
  ExpectUnchanged(Simplify, Between(R"(reduce(%a, combiner = "max", axes = [2]))", "-0.25"));
  ExpectUnchanged(Simplify, Between(R"(pool(%a, combiner = "max", window = [3], strides = [1],
                                            dilations = [1], before = [3], after = [0]))",
                                    "0.5"));
}

TEST(QuantizedTest, UnequalScalesBecomeOneFactor) {
  ExpectRewrite(Simplify, Between(R"(reduce(%a, combiner = "add", axes = [2]))", "0.5"), R"(
    func @f(%x: u8[1,2,8]) {
      %zero = constant(value = f32[] {3})
      %0 = cast(%x, to = i32)
      %z = constant(value = i32[] {3})
      %1 = sub(%0, %z)
      %2 = reduce(%1, combiner = "add", axes = [2])
      %3 = cast(%2, to = f32)
      %factor = constant(value = f32[] {2})
      %4 = mul(%3, %factor)
      %5 = round(%4)
      %6 = add(%5, %zero)
      %y = cast(%6, to = u8)
      return %y
    })");
}

TEST(QuantizedTest, RequantizationDividesOnlyItsConstants) {
  ExpectRewrite(Simplify, R"(
    func @f(%sum: i32[n,2]) {
      %scale = constant(value = f32[2] {1, 3})
      %bias = constant(value = f32[2] {5, 7})
      %six = constant(value = f32[] {6})
      %out = constant(value = f32[] {4})
      %zero = constant(value = f32[] {0})
      %0 = cast(%sum, to = f32)
      %1 = mul(%0, %scale)
      %2 = add(%1, %bias)
      %3 = min(%2, %six)
      %4 = div(%3, %out)
      %5 = round(%4)
      %6 = add(%5, %zero)
      %y = cast(%6, to = i8)
      return %y
    })",
                R"(
    func @f(%sum: i32[n,2]) {
      %0 = cast(%sum, to = f32)
      %scale = constant(value = f32[2] {0.25, 0.75})
      %1 = mul(%0, %scale)
      %bias = constant(value = f32[2] {1.25, 1.75})
      %2 = add(%1, %bias)
      %limit = constant(value = f32[] {1.5})
      %3 = min(%2, %limit)
      %4 = round(%3)
      %y = cast(%4, to = i8)
      return %y
    })");
}

TEST(QuantizedTest, ProductOfCodesGetsOneFactor) {
  ExpectRewrite(Simplify, Between("mul(%a, %a)", "3"), R"(
    func @f(%x: u8[1,2,8]) {
      %zero = constant(value = f32[] {3})
      %factor = constant(value = f32[] {36})
      %0 = cast(%x, to = f32)
      %1 = sub(%0, %zero)
      %2 = mul(%1, %1)
      %3 = mul(%2, %factor)
      %4 = round(%3)
      %5 = add(%4, %zero)
      %y = cast(%5, to = u8)
      return %y
    })");
}

TEST(QuantizedTest, EachPieceOfAConcatenationGetsItsOwnFactor) {
  constexpr std::string_view kJoined = R"(
    func @f(%p: u8[3], %q: u8[5]) {
      %0 = cast(%p, to = f32)
      %2 = cast(%q, to = f32)
      %of_p = constant(value = f32[] {$0})
      %1 = mul(%0, %of_p)
      %of_q = constant(value = f32[] {$1})
      %3 = mul(%2, %of_q)
      %4 = concat(%1, %3, axis = 0)
      $2
      %y = cast(%5, to = u8)
      return %y
    })";
  ExpectRewrite(
      Simplify,
      absl::Substitute(kJoined, 2, 3,
                       "%out = constant(value = f32[] {4}) %d = div(%4, %out) %5 = round(%d)"),
      absl::Substitute(kJoined, 0.5, 0.75, "%5 = round(%4)"));
}

TEST(QuantizedTest, OtherFloatsAreStillDivided) {
  ExpectUnchanged(Simplify, Between("exp(%a)", "0.5"));
}

}  // namespace
}  // namespace heddle::passes
