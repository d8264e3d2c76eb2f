#include "absl/status/status_macros.h"
#include "passes/precision/exemptions.h"
#include "passes/precision/precision.h"
#include "passes/precision/quantize.h"
#include "plugins/int8_probes.h"
#include "plugins/sdk.h"

namespace heddle::passes {
namespace {

absl::StatusOr<bool> LowerPrecision(ir::Module& module, PassContext& context) {
  ABSL_RETURN_IF_ERROR(Exemptions(context.options["keep-float"]).CheckAllMatch(module));
  return context.options["precision"] == std::vector<std::string>{"int8"}
             ? QuantizeContractions(module, context)
             : RoundContractions(module, context);
}

const PassDef kPass = {
    .name = "precision",
    .description = "Rounds the operands of contractions to the type that --precision names.",
    .phase = Phase::kExpand,
    .after = {"grow_state"},
    .options = {{"precision", "bf16, f16 or int8."},
                {"keep-float", "A pattern for the names of nodes that stay as they are.",
                 /*repeats=*/true},
                {int8::kProbe, "Internal."},
                {int8::kPeaks, "Internal.", /*repeats=*/true}},
    .run = LowerPrecision,
};

}  // namespace
}  // namespace heddle::passes

HEDDLE_PLUGIN("precision", heddle::Entry(heddle::passes::kPass));
