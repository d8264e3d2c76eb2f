#include "passes/precision/precision.h"
#include "plugins/sdk.h"

namespace {

const heddle::PassDef kPass = {
    .name = "precision",
    .description = "Rounds the operands of contractions to the 16 bits that --precision names.",
    .phase = heddle::Phase::kExpand,
    .after = {"grow_state"},
    .options = {{"precision", "bf16 or f16."}},
    .run = heddle::passes::RoundContractions,
};

}  // namespace

HEDDLE_PLUGIN("precision", heddle::Entry(kPass));
