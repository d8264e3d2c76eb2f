#include "passes/device_planning/kernel_scopes.h"

#include <algorithm>
#include <iterator>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/devices/annotations.h"
#include "ir/ops.h"

namespace heddle::passes {
namespace {

using ir::Value;

// `annotated` maps each kernel's results to what their users get instead.
void Annotate(ir::Block& block, absl::flat_hash_map<const Value*, Value*>& annotated) {
  const auto redirect = [&](std::vector<Value*>& uses) {
    for (Value*& use : uses) {
      if (const auto it = annotated.find(use); it != annotated.end()) use = it->second;
    }
  };
  for (auto next = block.nodes.begin(); next != block.nodes.end();) {
    const auto node = next++;
    redirect(node->operands);
    for (ir::Block& inner : node->blocks) Annotate(inner, annotated);
    if (!IsScopedKernel(*node)) continue;

    const auto wrap = [&](auto position, Value* value) {
      ir::Builder builder(block, position);
      return ir::OnDevice(builder, value, {}, ir::AnnotationForm::kFree).value();
    };
    for (Value*& operand : node->operands) operand = wrap(node, operand);
    for (Value* result : node->Results()) annotated[result] = wrap(next, result);
  }
  redirect(block.results);
}

}  // namespace

bool IsScopedKernel(const ir::Node& node) {
  if (node.op != &ir::ops::kFused) return false;
  const auto has_scope = [](const auto& value) { return value->device.scope.has_value(); };
  const ir::Block& body = node.blocks[0];
  return std::ranges::any_of(body.params, has_scope) ||
         std::ranges::any_of(body.results, has_scope);
}

void AnnotateScopedKernels(ir::Function& function) {
  absl::flat_hash_map<const Value*, Value*> annotated;
  Annotate(function.body, annotated);
}

}  // namespace heddle::passes
