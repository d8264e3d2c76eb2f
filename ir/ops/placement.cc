#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

absl::StatusOr<Types> InferOnDevice(const Node& node) {
  Types types;
  for (const Value* operand : node.operands) types.push_back(operand->type);
  return types;
}

absl::StatusOr<Types> InferDeviceCopy(const Node& node) {
  for (const char* end : {"from", "to"}) {
    if (node.attrs.Get<VirtualDevice>(end).unconstrained())
      return Invalid("\"", end, "\" must name a device");
  }
  return std::vector{node.operands[0]->type};
}

}  // namespace

const OpDef kOnDevice = {
    .name = "on_device",
    .description = "Marks a place where the planner may copy its operands.",
    .arity = {1, Arity::kAny},
    .attrs = {{"body", AttrKind::kDevice}, {"result", AttrKind::kDevice}},
    .infer = InferOnDevice,
};

const OpDef kDeviceCopy = {
    .name = "device_copy",
    .description = "The same tensor on another device.",
    .arity = {1},
    .attrs = {{"from", AttrKind::kDevice}, {"to", AttrKind::kDevice}},
    .infer = InferDeviceCopy,
};

}  // namespace heddle::ir::ops
