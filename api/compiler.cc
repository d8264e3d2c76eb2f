#include "api/compiler.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "api/devices.h"
#include "api/emit_program.h"
#include "api/kernels.h"
#include "api/place.h"
#include "glog/logging.h"
#include "ir/verifier.h"

namespace heddle {
namespace {

struct PhaseInfo {
  Phase phase;
  // What a model loses if no plugin has a pass for this phase. Empty if that is usual.
  std::string_view loss;
};

// Every phase is an optimisation: without it, a model is slower and its results are the same.
constexpr auto kPipeline = std::to_array<PhaseInfo>({
    // First, while each node is still one op that rules can recognise.
    {Phase::kSimplify, "simplification"},
    {Phase::kFuse, "fusion"},
    // A fused group stores nothing less until its tensors are inlined into one another.
    {Phase::kLower, "inlining"},
    // Last, since only now is it known which tensors are stored at all.
    {Phase::kLayout, ""},
});

// The passes of one phase, each after those that it must follow.
absl::StatusOr<std::vector<const PassDef*>> OrderPasses(const PluginSet& plugins, Phase phase,
                                                        const ir::Target& target) {
  std::vector<const PassDef*> waiting = plugins.passes();
  std::erase_if(waiting, [&](const PassDef* pass) {
    return pass->phase != phase || (!pass->target.empty() && pass->target != target.kind);
  });
  const auto is_waiting = [&](const std::string& name) {
    return std::ranges::any_of(waiting, [&](const PassDef* pass) { return name == pass->name; });
  };
  std::vector<const PassDef*> order;
  while (!waiting.empty()) {
    const auto ready = std::ranges::find_if(waiting, [&](const PassDef* pass) {
      return std::ranges::none_of(pass->after, is_waiting);
    });
    if (ready == waiting.end()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the pass \"", waiting[0]->name, "\" waits on passes that must each follow another"));
    }
    order.push_back(*ready);
    waiting.erase(ready);
  }
  return order;
}

absl::StatusOr<ir::Target> ChooseTarget(const PluginSet& plugins, const CompileOptions& options,
                                        std::vector<std::string>& warnings) {
  ir::Target target = options.target.value_or(ir::Target{"llvm"});
  if (plugins.FindTarget(target.kind)) return target;
  if (!options.target && plugins.FindTarget("interpreter")) {
    warnings.emplace_back(
        "the LLVM plugin is missing, so the model is interpreted, which is very slow");
    return ir::Target{"interpreter"};
  }
  std::vector<std::string_view> known;
  for (const TargetDef* def : plugins.targets()) known.emplace_back(def->name);
  return absl::NotFoundError(
      absl::StrCat("no plugin provides the target \"", target.kind,
                   "\". The targets are: ", known.empty() ? "none" : absl::StrJoin(known, ", ")));
}

// Logs how long each step took, under --verbose.
class Stopwatch {
 public:
  void Lap(std::string_view step) {
    const absl::Time now = absl::Now();
    VLOG(1) << step << " took " << absl::ToInt64Milliseconds(now - last_) << " ms";
    last_ = now;
  }

 private:
  absl::Time last_ = absl::Now();
};

}  // namespace

absl::StatusOr<Compiled> Compile(ir::Module module, const PluginSet& plugins,
                                 const CompileOptions& options) {
  if (module.functions.empty()) return absl::InvalidArgumentError("the module has no function");
  Compiled compiled;
  Stopwatch stopwatch;
  ABSL_ASSIGN_OR_RETURN(ir::Target target, ChooseTarget(plugins, options, compiled.warnings));
  const TargetDef& backend = *plugins.FindTarget(target.kind);
  std::optional<ir::VirtualDevice> device;
  if (!backend.driver.empty()) {
    ABSL_ASSIGN_OR_RETURN(device, ChooseDevice(backend, plugins, target));
  }
  VLOG(1) << "compiling for " << target.ToString();

  PassContext context;
  for (const auto& [phase, loss] : kPipeline) {
    if (!options.optimize) break;
    ABSL_ASSIGN_OR_RETURN(const std::vector<const PassDef*> passes,
                          OrderPasses(plugins, phase, target));
    if (passes.empty() && !loss.empty()) {
      compiled.warnings.push_back(
          absl::StrCat("no plugin provides ", loss, ", so the model runs slower"));
    }
    for (const PassDef* pass : passes) {
      ABSL_RETURN_IF_ERROR(pass->Run(module, context).status());
      if (const absl::Status valid = options.verify ? ir::Verify(module) : absl::OkStatus();
          !valid.ok()) {
        return absl::InternalError(
            absl::StrCat("the pass \"", pass->name, "\" left invalid IR: ", valid.message()));
      }
      stopwatch.Lap(pass->name);
    }
  }

  // After the passes, since only the values that are still stored need a place.
  if (device) ABSL_RETURN_IF_ERROR(PlaceOnDevice(module, *device));

  const ir::Function& entry = module.functions.front();
  ABSL_ASSIGN_OR_RETURN(const Kernels kernels, CollectKernels(entry));
  ABSL_ASSIGN_OR_RETURN(GeneratedCode generated,
                        backend.generate(target, kernels.requests, options.threads));
  stopwatch.Lap(absl::StrCat("generating ", kernels.requests.size(), " kernels for ",
                             kernels.uses.size(), " nodes"));
  ABSL_ASSIGN_OR_RETURN(compiled.program,
                        EmitProgram(entry, kernels, std::move(generated), device, options.threads));
  stopwatch.Lap("packing weights");
  return compiled;
}

}  // namespace heddle
