#include "tests/conformance/check.h"

#include <memory>
#include <optional>
#include <regex>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/compiler.h"
#include "compiler/executable.h"
#include "ir/text/parser.h"
#include "runtime/exec/context.h"
#include "runtime/host/cpu_features.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/fences.h"
#include "tests/conformance/inputs.h"

namespace heddle::conformance {
namespace {

using Executable = std::shared_ptr<const runtime::Executable>;
using Outputs = absl::StatusOr<std::span<const Tensor>>;

// An odd number of threads divides work unevenly.
const runtime::ContextOptions kGuarded = {.threads = 3, .guard_bytes = 256};

absl::StatusOr<Executable> Prepare(ir::Module module, const PluginSet& plugins,
                                   const CompileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Compile(std::move(module), plugins, options));
  for (const runtime::Kernel& kernel : compiled.program.kernels) {
    if (kernel.device != runtime::kHost || kernel.interpreted) continue;
    const runtime::Code& code = compiled.program.code[kernel.code];
    const absl::Status supported = runtime::CheckCpuSupports(code.architecture, code.features);
    if (!supported.ok()) return absl::UnavailableError(supported.message());
  }
  return LoadExecutable(std::move(compiled.program), plugins);
}

absl::Status CheckFailure(const Outputs& outputs, const std::string& pattern) {
  if (std::regex_search(std::string(outputs.status().message()), std::regex(pattern))) {
    return absl::OkStatus();
  }
  return absl::InternalError(absl::StrCat("it should fail with \"", pattern, "\", but gives ",
                                          outputs.status().ToString()));
}

absl::Status CheckOutputs(const Outputs& actual, const Outputs& expected,
                          std::span<const ir::Output> names, Accuracy accuracy) {
  ABSL_RETURN_IF_ERROR(expected.status()) << "in the interpreter";
  ABSL_RETURN_IF_ERROR(actual.status());
  std::vector<std::string> problems;
  for (size_t i = 0; i < names.size(); ++i) {
    const absl::Status same = Compare((*actual)[i], (*expected)[i], accuracy);
    if (!same.ok()) problems.push_back(absl::StrCat(names[i].name, ": ", same.message()));
  }
  return problems.empty() ? absl::OkStatus() : absl::InternalError(absl::StrJoin(problems, "\n"));
}

}  // namespace

absl::Status Check(const Case& test, const PluginSet& plugins, const ir::Target& target,
                   Shapes shapes) {
  std::mt19937_64 random;  // Its default seed gives every target the same inputs.
  const std::string text = ExpandRandomConstants(test.text, random);
  std::span<const Run> runs = test.runs;
  Settings fixed;
  if (shapes == Shapes::kFixed) {
    runs = runs.first(1);
    fixed = Settings::Parse(runs[0].settings);
  }
  const auto parse = [&](const Settings& settings) -> absl::StatusOr<ir::Module> {
    ABSL_ASSIGN_OR_RETURN(ir::Module module, ir::Parse(text, plugins.ops(), settings.sizes));
    if (test.wrt.empty()) return module;
    PassContext context = {.options = {{"wrt", test.wrt}}};
    ABSL_RETURN_IF_ERROR(RunPass(*plugins.FindPass("autodiff"), module, context).status());
    return module;
  };
  const auto prepare = [&](const CompileOptions& options) -> absl::StatusOr<Executable> {
    ABSL_ASSIGN_OR_RETURN(ir::Module module, parse(fixed));
    return Prepare(std::move(module), plugins, options);
  };
  ABSL_ASSIGN_OR_RETURN(const Executable compiled, prepare({.targets = {target}, .verify = true}));
  ABSL_ASSIGN_OR_RETURN(const Executable interpreted,
                        prepare({.targets = {ir::Target{"interpreter"}}, .optimize = false}));
  runtime::Context subject(compiled, kGuarded);
  runtime::Context reference(interpreted, 1);
  std::optional<runtime::Context> fenced;
  if (std::optional<runtime::Program> program = Fenced(compiled)) {
    ABSL_ASSIGN_OR_RETURN(const Executable executable,
                          LoadExecutable(*std::move(program), plugins));
    fenced.emplace(executable, 1);
  }

  ABSL_ASSIGN_OR_RETURN(const ir::Module module, parse({}));
  const ir::Function& entry = module.functions.front();
  for (const Run& run : runs) {
    const std::vector<Tensor> inputs =
        MakeInputs(entry, Settings::Parse(run.settings), test.fill, random);
    for (const Tensor& input : inputs) {
      if (run.spotted) Spot(input, random);
    }
    // The target goes first, so that it shows if it writes to an input.
    const Outputs actual = subject.Run(inputs);
    if (fenced && fenced->Run(inputs).ok() != actual.ok()) {
      return absl::InternalError(
          absl::StrCat("the run \"", run.settings, "\" differs between fences"));
    }
    const absl::Status status = run.error.empty() ? CheckOutputs(actual, reference.Run(inputs),
                                                                 entry.outputs, test.accuracy)
                                                  : CheckFailure(actual, run.error);
    if (!status.ok()) {
      return absl::InternalError(absl::StrCat(
          "the run \"", run.settings, run.spotted ? "\", spotted: " : "\": ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace heddle::conformance
