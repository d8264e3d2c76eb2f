#include "passes/autodiff/autodiff.h"

#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/analysis/verifier.h"
#include "ir/ops.h"
#include "ir/test_util.h"

namespace heddle::autodiff {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kModel = R"(
  func @main(%x: f32[n], %w: f32[n], %i: i64[2]) {
    %a on(type = "cuda") = mul(%x, %w) from "scale"
    %b = exp(%a) from "exp"
    return %a as "a", %i as "i", %b as "b"
  })";

template <typename Port>
std::vector<std::string> NamesOf(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

ir::Module Differentiate(ir::Module module, const GradientRequest& request) {
  EXPECT_EQ(AddGradients(module, request), absl::OkStatus());
  EXPECT_EQ(ir::Verify(module), absl::OkStatus());
  return module;
}

std::string ErrorOf(std::string_view text, const GradientRequest& request) {
  ir::Module module = ir::ParseModule(text);
  return std::string(AddGradients(module, request).message());
}

TEST(AutodiffTest, AddsAHeadPerFloatOutputAndAGradientPerInput) {
  const ir::Module module = Differentiate(ir::ParseModule(kModel), {.wrt = {"w", "x"}});
  EXPECT_THAT(NamesOf(module.functions[0].inputs), ElementsAre("x", "w", "i", "a_grad", "b_grad"));
  EXPECT_THAT(NamesOf(module.functions[0].outputs), ElementsAre("a", "i", "b", "w_grad", "x_grad"));
}

TEST(AutodiffTest, NumbersANameThatIsTaken) {
  const ir::Module module =
      Differentiate(Differentiate(ir::ParseModule(kModel), {.wrt = {"x"}, .of = {"b"}}),
                    {.wrt = {"x"}, .of = {"x_grad"}});
  EXPECT_THAT(NamesOf(module.functions[0].inputs),
              ElementsAre("x", "w", "i", "b_grad", "x_grad_grad"));
  EXPECT_THAT(NamesOf(module.functions[0].outputs),
              ElementsAre("a", "i", "b", "x_grad", "x_grad_2"));
}

TEST(AutodiffTest, AGradientInheritsItsNodesSourceAndDevice) {
  const ir::Module module = Differentiate(ir::ParseModule(kModel), {.wrt = {"x"}, .of = {"b"}});
  const ir::Value* by_x = module.functions[0].body.results.back();
  EXPECT_THAT(by_x->node->sources, ElementsAre("scale"));
  EXPECT_EQ(by_x->device.type, "cuda");
  const ir::Value* by_a = by_x->node->operands.back();
  EXPECT_THAT(by_a->node->sources, ElementsAre("exp"));
  EXPECT_TRUE(by_a->device.unconstrained());
}

TEST(AutodiffTest, ACopysGradientGoesTheOtherWay) {
  const ir::Module module = Differentiate(ir::ParseModule(R"(
    func @main(%x: f32[2]) {
      %y = device_copy(%x, from = on(type = "cpu"), to = on(type = "cuda"))
      return %y
    })"),
                                          {.wrt = {"x"}});
  const ir::Node* copy = DefinedBy(module.functions[0].body.results.back(), ir::ops::kDeviceCopy);
  ASSERT_NE(copy, nullptr);
  EXPECT_EQ(copy->attrs.Get<ir::VirtualDevice>("to").type, "cpu");
}

TEST(AutodiffTest, AHeadHasItsOwnSymbolForASizeThatDependsOnData) {
  const ir::Module module = Differentiate(ir::ParseModule(R"(
    func @main(%x: f32[2], %c: bool[]) {
      %y = if(%c, symbols = [m]) {
        %twice = concat(%x, %x, axis = 0)
        yield %twice
      } {
        yield %x
      }
      return %y
    })"),
                                          {.wrt = {"x"}});
  EXPECT_EQ(ToString(module.functions[0].body.params.back()->type), "f32[head_size]");
}

TEST(AutodiffTest, RefusesNamesThatHaveNoGradient) {
  EXPECT_EQ(ErrorOf(kModel, {.wrt = {"z"}}),
            R"(cannot take the gradient by "z": no input or initializer has that )"
            R"(name. The inputs are "x", "w", "i")");
  EXPECT_THAT(ErrorOf(kModel, {.wrt = {"x"}, .of = {"z"}}),
              HasSubstr(R"(of "z": no output has that name)"));
  EXPECT_THAT(ErrorOf(kModel, {.wrt = {"i"}}),
              HasSubstr(R"(by "i": it is i64[2], and only floats)"));
  EXPECT_THAT(ErrorOf(kModel, {.wrt = {"x"}, .of = {"i"}}), HasSubstr(R"(of "i": it is i64[2])"));
  EXPECT_THAT(ErrorOf(kModel, {.wrt = {"x", "x"}}), HasSubstr("named twice"));
}

constexpr std::string_view kObstacles = R"(
  func @main(%a: f32[2], %b: f32[2], %c: f32[2], %d: f32[2], %e: f32[2], %go: bool[]) {
    %looped = loop(%go, %e, symbols = []) from "rnn" (%state: f32[2]) {
      %next = mul(%state, %a)
      yield %go, %next
    }
    %called = call(%b, callee = "f", results = [f32[2]]) from "tree"
    %sorted = host_call(%c, function = "sort", results = [f32[2]]) from "top"
    %bits = compute(%d, te = te(d: f32[2]) {
      y[i: 2] = f32(bitcast(i32, d[i]))
      yield y
    }) from "hack"
    %free = exp(%e)
    return %looped, %called, %sorted, %bits, %free as "free"
  }
  func @f(%x: f32[2]) {
    %y = call(%x, callee = "f", results = [f32[2]])
    return %y
  })";

TEST(AutodiffTest, NamesTheNodeThatHasNoDerivative) {
  const auto error = [](const char* wrt) { return ErrorOf(kObstacles, {.wrt = {wrt}}); };
  EXPECT_THAT(error("a"), AllOf(HasSubstr("node \"rnn\""), HasSubstr("a loop has no derivative")));
  EXPECT_THAT(error("b"), AllOf(HasSubstr("node \"tree\""), HasSubstr("a recursive call")));
  EXPECT_THAT(error("c"),
              AllOf(HasSubstr("node \"top\""), HasSubstr("\"sort\" has no derivative")));
  EXPECT_THAT(error("d"),
              AllOf(HasSubstr("node \"hack\""), HasSubstr("bitcast has no derivative")));
}

TEST(AutodiffTest, AnObstacleOffThePathIsNoError) {
  EXPECT_EQ(ErrorOf(kObstacles, {.wrt = {"a", "b", "c", "d", "e"}, .of = {"free"}}), "");
}

}  // namespace
}  // namespace heddle::autodiff
