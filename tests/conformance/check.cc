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
#include "tests/aarch64/emulator.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/fences.h"
#include "tests/conformance/inputs.h"

namespace heddle::conformance {
namespace {

using Executable = std::shared_ptr<const runtime::Executable>;
using Outputs = absl::StatusOr<std::span<const Tensor>>;

// An odd number of threads divides work unevenly.
const runtime::ContextOptions kGuarded = {.threads = 3, .guard_bytes = 256};

// Runs a program between guard bytes and fences, or else in the emulator.
class Subject {
 public:
  static absl::StatusOr<Subject> Of(runtime::Program program, const PluginSet& plugins) {
    Subject subject;
    if (aarch64::HasEmulator()) {
      subject.emulated_ = std::move(program);
      return subject;
    }
    for (const runtime::Kernel& kernel : program.kernels) {
      if (kernel.device != runtime::kHost || kernel.interpreted) continue;
      const runtime::Code& code = program.code[kernel.code];
      const absl::Status supported = runtime::CheckCpuSupports(code.architecture, code.features);
      if (!supported.ok()) return absl::UnavailableError(supported.message());
    }
    ABSL_ASSIGN_OR_RETURN(const Executable executable, LoadExecutable(std::move(program), plugins));
    subject.guarded_.emplace(executable, kGuarded);
    if (std::optional<runtime::Program> fenced = Fenced(executable)) {
      ABSL_ASSIGN_OR_RETURN(const Executable other, LoadExecutable(*std::move(fenced), plugins));
      subject.fenced_.emplace(other, 1);
    }
    return subject;
  }

  Outputs Run(std::span<const Tensor> inputs) {
    if (!guarded_) {
      ABSL_ASSIGN_OR_RETURN(outputs_, aarch64::RunEmulated(emulated_, inputs));
      return outputs_;
    }
    Outputs outputs = guarded_->Run(inputs);
    if (fenced_ && fenced_->Run(inputs).ok() != outputs.ok())
      return absl::InternalError("it differs between fences");
    return outputs;
  }

 private:
  std::optional<runtime::Context> guarded_;
  std::optional<runtime::Context> fenced_;
  runtime::Program emulated_;
  std::vector<Tensor> outputs_;
};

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
  const auto compile = [&](const CompileOptions& options) -> absl::StatusOr<Compiled> {
    ABSL_ASSIGN_OR_RETURN(ir::Module module, parse(fixed));
    return Compile(std::move(module), plugins, options);
  };
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, compile({.targets = {target}, .verify = true}));
  ABSL_ASSIGN_OR_RETURN(Subject subject, Subject::Of(std::move(compiled.program), plugins));
  ABSL_ASSIGN_OR_RETURN(Compiled plain,
                        compile({.targets = {ir::Target{"interpreter"}}, .optimize = false}));
  ABSL_ASSIGN_OR_RETURN(const Executable interpreted,
                        LoadExecutable(std::move(plain.program), plugins));
  runtime::Context reference(interpreted, 1);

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
