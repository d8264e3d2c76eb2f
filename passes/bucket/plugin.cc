#include "passes/bucket/bucket.h"
#include "plugins/sdk.h"

namespace {

const heddle::PassDef kPass = {
    .name = "bucket",
    .description = "Sorts a scatter's keys, so that it takes linear time.",
    .phase = heddle::Phase::kExpand,
    .after = {"grow_state"},
    .run = heddle::passes::BucketReductions,
};

}  // namespace

HEDDLE_PLUGIN("bucket", heddle::Entry(kPass));
