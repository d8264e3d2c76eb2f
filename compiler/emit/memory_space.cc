#include "compiler/emit/memory_space.h"

#include <algorithm>
#include <memory>

#include "ir/devices/annotations.h"
#include "ir/ops.h"

namespace heddle {

bool IsAlias(const ir::Node& node) {
  if (node.op != &ir::ops::kDeviceCopy) return node.op == &ir::ops::kOnDevice;
  return !ir::Copy{.from = node.operands[0]->device, .to = node.result()->device}.moves_data();
}

const ir::Value* Origin(const ir::Value* value) {
  while (value->node && IsAlias(*value->node)) {
    const auto& results = value->node->results;
    const auto result = std::ranges::find(results, value, &std::unique_ptr<ir::Value>::get);
    value = value->node->operands[result - results.begin()];
  }
  return value;
}

}  // namespace heddle
