#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

absl::StatusOr<Types> StatedResults(const Node& node) { return node.attrs.Get<Types>("results"); }

}  // namespace

const OpDef kCall = {
    .name = "call",
    .description = "Calls a function of the module.",
    .arity = {0, Arity::kAny},
    .attrs = {{"callee", AttrKind::kString}, {"results", AttrKind::kTypes}},
    .infer = StatedResults,
};

const OpDef kHostCall = {
    .name = "host_call",
    .description = "Calls a C function that a plugin provides.",
    .arity = {0, Arity::kAny},
    .attrs = {{"function", AttrKind::kString}, {"results", AttrKind::kTypes}},
    .infer = StatedResults,
};

const OpDef kStatefulHostCall = {
    .name = "stateful_host_call",
    .description = "Calls a C function whose results may differ each time.",
    .arity = {0, Arity::kAny},
    .attrs = {{"function", AttrKind::kString}, {"results", AttrKind::kTypes}},
    .stateful = true,
    .infer = StatedResults,
};

}  // namespace heddle::ir::ops
