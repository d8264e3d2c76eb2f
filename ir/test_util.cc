#include "ir/test_util.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/analysis/verifier.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"

namespace heddle::ir {

Module ParseModule(std::string_view text) { return Parse(text, OpRegistry()).value(); }

te::Program ParseTe(std::string_view inputs, std::string_view body) {
  std::string params;
  std::string operands;
  for (const std::string_view input : absl::StrSplit(inputs, ", ", absl::SkipEmpty())) {
    absl::StrAppend(&params, "%", input, ", ");
    absl::StrAppend(&operands, "%", input.substr(0, input.find(':')), ", ");
  }
  const Module module = ParseModule(
      absl::Substitute("func @main($0) { %0 = compute($1te = te($2) { $3 }) return %0 }", params,
                       operands, inputs, body));
  return *module.functions[0].body.nodes.front().attrs.Get<TeProgram>("te");
}

void ExpectRewrite(Pass pass, std::string_view before, std::string_view after) {
  Module module = ParseModule(before);
  const std::string original = Print(module);
  const absl::StatusOr<bool> changed = pass(module);
  ASSERT_EQ(changed.status(), absl::OkStatus());
  ASSERT_EQ(Verify(module), absl::OkStatus());
  EXPECT_EQ(Print(module), Print(ParseModule(after)));
  EXPECT_EQ(*changed, Print(module) != original);
}

}  // namespace heddle::ir
