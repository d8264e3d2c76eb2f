#include "bindings/cli/session.h"

#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "bindings/cli/npz.h"
#include "bindings/cli/progress.h"
#include "compiler/value_file.h"

namespace heddle::cli {

Session::Session(ModelOptions options)
    : options_(std::move(options)), plugins_(std::make_shared<LazyPlugins>(options_.plugin_path)) {}

absl::StatusOr<LoadedModel> Session::Load(const std::string& model,
                                          const std::set<std::string>& replaceable) {
  ABSL_ASSIGN_OR_RETURN(Source source, Source::Open(model));
  ModelOptions options = options_;
  options.import.replaceable.insert(replaceable.begin(), replaceable.end());
  ABSL_ASSIGN_OR_RETURN(LoadedModel loaded, WithProgress("Compiling " + model, [&] {
                          return LoadModel(std::move(source), plugins_, options);
                        }));
  read_.insert(read_.end(), loaded.source_paths.begin(), loaded.source_paths.end());
  for (const std::string& warning : loaded.warnings) {
    if (warned_.insert(warning).second) std::cerr << "heddle: warning: " << warning << "\n";
  }
  return loaded;
}

absl::StatusOr<runtime::Dispatcher> Session::Start(const LoadedModel& loaded,
                                                   const std::string& model) const {
  runtime::Dispatcher dispatcher(loaded.variants, {.threads = options_.compile.threads});
  ABSL_RETURN_IF_ERROR(dispatcher.Start()).SetPrepend() << model << ": ";
  return dispatcher;
}

absl::StatusOr<runtime::Dispatcher> Session::Prepare(const std::string& model,
                                                     const std::set<std::string>& replaceable) {
  ABSL_ASSIGN_OR_RETURN(const LoadedModel loaded, Load(model, replaceable));
  return Start(loaded, model);
}

absl::StatusOr<HostValue> Session::LoadValue(const std::string& path, ValueKind kind) {
  read_.push_back(path);
  return heddle::LoadValue(path, kind, plugins());
}

absl::StatusOr<HostValue> Session::LoadArray(const std::string& archive, const std::string& array) {
  read_.push_back(archive);
  return ReadNpz(archive, array);
}

}  // namespace heddle::cli
