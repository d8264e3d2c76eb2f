#include "api/cli/session.h"

#include <filesystem>
#include <iostream>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "api/cli/progress.h"
#include "api/executable.h"
#include "runtime/executable.h"
#include "runtime/invalid.h"

namespace heddle::cli {

Session::Session(ModelOptions options)
    : options_(std::move(options)), plugins_(options_.plugin_path) {}

absl::StatusOr<Compiled> Session::Load(const std::string& model,
                                       const std::set<std::string>& replaceable) {
  ABSL_ASSIGN_OR_RETURN(const ModelFile file, OpenModel(model));
  ModelOptions options = options_;
  options.import.replaceable.insert(replaceable.begin(), replaceable.end());
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, WithProgress("Compiling " + model, [&] {
                          return LoadModel(file, plugins_, options);
                        }));
  for (const std::string& warning : compiled.warnings) {
    if (warned_.insert(warning).second) std::cerr << "heddle: warning: " << warning << "\n";
  }
  return compiled;
}

absl::StatusOr<runtime::Context> Session::Prepare(const std::string& model,
                                                  const std::set<std::string>& replaceable) {
  ABSL_ASSIGN_OR_RETURN(Compiled compiled, Load(model, replaceable));
  return Start(std::move(compiled.program), model);
}

absl::StatusOr<runtime::Context> Session::Start(runtime::Program program,
                                                const std::string& model) {
  ABSL_ASSIGN_OR_RETURN(auto executable, LoadExecutable(std::move(program), plugins_),
                        _.SetPrepend() << model << ": ");
  return runtime::Context(std::move(executable), options_.compile.threads);
}

absl::Status CheckSparesModel(const std::string& output, const std::string& model) {
  if (std::error_code error; std::filesystem::equivalent(model, output, error)) {
    return Invalid(output, ": the output would replace the model. Choose another name.");
  }
  return absl::OkStatus();
}

}  // namespace heddle::cli
