// Passes that show in what order the driver runs them, and how it takes their faults.

#include "plugins/sdk.h"

namespace heddle {
namespace {

template <char kLetter>
absl::StatusOr<bool> SignOutput(ir::Module& module) {
  module.functions[0].outputs[0].name += kLetter;
  return true;
}

absl::StatusOr<bool> AddSuffixes(ir::Module& module, const PassOptions& options) {
  for (const auto& [name, values] : options) {
    for (const std::string& value : values) module.functions[0].outputs[0].name += value;
  }
  return true;
}

absl::StatusOr<bool> Break(ir::Module& module) {
  ir::Function& function = module.functions[0];
  if (function.name != "breakable") return false;
  function.body.results[0]->type.dtype = DType::kBool;
  return true;
}

const PassDef kD = {.name = "d", .phase = Phase::kLayout, .run = SignOutput<'d'>};
const PassDef kC = {.name = "c", .phase = Phase::kFuse, .after = {"b"}, .run = SignOutput<'c'>};
const PassDef kB = {.name = "b", .phase = Phase::kFuse, .after = {"a"}, .run = SignOutput<'b'>};
const PassDef kA = {
    .name = "a", .phase = Phase::kFuse, .after = {"absent"}, .run = SignOutput<'a'>};
const PassDef kSuffix = {.name = "suffix",
                         .phase = Phase::kInterface,
                         .options = {{"first"}, {"rest", "", /*repeats=*/true}},
                         .run = AddSuffixes};
const PassDef kBreak = {.name = "break", .phase = Phase::kSimplify, .run = Break};
const PassDef kCycle = {
    .name = "cycle", .phase = Phase::kFuse, .after = {"cycle"}, .target = "llvm", .run = Break};

}  // namespace

HEDDLE_PLUGIN("passes", Entry(kD), Entry(kC), Entry(kB), Entry(kA), Entry(kSuffix), Entry(kBreak),
              Entry(kCycle));

}  // namespace heddle
