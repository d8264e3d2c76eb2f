// Gathers the inputs of a run from where users give them.

#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bindings/cli/input_file.h"
#include "bindings/cli/session.h"
#include "runtime/exec/context.h"

namespace heddle::cli {

// An input comes from the first of these that has it. An optional that none has is absent, and a
// gradient's head is ones.
struct InputSources {
  std::span<const InputFile> files;  // One that names a weight replaces it.
  std::string data_set;              // Of a test folder, if it is not empty.
  std::function<absl::StatusOr<Tensor>(const runtime::Port&)> generate;
};

struct Inputs {
  std::vector<Tensor> tensors;
  StringTable texts;

  absl::StatusOr<std::span<const Tensor>> RunOn(runtime::Dispatcher& model) const {
    return model.Run(tensors, {}, texts);
  }
};

// Session::Prepare, with the weights that `files` name made replaceable.
absl::StatusOr<runtime::Dispatcher> PrepareFor(std::span<const InputFile> files, Session& session,
                                               const std::string& model);

// The first data set of `model`, or nothing if it is not a test folder or has none.
absl::StatusOr<std::string> FirstDataSet(const std::string& model);

// It also gives `dispatcher` any new weights.
absl::StatusOr<Inputs> GatherInputs(const InputSources& sources, Session& session,
                                    runtime::Dispatcher& dispatcher);

// The same from `files` and the first data set of `model`. It makes up any others of a fixed shape.
absl::StatusOr<Inputs> InputsForTiming(std::span<const InputFile> files, const std::string& model,
                                       Session& session, runtime::Dispatcher& dispatcher);

}  // namespace heddle::cli
