#include "ir/analysis/verifier.h"

#include <iterator>
#include <string>
#include <string_view>

#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/op.h"
#include "ir/text/parser.h"

namespace heddle::ir {
namespace {

using ::testing::HasSubstr;

// Each test breaks a valid module in a way that a pass might.
class VerifierTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(Verify(module_), absl::OkStatus()); }

  Function& function() { return module_.functions[0]; }
  Node& node(int index) { return *std::next(function().body.nodes.begin(), index); }
  std::string Error() const { return std::string(Verify(module_).message()); }

  static constexpr std::string_view kText = R"(
    func @main(%x: f32[n,3], %c: bool[]) {
      %a = exp(%x) from "first"
      %b = reshape(%a, shape = [3, n])
      %f = fused(%a) (%p: f32[n,3]) {
        %q = neg(%p)
        yield %q
      }
      %r = if(%c, symbols = []) {
        %t = abs(%f)
        yield %t
      } {
        yield %a
      }
      return %b, %r
    })";
  Module module_ = Parse(kText, OpRegistry()).value();
};

TEST_F(VerifierTest, RejectsAnEmptyModule) {
  module_.functions.clear();
  EXPECT_EQ(Error(), "the module has no function");
}

TEST_F(VerifierTest, RejectsMissingAndRepeatedNames) {
  function().inputs[1].name = "x";
  EXPECT_THAT(Error(), HasSubstr("two inputs are named \"x\""));
  function().outputs.pop_back();
  EXPECT_THAT(Error(), HasSubstr("2 results, but 1 output names"));
}

TEST_F(VerifierTest, RejectsBrokenLinks) {
  node(1).result()->node = &node(0);
  EXPECT_THAT(Error(), HasSubstr("does not point to the node that computes it"));
  node(1).op = nullptr;
  EXPECT_THAT(Error(), HasSubstr("has no op"));
  node(0).operands[0] = nullptr;
  EXPECT_THAT(Error(), HasSubstr("operand 0 is not defined"));
}

TEST_F(VerifierTest, RejectsAUseAheadOfItsDefinition) {
  node(0).operands[0] = node(2).result();
  EXPECT_EQ(Error(), "in @main: node \"first\": operand 0 is not defined ahead of its use");
}

TEST_F(VerifierTest, RejectsAUseOfAnErasedNode) {
  function().body.nodes.erase(std::next(function().body.nodes.begin()));
  EXPECT_THAT(Error(), HasSubstr("result 0 is not defined"));
}

TEST_F(VerifierTest, RejectsAValueOutsideItsBlock) {
  node(3).blocks[1].results[0] = node(3).blocks[0].results[0];
  EXPECT_THAT(Error(), HasSubstr("result 0 is not defined"));
}

TEST_F(VerifierTest, RejectsAFusedBodyThatUsesAnOuterValue) {
  node(2).blocks[0].nodes.front().operands[0] = node(0).result();
  EXPECT_THAT(Error(), HasSubstr("sees only its parameters"));
}

TEST_F(VerifierTest, RejectsSizesThatAreNotInScope) {
  node(1).attrs["shape"] = Exprs{3, Symbol("m")};
  EXPECT_THAT(Error(), HasSubstr("the symbol m is not defined"));
  node(1).attrs["shape"] = Exprs{3, Var("i")};
  EXPECT_THAT(Error(), HasSubstr("symbols alone"));
}

TEST_F(VerifierTest, RejectsAStaleType) {
  node(0).result()->type.dtype = DType::kF64;
  EXPECT_THAT(Error(), HasSubstr("result 0 is f64[n,3], but must be f32[n,3]"));
}

TEST_F(VerifierTest, RejectsWhatTheOpRejects) {
  node(1).attrs.erase("shape");
  EXPECT_THAT(Error(), HasSubstr("shape"));
}

// The callee comes later, calls itself, and uses the caller's symbols for other sizes.
std::string CallError(std::string_view operands, std::string_view results,
                      std::string_view callee = "g") {
  constexpr std::string_view kText = R"(
    func @main(%a: f32[m], %b: f32[m + 1], %c: i32[m], %k: i64[n]) {
      %x, %y, %z = call($0, callee = "$2", results = [$1])
      return
    }
    func @g(%a: f32[n], %b: f32[n + 1]) {
      %x, %y, %z = call(%a, %b, callee = "g", results = [f32[2 * n], f32[p], f32[p + n]])
      %u = host_call(%a, function = "unique", results = [f32[m]])
      %twice = concat(%a, %a, axis = 0)
      %more = concat(%u, %a, axis = 0)
      return %twice, %u, %more
    })";
  return std::string(
      Parse(absl::Substitute(kText, operands, results, callee), OpRegistry()).status().message());
}

TEST(CallVerifierTest, ResultsFollowFromTheOperandsOrAreFresh) {
  EXPECT_EQ(CallError("%a, %b", "f32[2 * m], f32[p], f32[m + p]"), "");
  EXPECT_EQ(CallError("%a, %b", "f32[p], f32[q], f32[r]"), "");
  const auto error = [](std::string_view results) { return CallError("%a, %b", results); };
  EXPECT_THAT(error("f32[2 * n], f32[p], f32[q]"), HasSubstr("3:20: result 0 is stated to be"));
  EXPECT_THAT(error("i32[p], f32[q], f32[r]"), HasSubstr("result 0 is stated to be i32[p]"));
  EXPECT_THAT(error("f32[p], f32[m], f32[q]"), HasSubstr("result 1 is stated to be f32[m]"));
  EXPECT_THAT(error("f32[p], f32[q], f32[q]"), HasSubstr("result 2 is stated to be f32[q]"));
  EXPECT_THAT(error("f32[p], f32[q], f32[r + 1]"), HasSubstr("the symbol r is not defined"));
}

TEST(CallVerifierTest, OperandsFitTheParameters) {
  constexpr std::string_view kResults = "f32[p], f32[q], f32[r]";
  EXPECT_THAT(CallError("%a, %b", kResults, "h"), HasSubstr("there is no function @h"));
  EXPECT_THAT(CallError("%a", kResults), HasSubstr("@g takes 2 operands, not 1"));
  EXPECT_THAT(CallError("%c, %b", kResults), HasSubstr("operand 0 is i32[m], but @g takes f32[n]"));
  EXPECT_THAT(CallError("%a, %a", kResults), HasSubstr("operand 1 is f32[m], but"));
  EXPECT_THAT(CallError("%a, %b, %c, %k", kResults, "main"), HasSubstr("has 0 results, not 3"));
}

}  // namespace
}  // namespace heddle::ir
