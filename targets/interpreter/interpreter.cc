// A target that runs each kernel's tensor expression as it is written. It is slow, needs no code
// generator, and is the oracle for passes and schedules.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "ir/analysis/evaluate.h"
#include "ir/expr_walk.h"
#include "plugins/sdk.h"
#include "targets/roofline/roofline.h"

namespace heddle {
namespace {

runtime::Kernel Interpret(const te::Program& program, const std::vector<ir::Expr>& symbols) {
  std::vector<std::string> failures;
  for (const te::Tensor& compute : te::Computes(program.outputs)) {
    for (const ir::Expr& fail : ir::Collect(compute.body(), ir::ExprKind::kFail)) {
      failures.push_back(fail.text());
    }
  }
  failures.emplace_back("the interpreter ran out of memory, or an op read out of bounds");
  auto run = [=](void* const* buffers, const int64_t* sizes, int64_t, int64_t, void*) {
    te::SymbolValues values;
    for (size_t i = 0; i < symbols.size(); ++i) values[symbols[i]] = sizes[i];
    const size_t inputs = program.inputs.size();
    const absl::Status status = te::Evaluate(program, {buffers, inputs},
                                             {buffers + inputs, program.outputs.size()}, values);
    if (status.ok()) return 0;
    const auto failure = std::find(failures.begin(), failures.end() - 1, status.message());
    return static_cast<int32_t>(failure - failures.begin()) + 1;
  };
  return {.failures = failures, .interpreted = std::move(run)};
}

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int threads) {
  if (!target.options.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("the target interpreter has no option \"",
                                                   target.options.begin()->first, "\"."));
  }
  GeneratedCode generated;
  for (const KernelRequest& request : requests) {
    const te::Program& program = request.program;
    KernelPlan::Step step = {.sizes = te::Symbols(program)};
    step.kernel = Interpret(program, step.sizes);
    step.buffers.resize(program.inputs.size() + program.outputs.size());
    std::iota(step.buffers.begin(), step.buffers.end(), 0);
    generated.plans.push_back({.steps = {std::move(step)}});
  }
  return generated;
}

absl::StatusOr<double> EstimateKernel(const ir::Target&, const te::Program& program) {
  return Roofline{.operations_per_second = 50e6, .bytes_per_second = 1e9, .launch_seconds = 10e-6}
      .Seconds(program);
}

const TargetDef kTarget = {
    .name = "interpreter",
    .description = "Evaluates tensor expressions on the CPU, without generating code.",
    .generate = Generate,
    .has_all_types = true,
    .estimate_kernel = EstimateKernel,
};

}  // namespace
}  // namespace heddle

HEDDLE_PLUGIN("interpreter", heddle::Entry(heddle::kTarget));
