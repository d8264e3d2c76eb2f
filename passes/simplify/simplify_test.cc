#include "passes/simplify/simplify.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/ops.h"
#include "ir/test_util.h"

namespace heddle::passes {
namespace {

using ir::ExpectRewrite;
using ir::ExpectUnchanged;

TEST(SimplifyTest, FoldsConstants) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: f32[2]) {
      %a = constant(value = f32[2] {1, -2})
      %b = mul(%a, %a)
      %c = add(%b, %a)
      %y = sub(%x, %c)
      return %y
    })",
                R"(
    func @f(%x: f32[2]) {
      %c = constant(value = f32[2] {2, 2})
      %y = sub(%x, %c)
      return %y
    })");
}

TEST(SimplifyTest, DoesNotFoldWhatWouldGrowOrFail) {
  ExpectUnchanged(Simplify, R"(
    func @f() {
      %a = constant(value = i32[2] {1, 0})
      %large = broadcast(%a, shape = [1000, 2])
      %fails = div(%a, %a)
      return %large, %fails
    })");
}

// The bytes of the constants that are left of `nodes`, which must compute %y.
int64_t FoldedBytes(const std::string& nodes) {
  ir::Module module = ir::ParseModule(absl::StrCat("func @f() { ", nodes, " return %y }"));
  EXPECT_EQ(Simplify(module).status(), absl::OkStatus());
  int64_t bytes = 0;
  for (const ir::Node& node : module.functions[0].body.nodes)
    bytes += node.op == &ir::ops::kConstant ? AsConstant(node.result())->bytes() : 0;
  return bytes;
}

// No one step grows, but the last would have four terabytes.
TEST(SimplifyTest, StopsFoldingAConstantThatKeepsDoubling) {
  std::string nodes = "%0 = constant(value = f64[1] {1})";
  for (int i = 0; i < 39; ++i)
    absl::SubstituteAndAppend(&nodes, " %$0 = concat(%$1, %$1, axis = 0)", i + 1, i);
  const int64_t bytes = FoldedBytes(nodes + " %y = neg(%39)");
  EXPECT_GT(bytes, 1 << 20);
  EXPECT_LE(bytes, 64 << 20);
}

TEST(SimplifyTest, ManyFoldsShareOneBudget) {
  std::string nodes = "%0 = constant(value = f64[1] {1})";
  for (int i = 0; i < 17; ++i)
    absl::SubstituteAndAppend(&nodes, " %$0 = concat(%$1, %$1, axis = 0)", i + 1, i);
  std::string parts;
  for (int i = 0; i < 200; ++i) {  // Of a megabyte each.
    absl::SubstituteAndAppend(&nodes, " %c$0 = constant(value = f64[] {$0})", i);
    absl::SubstituteAndAppend(&nodes, " %p$0 = add(%17, %c$0)", i);
    absl::StrAppend(&parts, "%p", i, ", ");
  }
  EXPECT_LE(FoldedBytes(absl::StrCat(nodes, " %y = concat(", parts, "axis = 0)")), 65 << 20);
}

TEST(SimplifyTest, DoesNotFoldThroughAHugeStageOrALongSum) {
  for (const char* computes : {"t[i: 1000000, j: 1000000] = f32(i * j)  y[] = t[5, 7]",
                               "y[i: 2] = sum over [j: i * 1000000000000] of f32(j)"}) {
    EXPECT_EQ(FoldedBytes(absl::StrCat("%y = compute(te = te() { ", computes, " yield y })")), 0);
  }
  EXPECT_EQ(FoldedBytes("%y = compute(te = te() { y[i: 9] = sum over [j: i] of f32(j) yield y })"),
            36);
}

TEST(SimplifyTest, TurnsShapeArithmeticIntoSizes) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: f32[n,m]) {
      %shape = sizes(values = [n, m], shape = [2])
      %factors = constant(value = i64[2] {2, 3})
      %y = mul(%shape, %factors)
      return %y
    })",
                R"(
    func @f(%x: f32[n,m]) {
      %y = sizes(values = [n * 2, m * 3], shape = [2])
      return %y
    })");
}

TEST(SimplifyTest, RemovesOpsThatChangeNothing) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: f32[n,1]) {
      %one = constant(value = f32[] {1})
      %a = mul(%one, %x)
      %b = slice(%a, starts = [0, 0], steps = [1, 1], shape = [n, 1])
      %c = cast(%b, to = f32)
      %d = reshape(%c, shape = [n, 1])
      return %d
    })",
                "func @f(%x: f32[n,1]) { return %x }");
}

TEST(SimplifyTest, KeepsOpsThatOnlySeemToChangeNothing) {
  ExpectUnchanged(Simplify, R"(
    func @f(%x: f32[3,3], %v: f32[3], %u: f32[n]) {
      %zero = constant(value = f32[] {0})
      %loses_negative_zero = add(%x, %zero)
      %square = transpose(%x, perm = [1, 0])
      %reversed = slice(%v, starts = [2], steps = [-1], shape = [3])
      %narrow = cast(%x, to = f16)
      %rounded = cast(%narrow, to = f32)
      %true = constant(value = bool[] {true})
      %checks_n = select(%true, %v, %u)
      return %loses_negative_zero, %square, %reversed, %rounded, %checks_n
    })");
}

TEST(SimplifyTest, MergesRepeatsAndKeepsTheirSources) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: f32[2,2]) {
      %a = softmax(%x, axis = 0, log = 0) from "a"
      %b = softmax(%x, axis = 0, log = 0) from "b"
      %c = softmax(%x, axis = 1, log = 0)
      return %a, %b, %c
    })",
                R"(
    func @f(%x: f32[2,2]) {
      %a = softmax(%x, axis = 0, log = 0) from "a", "b"
      %c = softmax(%x, axis = 1, log = 0)
      return %a, %a, %c
    })");
}

TEST(SimplifyTest, DoesNotMergeAcrossTypesBranchesOrDevices) {
  ExpectUnchanged(Simplify, R"(
    func @f(%x: f32[2], %c: bool[]) {
      %float = constant(value = f32[] {0})
      %int = constant(value = i32[] {0})
      %a on(ordinal = 0) = abs(%x)
      %b on(ordinal = 1) = abs(%x)
      %y = if(%c, symbols = []) {
        %e = exp(%x)
        yield %e
      } {
        %e = exp(%x)
        yield %e
      }
      return %float, %int, %a, %b, %y
    })");
}

TEST(SimplifyTest, ScalesAProductInsteadOfItsOperands) {
  ExpectRewrite(Simplify, R"(
    func @f(%a: f32[2,3], %b: f32[3,2]) {
      %half = constant(value = f32[] {0.5})
      %p = mul(%a, %half)
      %q = mul(%half, %b)
      %y = matmul(%p, %q)
      return %y
    })",
                R"(
    func @f(%a: f32[2,3], %b: f32[3,2]) {
      %p = matmul(%a, %b)
      %quarter = constant(value = f32[] {0.25})
      %y = mul(%p, %quarter)
      return %y
    })");
}

TEST(SimplifyTest, KeepsAScaleThatMayPreventOverflow) {
  ExpectUnchanged(Simplify, R"(
    func @f(%a: f32[2,2], %h: f16[2,2]) {
      %tiny = constant(value = f32[] {1e-20})
      %p = mul(%a, %tiny)
      %y = matmul(%p, %a)
      %half = constant(value = f16[] {0.5})
      %q = mul(%h, %half)
      %z = matmul(%q, %h)
      return %y, %z
    })");
}

TEST(SimplifyTest, RemovesDeadNodesButNotEffects) {
  ExpectRewrite(Simplify, R"(
    func @f(%x: f32[n]) {
      %a = exp(%x)
      %b = abs(%a)
      require(condition = [0 < n], message = "empty")
      return %x
    })",
                R"(
    func @f(%x: f32[n]) {
      require(condition = [0 < n], message = "empty")
      return %x
    })");
}

}  // namespace
}  // namespace heddle::passes
