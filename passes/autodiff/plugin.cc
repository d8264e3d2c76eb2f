#include "absl/status/status_macros.h"
#include "passes/autodiff/autodiff.h"
#include "plugins/sdk.h"

namespace {

absl::StatusOr<bool> Run(heddle::ir::Module& module, const heddle::PassOptions& options) {
  ABSL_RETURN_IF_ERROR(
      heddle::autodiff::AddGradients(module, {options.at("wrt"), options.at("of")}));
  return true;
}

const heddle::PassDef kPass = {
    .name = "autodiff",
    .description = "Adds gradients, which it derives from the ops' tensor expressions.",
    .phase = heddle::Phase::kDifferentiate,
    .options = {{"wrt", "An input or a weight to differentiate by.", /*repeats=*/true},
                {"of", "An output to differentiate.", /*repeats=*/true}},
    .run = Run,
};

}  // namespace

HEDDLE_PLUGIN("autodiff", heddle::Entry(kPass));
