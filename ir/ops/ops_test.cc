// The ops' definitions. Targets are compared with these, so here they meet worked examples.

#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/analysis/evaluate.h"
#include "ir/analysis/symbolic.h"
#include "ir/kernel/lower.h"
#include "ir/test_util.h"
#include "ir/text/parser.h"

namespace heddle::ir {
namespace {

std::string Text(std::string_view params, std::string_view nodes) {
  return absl::StrCat("func @main(", params, ") { ", nodes, " return %y }");
}

// The elements of `call`, to four digits, over these constants.
std::string Result(std::string_view call) {
  const Module module = ParseModule(Text("", absl::StrCat(R"(
    %x = constant(value = f32[2,3] {1, 2, 3, 4, 6, 6})
    %column = constant(value = f32[3,1] {1, 10, 100})
    %nine = constant(value = f32[] {9})
    %pair = constant(value = i32[2] {1, 0})
    %pairs = constant(value = i32[2,2] {1, -1, 0, 1})
    %image = constant(value = f32[1,2,4] {1, 2, 3, 4, -5, -6, -7, -8})
    %filters = constant(value = f32[2,1,2] {1, 10, 2, 0})
    %y = )",
                                                          call)));
  const Node& node = module.functions[0].body.nodes.back();
  std::vector<Tensor> inputs;
  for (const Value* operand : node.operands) inputs.push_back(*AsConstant(operand));
  const Tensor y = te::Evaluate(Lower(node).value(), inputs).value()[0];
  std::string text = y.TypeName();
  for (int64_t i = 0; i < y.size(); ++i) {
    absl::StrAppend(&text, " ", std::round(y.FloatAt(i) * 1e4) / 1e4);
  }
  return text;
}

TEST(OpsTest, ViewsAndMovement) {
  EXPECT_EQ(Result("transpose(%x, perm = [1, 0])"), "f32[3,2] 1 4 2 6 3 6");
  EXPECT_EQ(Result("reshape(%x, shape = [3, 1, 2])"), "f32[3,1,2] 1 2 3 4 6 6");
  EXPECT_EQ(Result("broadcast(%column, shape = [3, 2])"), "f32[3,2] 1 1 10 10 100 100");
  EXPECT_EQ(Result("slice(%x, starts = [0, 2], steps = [1, -2], shape = [2, 2])"),
            "f32[2,2] 3 1 6 4");
  EXPECT_EQ(Result("concat(%column, %column, axis = 1)"), "f32[3,2] 1 1 10 10 100 100");
  EXPECT_EQ(Result("pad(%x, %nine, before = [0, 1], after = [0, -2])"), "f32[2,2] 9 1 9 4");
  EXPECT_EQ(Result("gather(%x, %pairs, axis = 1)"), "f32[2,2,2] 2 3 1 2 6 6 4 6");
  EXPECT_EQ(Result("gather_elements(%x, %pairs, axis = 1)"), "f32[2,2] 2 3 4 6");
  EXPECT_EQ(Result("gather_nd(%x, %pairs, batch_dims = 0)"), "f32[2] 6 2");
  EXPECT_EQ(Result("gather_nd(%x, %pair, batch_dims = 0)"), "f32[] 4");
}

TEST(OpsTest, Reductions) {
  EXPECT_EQ(Result(R"(reduce(%x, combiner = "mul", axes = [0]))"), "f32[1,3] 4 12 18");
  EXPECT_EQ(Result(R"(arg_reduce(%x, combiner = "max", axis = 1, last = 0))"), "i64[2,1] 2 1");
  EXPECT_EQ(Result(R"(arg_reduce(%x, combiner = "max", axis = 1, last = 1))"), "i64[2,1] 2 2");
  EXPECT_EQ(Result("softmax(%x, axis = 0, log = 0)"),
            "f32[2,3] 0.0474 0.018 0.0474 0.9526 0.982 0.9526");
  EXPECT_EQ(Result("normalize(%x, axes = [0], epsilon = 4.0)"),
            "f32[2,3] -0.6 -0.7071 -0.6 0.6 0.7071 0.6");
}

TEST(OpsTest, ContractionsAndWindows) {
  EXPECT_EQ(Result("matmul(%x, %column)"), "f32[2,1] 321 664");
  EXPECT_EQ(Result("conv(%image, %filters, groups = 2, strides = [2], dilations = [2], "
                   "before = [1], after = [0])"),
            "f32[1,2,2] 20 42 0 -12");
  EXPECT_EQ(Result(R"(pool(%image, combiner = "max", window = [2], strides = [2], dilations = [1],
                           before = [1], after = [1]))"),
            "f32[1,2,3] 1 3 4 -5 -6 -8");
}

TEST(OpsTest, RejectsOperandsThatCannotFit) {
  const std::vector<std::pair<std::string_view, std::string_view>> errors = {
      {"add(%x, %i)", "add needs operands of one type, but has f32 and i32"},
      {"exp(%i)", "exp is not defined on i32"},
      {"select(%x, %x, %x)", "the condition must be bool, not f32"},
      {"add(%x, %v)", "the shapes [2,3] and [4] do not broadcast"},
      {"reshape(%x, shape = [7])", "f32[2,3] cannot be reshaped to [7]"},
      {"transpose(%x, perm = [0, 0])", "axis 0 is given twice"},
      {"broadcast(%x, shape = [3])", "f32[2,3] does not broadcast to [3]"},
      {"slice(%v, starts = [1], steps = [2], shape = [3])", "reaches outside axis 0 of f32[4]"},
      {"concat(%x, %v, axis = 0)", "cannot be joined along axis 0"},
      {"pad(%v, %v, before = [1], after = [1])", "the padding must be a scalar, not f32[4]"},
      {"gather(%x, %v, axis = 0)", "indices must be integers, not f32[4]"},
      {"softmax(%x, axis = 2, log = 0)", "f32[2,3] has no axis 2"},
      {"softmax(%i, axis = 0, log = 0)", "must hold floats"},
      {R"(reduce(%x, combiner = "sub", axes = [0]))", "is not one of add, mul, min, max"},
      {"matmul(%x, %x)", "needs 3 rows on the right, but that is f32[2,3]"},
      {"matmul(%v, %v)", "both operands need two axes or more"},
      {"conv(%x, %x, groups = 3, strides = [], dilations = [], before = [], after = [])",
       "need an image of 9 channels"},
      {"if(%x, symbols = []) { yield %x } { yield %x }", "a condition must be one bool"},
  };
  for (const auto& [call, cause] : errors) {
    const absl::Status status =
        Parse(Text("%x: f32[2,3], %i: i32[2,3], %v: f32[4]", absl::StrCat("%y = ", call)),
              OpRegistry())
            .status();
    EXPECT_TRUE(absl::StrContains(status.message(), cause)) << call << " gives " << status;
  }
}

// The type of `call`, and what it leaves to be checked when the model runs.
std::string Signature(std::string_view call) {
  const Module module =
      ParseModule(Text("%a: f32[n,m], %b: f32[k,3], %c: f32[m,1]", absl::StrCat("%y = ", call)));
  const Node& node = module.functions[0].body.nodes.back();
  std::string text = ToString(node.result()->type);
  const te::Program program = Lower(node).value();
  for (const auto& [condition, message] : program.requirements) {
    absl::StrAppend(&text, " if ", ToString(condition));
  }
  return text;
}

TEST(OpsTest, LeavesToTheRunOnlyWhatItCannotProve) {
  EXPECT_EQ(Signature("matmul(%a, %c)"), "f32[n,1]");
  EXPECT_EQ(Signature("matmul(%a, %b)"), "f32[n,3] if m == k");
  EXPECT_EQ(Signature("concat(%a, %b, axis = 0)"), "f32[k + n,m] if 3 == m");
  EXPECT_EQ(Signature("reshape(%b, shape = [3, k])"), "f32[3,k]");
  EXPECT_EQ(Signature("add(%b, %c)"),
            "f32[select(k == 1, m, k),3] if k == m || (k == 1 || m == 1)");
}

// What SymbolicEvaluator makes of %y.
std::string Symbolically(std::string_view nodes) {
  const Module module = ParseModule(Text("%data: i64[2], %x: f32[b,s]", absl::StrCat(R"(
    %shape = sizes(values = [b, s, 384], shape = [3])
    %ends = constant(value = i64[2] {0, -1}) )",
                                                                                     nodes)));
  const auto elements = SymbolicEvaluator().Elements(module.functions[0].body.results[0]);
  return elements ? ToString(*elements) : "unknown";
}

TEST(SymbolicEvaluatorTest, FollowsShapeArithmetic) {
  EXPECT_EQ(Symbolically("%g = gather(%shape, %ends, axis = 0) %y = concat(%g, %ends, axis = 0)"),
            "[b,384,0,-1]");
  EXPECT_EQ(Symbolically(R"(%y = reduce(%shape, combiner = "mul", axes = [0]))"), "[b * s * 384]");
  EXPECT_EQ(Symbolically("%y = slice(%shape, starts = [1], steps = [-1], shape = [2])"), "[s,b]");
}

TEST(SymbolicEvaluatorTest, GivesUpOnDataFailuresAndLongTensors) {
  EXPECT_EQ(Symbolically("%y = add(%data, %ends)"), "unknown");
  EXPECT_EQ(Symbolically("%y = gather(%ends, %shape, axis = 0)"), "unknown");
  EXPECT_EQ(Symbolically("%y = cast(%shape, to = f32)"), "unknown");
  EXPECT_EQ(Symbolically("%y = iota(extent = [1000])"), "unknown");
}

}  // namespace
}  // namespace heddle::ir
