#include "frontends/onnx/contrib_schema.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/strip.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {

using enum DType;
using Input = Schema::Input;

Input Typed(std::string_view name, std::set<DType> dtypes, std::string variable) {
  const bool optional = absl::ConsumeSuffix(&name, "?");
  return {.name = std::string(name),
          .optional = optional,
          .dtypes = std::move(dtypes),
          .type_variable = std::move(variable)};
}

Input Reals(std::string_view name, std::string variable) {
  return Typed(name, {kF16, kBF16, kF32, kF64}, std::move(variable));
}

Input Bytes(std::string_view name, std::string variable) {
  return Typed(name, {kI8, kU8}, std::move(variable));
}

Input Singles(std::string_view name) { return Typed(name, {kF32}); }
Input Integers(std::string_view name) { return Typed(name, {kI32, kI64}); }
Input Anything(std::string_view name, std::string variable) {
  return Typed(
      name, {kBool, kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64, kF16, kBF16, kF32, kF64, kString},
      std::move(variable));
}

Input Further() { return Typed("further?", {kI32, kI64, kF16, kBF16, kF32, kF64}); }

Schema MakeSchema(std::vector<Input> inputs, int outputs, Attributes defaults,
                  std::initializer_list<const char*> required) {
  constexpr int kMostInputs = 32;
  Schema schema;
  schema.version = 1;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!inputs[i].optional) schema.min_inputs = i + 1;
  }
  schema.max_inputs =
      inputs.back().name == Further().name ? kMostInputs : static_cast<int>(inputs.size());
  schema.inputs = std::move(inputs);
  schema.min_outputs = 1;
  schema.max_outputs = outputs;
  for (const auto& [name, value] : defaults) schema.attributes[name] = {.kind = value.index()};
  for (const char* name : required) {
    schema.attributes[name] = {.kind = Attribute(int64_t{}).index(), .required = true};
  }
  schema.defaults = std::move(defaults);
  return schema;
}

void AmendForOpset28(std::string_view op, Schema& schema) {
  const auto allow = [&](std::initializer_list<DType> dtypes) {
    for (Input& input : schema.inputs) {
      if (input.dtypes.size() > 1 || op == "Celu") input.dtypes.insert(dtypes);
    }
  };
  if (op == "BitShift") allow({kI8, kI16, kI32, kI64});
  if (op == "Celu") allow({kF16, kBF16, kF64});
  for (const std::string_view other :
       {"Compress", "Einsum", "OneHot", "ReverseSequence", "Unique"}) {
    if (op == other) allow({kBF16});
  }
  if (op == "SpaceToDepth") schema.attributes["mode"] = {.kind = Attribute(std::string()).index()};
}

std::shared_ptr<const Schema> ContribSchema(std::string_view op) {
  static const absl::NoDestructor kSchemas([] {
    std::map<std::string_view, std::shared_ptr<const Schema>> schemas;
    for (const auto& [name, converter] : AllConverters()) {
      if (converter->schema) schemas[name] = std::make_shared<const Schema>(converter->schema());
    }
    return schemas;
  }());
  const auto found = kSchemas->find(op);
  return found == kSchemas->end() ? nullptr : found->second;
}

}  // namespace heddle::frontend::onnx_import
