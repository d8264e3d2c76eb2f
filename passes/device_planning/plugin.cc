#include "passes/device_planning/device_planning.h"
#include "plugins/pass_context.h"
#include "plugins/sdk.h"

namespace heddle::passes {
namespace {

absl::StatusOr<bool> Run(ir::Module& module, PassContext& context) {
  return PlanDevices(module, *context.config);
}

const PassDef kPass = {
    .name = "device_planning",
    .description = "Gives every value a device, and adds the copies between devices.",
    .phase = Phase::kPlan,
    .after = {"placement"},
    .run = Run,
};

}  // namespace
}  // namespace heddle::passes

HEDDLE_PLUGIN("device_planning", heddle::Entry(heddle::passes::kPass));
