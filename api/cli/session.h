#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "api/compiler.h"
#include "api/model.h"
#include "api/plugin_set.h"
#include "runtime/context.h"
#include "runtime/program.h"

namespace heddle::cli {

// The steps that commands share.
class Session {
 public:
  // The threads that compile also run the model.
  explicit Session(ModelOptions options);

  const ModelOptions& options() const { return options_; }
  LazyPlugins& plugins() { return plugins_; }

  // Compiles or reads a model, and prints the warnings that the user has not yet seen.
  // `replaceable` names weights that a context may replace.
  absl::StatusOr<Compiled> Load(const std::string& model,
                                const std::set<std::string>& replaceable = {});
  // Makes the program of `model` ready to run.
  absl::StatusOr<runtime::Context> Start(runtime::Program program, const std::string& model);
  // Both of those.
  absl::StatusOr<runtime::Context> Prepare(const std::string& model,
                                           const std::set<std::string>& replaceable = {});

 private:
  ModelOptions options_;
  LazyPlugins plugins_;
  std::set<std::string> warned_;
};

// Fails if writing the file `output` would replace `model`.
absl::Status CheckSparesModel(const std::string& output, const std::string& model);

}  // namespace heddle::cli
