#include "passes/device_planning/origin.h"

#include <algorithm>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "ir/devices/annotations.h"
#include "ir/ops.h"

namespace heddle::passes {
namespace {

// The value that `value` merely passes on, or null.
const ir::Value* Unwrap(const ir::Value* value) {
  if (const auto annotation = ir::ReadAnnotation(value)) return annotation->body;
  const ir::Node* copy = DefinedBy(value, ir::ops::kDeviceCopy);
  return copy ? copy->operands[0] : nullptr;
}

std::string DescribeValue(const ir::Function& function, const ir::Value* value) {
  while (Unwrap(value) && value->node->sources.empty()) value = Unwrap(value);
  if (value->node) return ir::Describe(*value->node);
  const auto& params = function.body.params;
  const auto param = std::ranges::find(params, value, &std::unique_ptr<ir::Value>::get);
  if (param == params.end()) return "a block's parameter";
  return absl::StrCat("parameter \"", function.inputs[param - params.begin()].name, "\"");
}

}  // namespace

std::string Describe(const Origin& origin) {
  const std::string part = std::visit(
      absl::Overload{
          [](const ir::Node* node) { return ir::Describe(*node); },
          [&](const ir::Value* value) { return DescribeValue(*origin.function, value); },
          [](const ir::Output* output) { return absl::StrCat("result \"", output->name, "\""); },
      },
      origin.part);
  return absl::StrCat(part, " in @", origin.function->name);
}

}  // namespace heddle::passes
