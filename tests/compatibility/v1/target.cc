// A target for the pretend driver. It takes every kernel to be a negation of floats.

#include "absl/strings/str_cat.h"
#include "plugins/sdk.h"

namespace heddle {
namespace {

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int) {
  if (target.options.size() != 1 || !target.options.contains("arch")) {
    return absl::InvalidArgumentError(absl::StrCat("cannot compile for ", target.ToString()));
  }
  GeneratedCode generated = {.code = {.architecture = target.options.at("arch"), .image = "neg"}};
  for (const KernelRequest& request : requests) {
    generated.plans.emplace_back().steps.push_back(
        {.kernel = {.symbol = "neg", .threads = 1},
         .buffers = {0, 1},
         .tasks = ir::Product(request.program.outputs[0].shape())});
  }
  return generated;
}

const TargetDef kTarget = {
    .name = "pretend", .generate = Generate, .driver = "pretend", .needs_arch = true};

}  // namespace
}  // namespace heddle

HEDDLE_PLUGIN("pretend", heddle::Entry(heddle::kTarget));
