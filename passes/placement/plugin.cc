#include "passes/placement/placement.h"
#include "plugins/sdk.h"

namespace {

const heddle::PassDef kPass = {
    .name = "placement",
    .description = "Chooses each node's device: by its pin, by default or by cost.",
    .phase = heddle::Phase::kPlan,
    .run = heddle::placement::PlaceNodes,
};

}  // namespace

HEDDLE_PLUGIN("placement", heddle::Entry(kPass));
