#include "ir/text/parser.h"

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/text/printer.h"

namespace heddle::ir {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// The printed module, or the error.
std::string Read(std::string_view text, const std::map<std::string, int64_t>& fixed_dims = {}) {
  const absl::StatusOr<Module> module = Parse(text, OpRegistry(), fixed_dims);
  return module.ok() ? Print(*module) : std::string(module.status().message());
}

// Reads `nodes` as the second line of a function.
std::string ReadNodes(std::string_view nodes) {
  return Read(absl::StrCat("func @f(%x: f32[n,3], %c: bool[]) {\n", nodes, "\nreturn }"));
}

// Reads `computes`, which must define `y`, as the third line.
std::string ReadComputes(std::string_view computes) {
  return ReadNodes(
      absl::StrCat("%y = compute(%x, te = te(x: f32[n,3]) {\n", computes, " yield y })"));
}

TEST(ParserTest, OperatorsHaveTheirUsualPrecedence) {
  EXPECT_THAT(Read("func @f(%x: f32[20 - 3 - 2, 2 + 3 * 4, -7 // 2 * -1, -7%4, (1 + 2) * 3]) "
                   "{ return }"),
              HasSubstr("f32[15,14,4,1,9]"));
  EXPECT_THAT(ReadComputes("y[i: n] = i > 1 || i >= n && i != 7"),
              HasSubstr("= 1 < i || n <= i && !(i == 7)\n"));
}

TEST(ParserTest, FixedDimensionsReadAsConstants) {
  EXPECT_THAT(Read("func @f(%x: f32[n,m]) { %y = reshape(%x, shape = [n * m]) return %y }",
                   {{"n", 2}, {"m", 5}}),
              HasSubstr("%0: f32[10] = reshape(%x, shape = [10])"));
  EXPECT_THAT(Read("func @f() { return } func @g(%x: f32[n]) { return }", {{"n", 2}}),
              HasSubstr("@g(%x: f32[n])"));
}

TEST(ParserTest, LineEndingsTabsAndAByteOrderMarkChangeNothing) {
  const std::string text = "# A note.\nfunc @f(%x: f32[2]) {\n %y = exp(%x) # more\n return %y\n}";
  const std::string expected = Read(text);
  ASSERT_THAT(expected, StartsWith("func"));
  EXPECT_EQ(Read(absl::StrReplaceAll(text, {{"\n", "\r\n"}, {" ", "\t"}})), expected);
  EXPECT_EQ(Read("\xEF\xBB\xBF" + text), expected);
  EXPECT_THAT(Read("\xEF\xBB\xBF\r\n\t\"é\" ?"), StartsWith("2:6: unexpected character '?'"));
}

TEST(ParserTest, ReportsMistakesInTheGraph) {
  EXPECT_EQ(Read(""), "1:1: expected `func`, but found the end of the text");
  EXPECT_EQ(Read("func @f(%x) {"), "1:11: expected `:` and the parameter's type, but found `)`");
  EXPECT_THAT(Read("func @f(%x: f32[-1]) {"), StartsWith("1:17: a dimension cannot be negative"));
  EXPECT_THAT(Read("func @f(%x: f32[2 * n]) { return }"), StartsWith("1:1: the symbol n is not"));
  EXPECT_EQ(ReadNodes("%y = exp(%z)"), "2:10: %z is not defined here");
  EXPECT_EQ(ReadNodes("%x = exp(%x)"), "2:1: %x is already defined");
  EXPECT_THAT(ReadNodes("%y = epx(%x)"), StartsWith("2:6: there is no op `epx`"));
  EXPECT_THAT(ReadNodes("%y = matmul(%x, %x, %x)"), StartsWith("2:6: matmul takes 2 operands"));
  EXPECT_EQ(ReadNodes("%y: f32[3] = exp(%x)"), "2:1: %y is stated to be f32[3], but is f32[n,3]");
  EXPECT_EQ(ReadNodes("%y, %z = exp(%x)"), "2:10: this exp has 1 result(s), but the text names 2");
  EXPECT_EQ(ReadNodes("%y = transpose(%x, axes = [1, 0])"),
            "2:20: transpose has no attribute `axes`; it takes perm");
  EXPECT_EQ(ReadNodes("%y = cast(%x, to = i8, to = i8)"), "2:24: `to` is given twice");
  EXPECT_EQ(ReadNodes("%y = exp(%x) from \"a"),
            "2:19: this string has no closing quote on its line");
}

TEST(ParserTest, ReportsValuesAndSymbolsOutOfScope) {
  EXPECT_EQ(ReadNodes("%y = if(%c, symbols = []) { %t = exp(%x) yield %t } { yield %t }"),
            "2:61: %t is not defined here");
  EXPECT_THAT(ReadNodes("%y = iota(extent = [m])"), StartsWith("2:6: the symbol m is not defined"));
  EXPECT_THAT(ReadNodes("read_sizes(%c, symbols = [n])"),
              StartsWith("2:1: n must be a fresh symbol"));
  EXPECT_THAT(ReadNodes("%z = constant(value = f32[1] {0})\n"
                        "%y = loop(%c, %z, symbols = [m]) (%p: f32[n]) { yield %c, %p }"),
              ContainsRegex("^3:6: .*fresh symbol"));
}

TEST(ParserTest, ReportsMistakesInConstants) {
  const auto read = [](std::string_view value) {
    return ReadNodes(absl::StrCat("%y = constant(value =\n", value, ")"));
  };
  EXPECT_EQ(read("f32[3] {1, 2}"), "3:8: the type has 3 elements, but this lists 2");
  EXPECT_EQ(read("i8[] {128}"), "3:7: 128 is not a value of type i8");
  EXPECT_EQ(read("i32[] {1.5}"), "3:8: 1.5 is not a value of type i32");
  EXPECT_EQ(read("f16[] {1e5}"), "3:8: 1e5 is not a value of type f16");
  EXPECT_EQ(read("i4[] {8}"), "3:7: 8 is not a value of type i4");
  EXPECT_EQ(read("f8e4m3fn[] {inf}"), "3:13: inf is not a value of type f8e4m3fn");
  EXPECT_THAT(read("string[] base64 \"AQAAAAAAAAA=\""), HasSubstr("no text for element 0"));
  EXPECT_EQ(read("u8[4] base64 \"AQID\""), "3:14: the type takes 4 bytes, but this holds 3");
  EXPECT_EQ(read("bool[3] base64 \"AQID\""), "3:16: each byte of a bool tensor must be 0 or 1");
  EXPECT_THAT(read("f32[4611686018427387904,8] {}"), StartsWith("3:1: "));
}

TEST(ParserTest, ReportsMistakesInTensorExpressions) {
  EXPECT_EQ(ReadComputes("y[i: n] = x[i]"), "3:11: `x` has rank 2, but is given 1 indices");
  EXPECT_THAT(ReadComputes("y[i: n] = x[i, i32(0)]"), StartsWith("3:11: an index of `x` is i32"));
  EXPECT_THAT(ReadComputes("y[i: n] = x[i, 0] + 1"), ContainsRegex("^3:19: .*f32"));
  EXPECT_THAT(ReadComputes("y[i: n] = x[i, 0] * 0.5"), HasSubstr("as in f32(0.5)"));
  EXPECT_THAT(ReadComputes("y[i: n] = y[i]"), StartsWith("3:11: no tensor `y` is defined ahead"));
  EXPECT_THAT(ReadComputes("y[i: n] = x[i, k]"), HasSubstr("the symbol k is not defined"));
  EXPECT_THAT(ReadComputes("y[i: n, j: i] = j"), HasSubstr("symbols alone"));
  EXPECT_THAT(ReadComputes("y[i: n] = i // 0"), HasSubstr("must be positive"));
  EXPECT_THAT(ReadComputes("y[i: n] = i, i"), HasSubstr("y.0 to y.1"));
  EXPECT_THAT(ReadComputes("y[i: n] = -sum over [k: 3] of x[i, k]"), HasSubstr("whole body"));
  EXPECT_THAT(ReadComputes("y[i: n] = sum over [k: 3] initial 0 of x[i, k]"),
              HasSubstr("must match its combiner's state"));
  EXPECT_THAT(ReadNodes("%y = compute(%x, te = te(y: f32[n,3]) { yield y })"),
              HasSubstr("a compute of its own"));
}

TEST(ParserTest, ReportsArithmeticOnNarrowTypesAndStrings) {
  const auto read = [](std::string_view dtype, std::string_view call) {
    return Read(absl::StrCat("func @f(%x: ", dtype, "[2,2]) { %y = ", call, " return }"));
  };
  EXPECT_THAT(read("i4", "add(%x, %x)"), HasSubstr("add is not defined on i4, which is for"));
  EXPECT_THAT(read("f8e5m2", "matmul(%x, %x)"), HasSubstr("Cast to a wider type"));
  EXPECT_THAT(read("u2", "reduce(%x, combiner = \"max\", axes = [0])"), HasSubstr("wider type"));
  EXPECT_THAT(read("f4e2m1", "softmax(%x, axis = 0, log = 0)"), HasSubstr("16 bits or more"));
  EXPECT_THAT(read("string", "lt(%x, %x)"), HasSubstr("lt is not defined on string"));
  EXPECT_THAT(read("string", "cast(%x, to = i64)"), HasSubstr("only a host function"));
  EXPECT_THAT(ReadComputes("y[i: n] = string(i)"), HasSubstr("only a host function"));
}

TEST(ParserTest, ReportsMistakesInInputsAndOutputs) {
  EXPECT_THAT(Read("func @f(%w: f32[n] = f32[1] {0}) { return }"),
              HasSubstr("is f32[n], but its initial value is f32[1]"));
  EXPECT_THAT(Read("func @f(%x: f32[n] role(list)) { return }"), StartsWith("1:25: expected one"));
  EXPECT_THAT(Read("func @f(%x: f32[n] role(elements)) { return }"),
              HasSubstr("\"x\" must be a vector, ahead of the sequence's shapes"));
  EXPECT_THAT(Read("func @f(%x: i64[n,1]) { return %x role(shapes) }"), HasSubstr("after the"));
  EXPECT_THAT(Read("func @f(%p: bool[] role(presence)) { return }"), HasSubstr("ahead of a"));
}

std::string Repeat(std::string_view text, int count) {
  return absl::StrJoin(std::vector(count, text), "");
}

TEST(ParserTest, LimitsNesting) {
  const auto repeat = [](std::string_view text) { return Repeat(text, 100000); };
  EXPECT_THAT(ReadComputes("y[] = " + repeat("(")), HasSubstr("may nest only 200 deep"));
  EXPECT_THAT(ReadComputes("y[] = " + repeat("!")), HasSubstr("may nest only 200 deep"));
  EXPECT_THAT(ReadNodes(repeat("if(%c) {")), HasSubstr("may nest only 200 deep"));
}

TEST(ParserTest, ReadsOnlyTheVersionsThatItKnows) {
  EXPECT_EQ(Read("version 1 func @f() { return }"), Read("func @f() { return }"));
  EXPECT_EQ(Read("version 2 func @f() { return }"),
            "1:9: this Heddle reads text up to version 1, so it cannot read version 2");
}

TEST(ParserTest, LimitsLongExpressionsAndChains) {
  EXPECT_THAT(ReadComputes("y[i: n] = i" + Repeat("+i", 100000)), HasSubstr("than 1000 deep"));
  std::string computes = "t0[] = 0 ";
  std::string functions;
  for (int i = 0; i <= 1000; ++i) {
    absl::StrAppend(&computes, "t", i + 1, "[] = t", i, "[] ");
    absl::StrAppend(&functions, "func @f", i, "() { return }");
  }
  EXPECT_THAT(ReadComputes(computes), HasSubstr("chain of computes may be only 1000 long"));
  EXPECT_THAT(Read(functions), HasSubstr("only 1000 functions"));
}

TEST(ParserTest, LimitsRankAndSize) {
  const std::string ones = Repeat("1,", 65);
  EXPECT_THAT(Read("func @f(%x: f32[" + ones + "]) { return }"), HasSubstr("65 axes"));
  EXPECT_THAT(ReadNodes("%y = broadcast(%c, shape = [" + ones + "])"), HasSubstr("65 axes"));
  EXPECT_THAT(ReadNodes("%y = constant(value = u8[0,4294967296,4294967296] {})"),
              HasSubstr("is too large"));
  EXPECT_THAT(ReadNodes("%y = constant(value = f32[1000000000000] {0})"),
              HasSubstr("has 1000000000000 elements, but this lists 1"));
  // The product of this shape wraps around to that of the operand.
  EXPECT_THAT(Read("func @f(%x: f32[0]) { %y = reshape(%x, shape = [4294967296, 4294967296]) "),
              HasSubstr("is too large"));
  EXPECT_THAT(Read("func @f(%a: f32[1000000000,1], %b: f32[1,1000000000]) { %y = add(%a, %b) "),
              HasSubstr("is too large"));
  EXPECT_THAT(Read("func @f(%a: f32[10000000,10000000]) { %y = matmul(%a, %a) "),
              HasSubstr("terms in all"));
}

TEST(ParserTest, RefusesIndicesThatWouldWrapAround) {
  EXPECT_THAT(ReadNodes("%y = slice(%x, starts = [0, 0], steps = [1, 4611686018427387904], "
                        "shape = [n, 5])"),
              HasSubstr("reaches outside axis 1"));
  EXPECT_THAT(Read("func @f(%x: f32[1,1,8]) { %y = pool(%x, combiner = \"max\", window = [5], "
                   "strides = [1], dilations = [4611686018427387904], before = [0], after = [0])"),
              HasSubstr("does not fit in 32 bits"));
}

TEST(ParserTest, ExpressionsThatWouldExplodeStayAsTheyAre) {
  for (const std::string_view step : {"$a * $a", "($a + i) * ($a + n)", "min($a, n) + max($a, i)",
                                      "$a // 3 + $a % 5 * i", "select($a < n, $a + 1, $a * i)"}) {
    std::string body = "let $0 = i + n";
    for (int i = 0; i < 40; ++i) {
      absl::StrAppend(&body, ", $", i + 1, " = ",
                      absl::StrReplaceAll(step, {{"$a", absl::StrCat("$", i)}}));
    }
    EXPECT_THAT(ReadComputes("y[i: n] = x[" + body + " in $40, 0]"), StartsWith("func")) << step;
  }
}

TEST(ParserTest, WhatFoldingMakesReadsBack) {
  for (const std::string_view body :
       {"y[] = bitcast(f32, i32(2143289345))", "y[] = select(n < 2, f64(nan), bitcast(f64, -1))"}) {
    const std::string printed = ReadComputes(body);
    EXPECT_THAT(printed, HasSubstr("bitcast(f64, "));
    EXPECT_EQ(Read(printed), printed);
  }
  const std::string huge = Read("func @f(%x: f32[n, (n + 2) * 2305843009213693951]) { return }");
  EXPECT_EQ(Read(huge), huge);
  EXPECT_THAT(Read("func @f(%x: f32[n, n // (n - n)]) { return }"), HasSubstr("f32[n,0]"));
}

// Whatever a slip of the hand leaves is an error with a location, or a module that round-trips.
TEST(ParserTest, SurvivesMutatedText) {
  constexpr std::string_view kText = R"(
    func @main ( %x : f32 [ n , 2 , 5 ] , %w : f32 [ 4 , 2 , 3 ] , %c : bool [ ] , %k : i64 [ 1 ] ) {
      read_sizes ( %k , symbols = [ s ] )
      require ( condition = [ 0 < n ] , message = "empty" )
      %a = conv ( %x , %w , groups = 1 , strides = [ 1 ] , dilations = [ 1 ] , before = [ 0 ] , after = [ 0 ] )
      %p = pool ( %a , combiner = "max" , window = [ 1 ] , strides = [ 1 ] , dilations = [ 1 ] , before = [ 0 ] , after = [ 0 ] )
      %b = reshape ( %p , shape = [ n , 12 ] )
      %z = constant ( value = f32 [ ] { -1 } )
      %d = pad ( %b , %z , before = [ 0 , 1 ] , after = [ 0 , -1 ] )
      %e = slice ( %d , starts = [ 0 , 1 ] , steps = [ 1 , 2 ] , shape = [ n , 3 ] )
      %f = gather ( %e , %k , axis = 1 )
      %g = transpose ( %f , perm = [ 1 , 0 ] )
      %h = reduce ( %g , combiner = "add" , axes = [ 1 ] )
      %i = broadcast ( %h , shape = [ 1 , s ] )
      %j = sizes ( values = [ n // 2 ] , shape = [ 1 ] )
      %l = iota ( extent = [ n ] )
      %r = if ( %c , symbols = [ m ] ) { yield %j } { yield %l }
      %t = loop ( %c , %r , symbols = [ ] ) ( %u : i64 [ m ] ) { yield %c , %u }
      %v = fused ( %e ) ( %q : f32 [ n , 3 ] ) { %o = softmax ( %q , axis = 1 , log = 0 ) yield %o }
      %y = compute ( %v , te = te ( v : f32 [ n , 3 ] ) {
        b [ i : n ] = reduce over [ k : 3 ] with ( p = f32 ( 0 ) , q = 0 ) , ( r , t ) -> ( p + r , max ( q , t ) ) of v [ i , k ] , k
        y [ i : n ] = sum over [ k : 2 from 1 ] where true initial b.0 [ i ] of exp ( v [ i , k % 3 ] )
        yield y } )
      return %y , %t , %i
    })";
  ASSERT_THAT(Read(kText), StartsWith("func"));
  const std::vector<std::string_view> words =
      absl::StrSplit(kText, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<std::string_view> mutated = words;
    mutated[random() % words.size()] = trial % 8 == 0 ? "" : words[random() % words.size()];
    const std::string text = absl::StrJoin(mutated, " ");
    const std::string result = Read(text);
    if (!result.starts_with("1:")) ASSERT_EQ(Read(result), result) << text;
  }
}

}  // namespace
}  // namespace heddle::ir
