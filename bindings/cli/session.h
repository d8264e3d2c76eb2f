#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/value.h"
#include "compiler/model.h"
#include "compiler/options.h"
#include "compiler/plugin_set.h"
#include "runtime/exec/dispatcher.h"

namespace heddle::cli {

// The steps that commands share.
class Session {
 public:
  // The threads that compile also run the model.
  explicit Session(ModelOptions options);

  const ModelOptions& options() const { return options_; }
  LazyPlugins& plugins() { return *plugins_; }

  // Compiles or reads a model, and prints the warnings that the user has not yet seen.
  // `replaceable` names weights that a run may replace.
  absl::StatusOr<LoadedModel> Load(const std::string& model,
                                   const std::set<std::string>& replaceable = {});
  // Makes the model that is named `model` ready to run.
  absl::StatusOr<runtime::Dispatcher> Start(const LoadedModel& loaded,
                                            const std::string& model) const;
  // Both of those.
  absl::StatusOr<runtime::Dispatcher> Prepare(const std::string& model,
                                              const std::set<std::string>& replaceable = {});

  absl::StatusOr<HostValue> LoadValue(const std::string& path, ValueKind kind);
  absl::StatusOr<HostValue> LoadArray(const std::string& archive, const std::string& array);

  // Fails if writing the file `output` would replace one that the session has read.
  absl::Status CheckMayWrite(const std::string& output) const { return CheckSpares(read_, output); }

 private:
  ModelOptions options_;
  std::shared_ptr<LazyPlugins> plugins_;
  std::set<std::string> warned_;
  std::vector<std::string> read_;
};

}  // namespace heddle::cli
