#pragma once

#include <algorithm>

#include "ir/graph.h"
#include "ir/ops.h"

namespace heddle::cpu {

// Whether `node` is a lowered kernel of this target. If no device is planned, they all are.
inline bool IsOwnKernel(const ir::Node& node) {
  if (node.op != &ir::ops::kCompute) return false;
  return std::ranges::all_of(node.results, [](const auto& result) {
    return !result->device.target || result->device.target->kind == "llvm";
  });
}

}  // namespace heddle::cpu
