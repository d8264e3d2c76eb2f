#include "ir/verifier.h"

#include <iterator>
#include <string>
#include <string_view>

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

}  // namespace
}  // namespace heddle::ir
