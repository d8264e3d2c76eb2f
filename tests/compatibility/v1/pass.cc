// A pass that no one would want, so that a test can tell from a result whether it ran.

#include "plugins/sdk.h"

namespace {

absl::StatusOr<bool> ExpToAbs(heddle::ir::Module& module) {
  bool changed = false;
  for (heddle::ir::Node& node : module.functions[0].body.nodes) {
    if (node.op != &heddle::ir::ops::kExp) continue;
    node.op = &heddle::ir::ops::kAbs;
    changed = true;
  }
  return changed;
}

const heddle::PassDef kPass = {
    .name = "exp_to_abs",
    .description = "Replaces exp with abs.",
    .phase = heddle::Phase::kSimplify,
    .run = ExpToAbs,
};

}  // namespace

HEDDLE_PLUGIN("exp_to_abs", heddle::Entry(kPass));
