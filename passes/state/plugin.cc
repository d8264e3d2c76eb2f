#include "absl/status/status_macros.h"
#include "passes/state/grow.h"
#include "passes/state/last.h"
#include "passes/state/tie.h"
#include "plugins/pass_context.h"
#include "plugins/sdk.h"

namespace heddle::passes {
namespace {

absl::StatusOr<bool> RunTie(ir::Module& module, PassContext& context) {
  ABSL_ASSIGN_OR_RETURN(context.state_count, TieState(context.options["state"], module));
  return context.state_count > 0;
}

absl::StatusOr<bool> RunGrow(ir::Module& module, PassContext& context) {
  ABSL_ASSIGN_OR_RETURN(context.growing_axes, GrowStateInPlace(context.state_count, module));
  return context.state_count > 0;
}

absl::StatusOr<bool> RunLast(ir::Module& module, PassContext& context) {
  if (context.options["last"].empty()) return false;
  ABSL_RETURN_IF_ERROR(KeepLastEntries(context.options["last"], module));
  return true;
}

const PassDef kLast = {
    .name = "keep_last",
    .description = "Computes only the last entries of the outputs that --last names.",
    .phase = Phase::kInterface,
    .options = {{"last", "OUTPUT=AXIS.", /*repeats=*/true}},
    .run = RunLast,
};

const PassDef kTie = {
    .name = "tie_state",
    .description = "Makes state of the outputs and inputs that --state names.",
    .phase = Phase::kInterface,
    .options = {{"state", "OUTPUT=INPUT.", /*repeats=*/true}},
    .run = RunTie,
};

const PassDef kGrow = {
    .name = "grow_state",
    .description = "Stores a state that only lengthens so that it grows in place.",
    .phase = Phase::kExpand,
    .run = RunGrow,
};

}  // namespace

HEDDLE_PLUGIN("state", Entry(kLast), Entry(kTie), Entry(kGrow));

}  // namespace heddle::passes
