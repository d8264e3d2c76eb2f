#include "ir/text/printer.h"

#include <cstdint>
#include <numeric>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/builder.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/text/parser.h"

namespace heddle::ir {
namespace {

using ::testing::HasSubstr;

Module ParseOrDie(std::string_view text) { return Parse(text, OpRegistry()).value(); }

void ExpectFixedPoint(std::string_view text) {
  text.remove_prefix(1);  // The newline that lets a test's text start in the first column.
  EXPECT_EQ(Print(ParseOrDie(text)), text);
}

TEST(PrinterTest, NumbersValuesAndStatesTypes) {
  EXPECT_EQ(Print(ParseOrDie(R"(
    func @main(%x: f32[n,3], %w: f32[3,4]) {
      %a = matmul(%x, %w)
      %zero = constant(value = f32[] {0})
      %b = max(%a, %zero)
      %c = transpose(%b, perm = [1, 0])   # a comment
      return %c
    })")),
            R"(func @main(%x: f32[n,3], %w: f32[3,4]) {
  %0: f32[n,4] = matmul(%x, %w)
  %1: f32[] = constant(value = f32[] {0})
  %2: f32[n,4] = max(%0, %1)
  %3: f32[4,n] = transpose(%2, perm = [1, 0])
  return %3
}
)");
}

TEST(PrinterTest, KeepsAttributesDevicesAndNames) {
  ExpectFixedPoint(R"(
func @"the model"(%"0": f32["batch size",4] on(type = "cpu", ordinal = 1)) {
  %0: f32["batch size",4] on(target = "llvm:cpu=x86-64-v3", scope = "l2") = exp(%"0") from "a", "b"
  %1: f32["batch size",4] = normalize(%0, axes = [1], epsilon = 1e-05)
  %2: f32["batch size",1] = reduce(%1, axes = [1], combiner = "max")
  %3: i8["batch size",1] = cast(%2, to = i8)
  %4: i8["batch size"] = reshape(%3, shape = ["batch size"])
  %5: bool[2] = constant(value = bool[2] {true, false})
  %6: f16[4] = constant(value = f16[4] {-0, 0.5, -inf, nan})
  %7: u64[1] = constant(value = u64[1] {18446744073709551615})
  %8: i64[0] = constant(value = i64[0] {})
  require(condition = [0 < "batch size"], message = "empty")
  return %4 as "y", %5, %"0" as "output_0"
}

func @nothing() {
  return
}
)");
}

TEST(PrinterTest, KeepsWhatCallersKnowOfInputsAndOutputs) {
  ExpectFixedPoint(R"(
func @main(%p: bool[] role(presence), %x: f32[n] on(ordinal = 1) role(elements), %s: i64[m,2] role(shapes), %w: i4[3] = i4[3] {1, -8, 7}) {
  %0: i4[3] = on_device(%w, body = on(target = "cuda:arch=sm_90" host "llvm"), result = on())
  return %p role(presence), %0 as "y" on(type = "cpu")
}
)");
}

TEST(PrinterTest, KeepsStringsAndNarrowConstants) {
  constexpr std::string_view kText = R"(
strings "in no constant"

func @main(%w: string[] = string[] {"weight"}) {
  %0: string[3] = constant(value = string[3] {"", "é \"\n", "weight"})
  %1: f4e2m1[3] = constant(value = f4e2m1[3] {-0, 0.5, -6})
  %2: f8e5m2[2] = constant(value = f8e5m2[2] {-inf, nan})
  %3: f8e8m0[2] = constant(value = f8e8m0[2] {5.877472e-39, nan})
  %4: u2[5] = constant(value = u2[5] {0, 1, 2, 3, 1})
  return %0
}
)";
  ExpectFixedPoint(kText);
  EXPECT_THAT(ParseOrDie(kText).strings.texts(),
              testing::UnorderedElementsAre("in no constant", "weight", "é \"\n"));
}

TEST(PrinterTest, StringsThatShareAHashKeepTheirOrder) {
  ExpectFixedPoint(R"(
strings "gMPflVXtwGDXbIhP73TX", "LtHf1prlU1bCeYZEdqWf"

func @main() {
  %0: string[2] = constant(value = string[2] {"LtHf1prlU1bCeYZEdqWf", "gMPflVXtwGDXbIhP73TX"})
  return %0
}
)");
}

TEST(PrinterTest, KeepsLabelsAndThreadTags) {
  ExpectFixedPoint(R"(
func @main(%x: f32[n,4]) {
  %0: f32[n] = compute(%x, te = te(x: f32[n,4] tag "image") {
    y[i: n thread "blockIdx.x"] tag "row sum" attrs("a" = "1", "b c" = "") = sum over [j: 1, k: 3 from 1 thread "threadIdx.x"] of x[i, k]
    yield y
  })
  return %0
}
)");
}

TEST(PrinterTest, KeepsBlocks) {
  ExpectFixedPoint(R"(
func @main(%x: f32[2], %c: bool[], %k: i64[1]) {
  read_sizes(%k, symbols = [signed(s)])
  %0: f32[m], %1: f32[2] = if(%c, symbols = [m]) {
    %2: f32[4] = concat(%x, %x, axis = 0)
    yield %2, %x
  } {
    yield %x, %x
  }
  %3: f32[last] = loop(%c, %x, symbols = [last]) (%4: f32[size]) {
    %5: f32[size + 2] = fused(%4, %x) (%6: f32[size], %7: f32[2]) {
      %8: f32[size + 2] = concat(%6, %7, axis = 0)
      yield %8
    }
    %9: bool[] = not(%c)
    yield %9, %5
  }
  return %0, %3
}
)");
}

TEST(PrinterTest, KeepsTensorExpressions) {
  ExpectFixedPoint(R"(
func @main(%x: f32[n,4]) {
  %0: i64[n], %1: f32[n] = compute(%x, te = te(x: f32[n,4]) {
    require 0 < n else "no rows"
    best[i: n] = reduce over [k: 4] with (a = f32(-inf), at = -1), (b, bt) -> (max(a, b), select(a < b, bt, at)) of x[i, k], k
    tail[i: n] = sum over [k: 3 from 1, l: k] where l % 2 == 0 initial best.0[i] of x[i, k - l] * f32(l)
    y[i: n] = if(tail[i] == tail[i], bitcast(f32, bitcast(i32, tail[i]) + i32(1)), fail(f32, "NaN"))
    yield best.1, y
  })
  return %0, %1
}
)");
}

TEST(PrinterTest, KeepsTheTensorExpressionsOfOps) {
  const Module module = ParseOrDie(R"(
    func @main(%x: f32[n,4,h,9], %w: f32[6,2,3,3], %i: i32[m]) {
      %a = conv(%x, %w, groups = 2, strides = [2, 1], dilations = [1, 2], before = [1, 1],
                after = [1, 0])
      %b = softmax(%a, axis = 1, log = 0)
      %c = arg_reduce(%b, combiner = "max", axis = 2, last = 1)
      %d = gather(%c, %i, axis = 3)
      %e = reshape(%d, shape = [n * m, 6])
      return %e
    })");
  for (const Node& node : module.functions[0].body.nodes) {
    Module wrapper;
    Function& function = wrapper.functions.emplace_back();
    function.inputs = {{"sizes"}};
    function.body.AddParam({DType::kF32, {Symbol("n"), Symbol("h"), Symbol("m")}});
    std::vector<Value*> operands;
    for (const Value* operand : node.operands) {
      operands.push_back(function.body.AddParam(operand->type));
      function.inputs.push_back({std::string(operands.size(), 'x')});
    }
    const Attrs attrs = {{"te", std::make_shared<const te::Program>(Lower(node).value())}};
    ASSERT_TRUE(Builder(function.body).EmitNode(ops::kCompute, operands, attrs).ok());
    const std::string text = Print(wrapper);
    EXPECT_EQ(Print(ParseOrDie(text)), text);
  }
}

TEST(PrinterTest, KeepsNamesOfAnyBytes) {
  std::string name(256, '\0');
  std::iota(name.begin(), name.end(), '\0');
  Module module = ParseOrDie("func @f(%x: f32[]) { %y = exp(%x) return %y }");
  Function& function = module.functions[0];
  function.name = function.inputs[0].name = function.outputs[0].name = name;
  function.body.nodes.front().sources = {name, ""};

  const Module copy = ParseOrDie(Print(module));
  EXPECT_EQ(copy.functions[0].name, name);
  EXPECT_EQ(copy.functions[0].inputs[0].name, name);
  EXPECT_EQ(copy.functions[0].outputs[0].name, name);
  EXPECT_THAT(copy.functions[0].body.nodes.front().sources, testing::ElementsAre(name, ""));
}

Module Returning(const Tensor& constant) {
  Module module;
  Function& function = module.functions.emplace_back();
  function.body.results = {Builder(function.body).Constant(constant)};
  function.outputs = {{"y"}};
  return module;
}

TEST(PrinterTest, KeepsEveryBitOfAConstant) {
  std::mt19937_64 random(1);
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32, DType::kF64, DType::kI8,
                            DType::kU32, DType::kI64, DType::kU64, DType::kI2, DType::kF4E2M1,
                            DType::kF8E5M2, DType::kF8E4M3FNUZ, DType::kF8E8M0}) {
    for (int trial = 0; trial < 200; ++trial) {
      const Tensor tensor = Tensor::Allocate(dtype, {trial == 0 ? 1000 : 8}).value();
      for (int64_t i = 0; i < tensor.bytes(); ++i) tensor.data()[i] = std::byte(random());
      const std::string text = Print(Returning(tensor));
      ASSERT_TRUE(*AsConstant(ParseOrDie(text).functions[0].body.results[0]) == tensor) << text;
      if (trial == 0) EXPECT_THAT(text, HasSubstr("base64"));
    }
  }
}

TEST(PrinterTest, KeepsExpressionsThatAreDeeperThanTheNestingLimit) {
  Module module = ParseOrDie(R"(
    func @f(%x: f32[n]) { require(condition = [n < 9], message = "") return })");
  Expr deep = Symbol("n");
  for (int i = 0; i < 450; ++i) deep = Symbol("n") / (deep + i);
  const Exprs condition = {Lt(deep, 9)};
  module.functions[0].body.nodes.front().attrs["condition"] = condition;
  const Module copy = ParseOrDie(Print(module));
  EXPECT_TRUE(copy.functions[0].body.nodes.front().attrs.Get<Exprs>("condition") == condition);
}

}  // namespace
}  // namespace heddle::ir
