#include "ir/transforms/inline_calls.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::ir {
namespace {

absl::StatusOr<bool> Inline(Module& module) { return InlineCalls(module); }

TEST(InlineCallsTest, NestedCallsTakeTheCallersSizes) {
  ExpectRewrite(Inline, R"(
    func @main(%x: f32[n,2]) {
      %y = call(%x, callee = "outer", results = [f32[n * 2]]) from "block"
      return %y
    }
    func @outer(%v: f32[m,2]) {
      %flat = reshape(%v, shape = [m * 2])
      %r = call(%flat, callee = "inner", results = [f32[m * 2]])
      return %r
    }
    func @inner(%v: f32[n]) {
      %r = compute(%v, te = te(v: f32[n]) { r[i: n] = v[n - 1 - i] yield r }) from "flip"
      return %r
    })",
                R"(
    func @main(%x: f32[n,2]) {
      %flat = reshape(%x, shape = [n * 2]) from "block"
      %r = compute(%flat, te = te(v: f32[n * 2]) { r[i: n * 2] = v[n * 2 - i - 1] yield r }) from "flip"
      return %r
    })");
}

TEST(InlineCallsTest, ASymbolThatTheCallDefinedStaysDefined) {
  ExpectRewrite(Inline, R"(
    func @main(%k: i64[]) {
      %y = call(%k, callee = "count", results = [i64[m]])
      return %y
    }
    func @count(%k: i64[]) {
      read_sizes(%k, symbols = [m])
      %r = iota(extent = [m])
      return %r
    })",
                R"(
    func @main(%k: i64[]) {
      read_sizes(%k, symbols = [m_1])
      %r = iota(extent = [m_1])
      %s = sizes(values = [m_1], shape = [1])
      read_sizes(%s, symbols = [m])
      %y = reshape(%r, shape = [m])
      return %y
    })");
}

TEST(InlineCallsTest, RecursiveAndPlacedCallsStay) {
  ExpectUnchanged(Inline, R"(
    func @main(%x: f32[2]) {
      %a = call(%x, callee = "again", results = [f32[2]])
      %b = call(%a, callee = "placed", results = [f32[2]])
      return %b
    }
    func @again(%x: f32[2]) {
      %y = call(%x, callee = "again", results = [f32[2]])
      return %y
    }
    func @placed(%x: f32[2] on(type = "cpu")) {
      return %x
    })");
}

// Functions that each call the next `calls` times.
absl::Status InlineChain(int length, int calls) {
  std::string text;
  for (int i = 0; i < length; ++i) {
    absl::StrAppend(&text, "func @f", i, "() {");
    for (int j = 0; j < calls && i + 1 < length; ++j)
      absl::StrAppend(&text, " call(callee = \"f", i + 1, "\", results = [])");
    text += " return }\n";
  }
  Module module = ParseModule(text);
  return InlineCalls(module).status();
}

TEST(InlineCallsTest, RefusesWhatWouldBeTooLargeOrDeep) {
  EXPECT_EQ(InlineChain(10, 2), absl::OkStatus());
  EXPECT_THAT(InlineChain(100, 2).message(), testing::HasSubstr("more than 1000000 nodes"));
  EXPECT_EQ(InlineChain(200, 1), absl::OkStatus());
  EXPECT_THAT(InlineChain(1000, 1).message(), testing::HasSubstr("may nest only 200 deep"));
}

}  // namespace
}  // namespace heddle::ir
