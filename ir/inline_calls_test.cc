#include "ir/inline_calls.h"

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

}  // namespace
}  // namespace heddle::ir
