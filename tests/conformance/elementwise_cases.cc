#include <array>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {
namespace {

constexpr std::array kFloats = {"f16", "bf16", "f32", "f64"};
constexpr std::array kIntegers = {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"};

// Builds a function of %a and %b that has an output for each op that is applied.
class Outputs {
 public:
  explicit Outputs(std::string_view dtype) : dtype_(dtype) {}

  // Adds a node that is no output. In `text`, $0 stands for the element type.
  Outputs& Let(std::string_view text) {
    absl::StrAppend(&body_, "  ", absl::Substitute(text, dtype_), "\n");
    return *this;
  }

  Outputs& Add(std::string_view name, std::string_view call) {
    results_.push_back(absl::Substitute("%$0 as \"$0\"", name));
    return Let(absl::StrCat("%", name, " = ", call));
  }

  Outputs& Apply(std::string_view ops, std::string_view operands) {
    for (const std::string_view op : absl::StrSplit(ops, ' ')) {
      Add(op, absl::StrCat(op, "(", operands, ")"));
    }
    return *this;
  }

  Case Build(std::string_view name, Accuracy accuracy) const {
    return {.name = absl::StrCat(name, "_", dtype_),
            .text = absl::Substitute("func @main(%a: $0[$1], %b: $0[$1]) {\n$2  return $3\n}",
                                     dtype_, kExtremeCount, body_, absl::StrJoin(results_, ", ")),
            .accuracy = accuracy,
            .fill = Fill::kExtreme};
  }

 private:
  std::string_view dtype_;
  std::string body_;
  std::vector<std::string> results_;
};

Outputs Comparisons(std::string_view dtype) {
  return Outputs(dtype).Apply("eq lt le", "%a, %b").Apply("select", "%lt, %b, %a");
}

Case FloatArithmetic(std::string_view dtype) {
  return Comparisons(dtype)
      .Apply("neg abs floor ceil round", "%a")
      .Apply("add sub mul rem", "%a, %b")
      .Build("arithmetic", Accuracy::kExact);
}

// Neither the last bit of a quotient nor the sign of min(0, -0) is promised.
Case FloatFunctions(std::string_view dtype) {
  return Outputs(dtype)
      .Apply("sqrt exp expm1 log log1p sigmoid erf", "%a")
      .Apply("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", "%a")
      .Apply("div pow min max", "%a, %b")
      .Build("functions", Accuracy::kFunction);
}

Case ConstantPowers() {
  Outputs outputs("f32");
  for (int i = 0; const char* power : {"0", "2", "3", "4", "-1", "0.5", "-0.5", "1.5"}) {
    outputs.Let(absl::StrCat("%p", i, " = constant(value = $0[] {", power, "})"));
    outputs.Add(absl::StrCat("pow", i), absl::StrCat("pow(%a, %p", i, ")"));
    ++i;
  }
  return outputs.Build("constant_powers", Accuracy::kFunction);
}

// Whatever visits an operand again for each function that is applied to it never ends.
Case NestedFunctions() {
  Outputs outputs("f32");
  outputs.Let("%t0 = tanh(%a)");
  for (int i = 1; i < 40; ++i) outputs.Let(absl::StrCat("%t", i, " = tanh(%t", i - 1, ")"));
  return outputs.Add("y", "tanh(%t39)").Build("nested_functions", Accuracy::kSum);
}

Case IntegerArithmetic(std::string_view dtype) {
  return Comparisons(dtype)
      .Apply("not neg abs", "%a")
      .Apply("add sub mul min max and or xor shl shr", "%a, %b")
      .Let("%zero = constant(value = $0[] {0})")
      .Let("%five = constant(value = $0[] {5})")
      .Let("%is_zero = eq(%b, %zero)")
      .Let("%divisor = select(%is_zero, %five, %b)")
      .Apply("div rem", "%a, %divisor")
      .Build("arithmetic", Accuracy::kExact);
}

Case Logic() {
  return Outputs("bool")
      .Apply("not", "%a")
      .Apply("and or xor eq", "%a, %b")
      .Apply("select", "%a, %b, %not")
      .Build("logic", Accuracy::kExact);
}

Case Casts(std::string_view dtype, const std::vector<std::string_view>& all) {
  Outputs outputs(dtype);
  for (const std::string_view to : all) outputs.Add(to, absl::StrCat("cast(%a, to = ", to, ")"));
  return outputs.Build("cast", Accuracy::kExact);
}

std::vector<Case> WrittenCases() {
  return {
      {"chain",
       R"(func @main(%x: f32[n,m], %y: f32[n,m]) {
  %half = constant(value = f32[] {0.5})
  %a = mul(%x, %half)
  %b = erf(%a)
  %c = add(%b, %y)
  %d = mul(%c, %a)
  return %d, %b
})",
       {{"n=7 m=37"}, {"n=1 m=1"}, {"n=0 m=5"}, {"n=5 m=0"}, {"n=67 m=515"}, {"n=300 m=3"}}},
      {"scalars",
       R"(func @main(%x: f32[], %y: f32[1,1]) {
  %a = exp(%x)
  %b = add(%a, %y)
  return %a, %b
})"},
      {"broadcast",
       R"(func @main(%x: f32[n,1,19], %y: f32[m,1], %z: f32[19]) {
  %a = add(%x, %y)
  %b = mul(%a, %z)
  return %b
})",
       {{"n=3 m=5"}, {"n=1 m=1"}, {"n=2 m=0"}}},
      {"broadcast_when_running",
       R"(func @main(%x: f32[a,b], %y: f32[c,d]) {
  %z = sub(%x, %y) from "difference"
  return %z
})",
       {{"a=1 b=21 c=5 d=1"},
        {"a=5 b=21 c=5 d=21"},
        {"a=5 b=1 c=1 d=21"},
        {"a=2 b=3 c=2 d=4", "difference.*do not broadcast"},
        {"a=0 b=3 c=1 d=3"},
        {"a=1 b=1 c=1 d=1"}},
       Accuracy::kExact},
      {"mixed_widths",
       R"(func @main(%x: u8[n], %y: f64[n], %c: bool[n], %h: f16[n]) {
  %a = cast(%x, to = f64)
  %b = cast(%h, to = f64)
  %s = select(%c, %a, %b)
  %z = lt(%s, %y)
  return %z
})",
       {{"n=131"}, {"n=3"}}},
      {"division_by_zero",
       R"(func @main(%a: i32[n], %b: i32[n], %c: i32[n]) {
  %q = div(%a, %b) from "quotient"
  %r = rem(%a, %c) from "remainder"
  return %q, %r
})",
       {{"n=37 %b=3,-2 %c=4"},
        {"n=37 %b=3,3,3,3,0 %c=4", "quotient.*divided by zero"},
        {"n=3 %b=3 %c=1,1,0", "remainder.*divided by zero"},
        {"n=3 %b=1,2,3,0 %c=-5"},
        {"n=0"}}},
      // The loads take two registers each, and the last mask has nothing in the second.
      {"guarded_loads_of_wider_elements",
       R"(func @main(%a: i64[n], %b: i64[n]) {
  %q = div(%a, %b)
  %y = cast(%q, to = f32)
  return %y
})",
       {{"n=35 %b=3,-2"}}},
  };
}

}  // namespace

std::vector<Case> ElementwiseCases() {
  std::vector<Case> cases = WrittenCases();
  std::vector<std::string_view> all = {"bool"};
  for (const std::string_view dtype : kFloats) {
    all.push_back(dtype);
    cases.push_back(FloatArithmetic(dtype));
    cases.push_back(FloatFunctions(dtype));
  }
  for (const std::string_view dtype : kIntegers) {
    all.push_back(dtype);
    cases.push_back(IntegerArithmetic(dtype));
  }
  cases.push_back(ConstantPowers());
  cases.push_back(NestedFunctions());
  cases.push_back(Logic());
  for (const std::string_view dtype : all) cases.push_back(Casts(dtype, all));
  return cases;
}

}  // namespace heddle::conformance
