#include <algorithm>

#include "passes/bucket/bucket.h"
#include "plugins/pass_context.h"
#include "plugins/sdk.h"

namespace {

absl::StatusOr<bool> Run(heddle::ir::Module& module, heddle::PassContext& context) {
  const auto shares_buffers = [](const auto& device) { return device.backend->shares_buffers; };
  return heddle::passes::BucketReductions(module,
                                          std::ranges::all_of(context.devices, shares_buffers));
}

const heddle::PassDef kPass = {
    .name = "bucket",
    .description = "Sorts a scatter's keys, so that it takes linear time.",
    .phase = heddle::Phase::kExpand,
    .after = {"grow_state"},
    .run = Run,
};

}  // namespace

HEDDLE_PLUGIN("bucket", heddle::Entry(kPass));
