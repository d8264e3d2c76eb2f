#include "absl/status/status_macros.h"
#include "passes/autodiff/autodiff.h"
#include "plugins/pass_context.h"
#include "plugins/sdk.h"

namespace {

absl::StatusOr<bool> Run(heddle::ir::Module& module, heddle::PassContext& context) {
  ABSL_RETURN_IF_ERROR(heddle::autodiff::AddGradients(module, context.gradients));
  return true;
}

const heddle::PassDef kPass = {
    .name = "autodiff",
    .description = "Adds gradients, which it derives from the ops' tensor expressions.",
    .phase = heddle::Phase::kDifferentiate,
    .run = Run,
};

}  // namespace

HEDDLE_PLUGIN("autodiff", heddle::Entry(kPass));
