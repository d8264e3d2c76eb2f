#include "compiler/compiler.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/float_mode.h"
#include "base/invalid.h"
#include "compiler/emit/emit_program.h"
#include "compiler/emit/kernels.h"
#include "compiler/record.h"
#include "compiler/setup.h"
#include "glog/logging.h"
#include "ir/analysis/verifier.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/progress.h"

namespace heddle {
namespace {

// Puts each pass after those that it must follow.
absl::StatusOr<std::vector<const PassDef*>> OrderPasses(std::vector<const PassDef*> waiting) {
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

// Whether each kernel has its target, and no annotation is left to solve.
bool IsPlanned(const ir::Block& block) {
  return std::ranges::all_of(block.nodes, [](const ir::Node& node) {
    if (ir::IsLowerable(node)) return node.results.empty() || node.result()->device.target;
    return node.op != &ir::ops::kOnDevice && std::ranges::all_of(node.blocks, IsPlanned);
  });
}

std::string KernelText(const std::vector<GeneratedCode>& generated) {
  std::string text;
  for (const GeneratedCode& code : generated) {
    for (const KernelPlan& plan : code.plans) text += plan.print ? plan.print() : "";
  }
  return text;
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

class Pipeline {
 public:
  Pipeline(ir::Module& module, const PluginSet& plugins, const CompileOptions& options,
           Setup& setup)
      : module_(module), plugins_(plugins), options_(options), setup_(setup) {}

  absl::Status Run() {
    ABSL_RETURN_IF_ERROR(RunPasses(PassesOf(Phase::kInterface)));
    // Early, while each node is still one op that rules can recognise.
    ABSL_RETURN_IF_ERROR(Optimize(Phase::kSimplify, "simplification"));
    if (options_.pass_options.contains("wrt")) {
      ABSL_RETURN_IF_ERROR(RunPasses(PassesOf(Phase::kDifferentiate)));
      ABSL_RETURN_IF_ERROR(Optimize(Phase::kSimplify));
    }
    ABSL_RETURN_IF_ERROR(Optimize(Phase::kExpand));
    // Ahead of fusion, since a kernel cannot span devices.
    if (setup_.needs_planning) ABSL_RETURN_IF_ERROR(Plan());
    ABSL_RETURN_IF_ERROR(Optimize(Phase::kFuse, "fusion"));
    // A fused group stores nothing less until its tensors are inlined into one another.
    ABSL_RETURN_IF_ERROR(Optimize(Phase::kLower, "inlining"));
    // Last, since only now is it known which tensors are stored at all.
    return Optimize(Phase::kLayout);
  }

 private:
  // Runs a phase without which a model is slower and its results are the same. `loss` is what to
  // warn of if no plugin has a pass for it.
  absl::Status Optimize(Phase phase, std::string_view loss = "") {
    std::vector<const PassDef*> passes = PassesOf(phase);
    if (!options_.optimize) {
      std::erase_if(passes, [&](const PassDef* pass) { return !IsGivenAnOption(*pass); });
    } else if (passes.empty() && !loss.empty()) {
      setup_.context.warnings.push_back(
          absl::StrCat("no plugin provides ", loss, ", so the model runs slower"));
    }
    return RunPasses(std::move(passes));
  }

  absl::Status Plan() {
    ABSL_RETURN_IF_ERROR(RunPasses(PassesOf(Phase::kPlan)));
    if (std::ranges::all_of(module_.functions, IsPlanned, &ir::Function::body)) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        "no plugin provides device planning, so a model can run only on the CPU, with no devices "
        "or annotations in it");
  }

  bool IsGivenAnOption(const PassDef& pass) const {
    return std::ranges::any_of(pass.options, [&](const PassOption& option) {
      return options_.pass_options.contains(option.name);
    });
  }

  std::vector<const PassDef*> PassesOf(Phase phase) const {
    std::vector<const PassDef*> passes = plugins_.passes();
    std::erase_if(passes, [&](const PassDef* pass) {
      return pass->phase != phase ||
             (!pass->target.empty() &&
              std::ranges::count(setup_.config->targets(), pass->target, &ir::Target::kind) == 0);
    });
    return passes;
  }

  absl::Status RunPasses(std::vector<const PassDef*> passes) {
    ABSL_ASSIGN_OR_RETURN(passes, OrderPasses(std::move(passes)));
    for (const PassDef* pass : passes) {
      Stopwatch stopwatch;
      ABSL_RETURN_IF_ERROR(ir::StartStep(pass->name));
      ABSL_RETURN_IF_ERROR(RunPass(*pass, module_, setup_.context).status());
      if (const absl::Status valid = options_.verify ? ir::Verify(module_) : absl::OkStatus();
          !valid.ok()) {
        return absl::InternalError(
            absl::StrCat("the pass \"", pass->name, "\" left invalid IR: ", valid.message()));
      }
      stopwatch.Lap(pass->name);
    }
    return absl::OkStatus();
  }

  ir::Module& module_;
  const PluginSet& plugins_;
  const CompileOptions& options_;
  Setup& setup_;
};

}  // namespace

absl::StatusOr<Compiled> Compile(ir::Module module, const PluginSet& plugins,
                                 const CompileOptions& options,
                                 std::span<const std::string> source_nodes) {
  const DefaultFloatMode mode;
  if (module.functions.empty()) return Invalid("the module has no function");
  ABSL_ASSIGN_OR_RETURN(Setup setup, SetUp(module, plugins, options, source_nodes));
  if (const ir::VirtualDevice& host = setup.config->host(); host.type != ir::kCpuType) {
    return Invalid("the runtime's host is the CPU, so it cannot be ", ir::ToString(host));
  }
  ABSL_RETURN_IF_ERROR(Pipeline(module, plugins, options, setup).Run());

  Stopwatch stopwatch;
  ABSL_RETURN_IF_ERROR(ir::StartStep("generate"));
  ABSL_ASSIGN_OR_RETURN(const Kernels kernels,
                        CompileKernels(module, *setup.config->FindTarget(ir::kCpuType), plugins,
                                       options.threads, options.optimize));
  stopwatch.Lap(absl::StrCat("generating kernels for ", kernels.uses.size(), " nodes"));
  ABSL_RETURN_IF_ERROR(ir::StartStep("emit"));
  ABSL_ASSIGN_OR_RETURN(Emitted emitted,
                        EmitProgram(module, kernels, options.threads, setup.context.state_count));
  stopwatch.Lap("packing weights");

  PassContext& context = setup.context;
  Compiled compiled = {std::move(emitted.program), std::move(context.warnings)};
  for (size_t i = 0; i < context.growing_axes.size(); ++i)
    compiled.program.states[i].growing_axis = context.growing_axes[i];
  if (options.keep_record) {
    compiled.kernel_text = std::bind_front(KernelText, kernels.generated);
    compiled.record = std::make_shared<const CompilationRecord>(CompilationRecord{
        std::move(module), std::move(emitted.launches), std::move(setup.source_nodes),
        std::move(context.devices), std::move(context.decisions)});
  }
  return compiled;
}

}  // namespace heddle
