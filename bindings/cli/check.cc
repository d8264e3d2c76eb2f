#include <iostream>
#include <span>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/inputs.h"
#include "bindings/cli/progress.h"
#include "compiler/test_folder.h"

namespace heddle::cli {
namespace {

absl::Status CheckDataSet(Session& session, runtime::Dispatcher& model, const std::string& data_set,
                          const Tolerance& tolerance) {
  const ProgressLine progress("Running " + data_set);
  ABSL_ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs({.data_set = data_set}, session, model));
  ABSL_ASSIGN_OR_RETURN(const auto outputs, GroupPorts(model.program().outputs));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files,
                        FindValues(data_set, "output", outputs, outputs.size()));
  ABSL_ASSIGN_OR_RETURN(const std::span<const Tensor> tensors, inputs.RunOn(model),
                        _.SetPrepend() << data_set << ": ");
  for (size_t i = 0; i < outputs.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const HostValue expected, session.LoadValue(files[i], outputs[i].kind));
    ABSL_ASSIGN_OR_RETURN(const HostValue actual,
                          FromTensors(tensors, outputs[i], model.context().strings()));
    if (const auto mismatch = FindMismatch(actual, expected, tolerance)) {
      return absl::FailedPreconditionError(
          absl::StrCat(data_set, ": output \"", outputs[i].name(), "\" ", *mismatch));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckFolder(Session& session, const std::string& folder, const Tolerance& tolerance) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> data_sets, FindDataSets(folder));
  if (data_sets.empty()) return absl::NotFoundError("the folder has no test_data_set_0");
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, session.Prepare(folder));
  for (const std::string& data_set : data_sets) {
    ABSL_RETURN_IF_ERROR(CheckDataSet(session, model, data_set, tolerance));
  }
  return absl::OkStatus();
}

// The line already names the folder, and scripts count on one line for each.
std::string OneLine(std::string_view message, const std::string& folder) {
  if (absl::ConsumePrefix(&message, folder)) {
    absl::ConsumePrefix(&message, "/");
    absl::ConsumePrefix(&message, ": ");
  }
  return absl::StrJoin(absl::StrSplit(message, absl::ByAnyChar(" \n"), absl::SkipEmpty()), " ");
}

}  // namespace

absl::Status CheckCommand(Session& session, const CheckArgs& args) {
  // A broken plugin is no fault of any folder.
  ABSL_RETURN_IF_ERROR(session.plugins().Get().status());
  size_t failed = 0;
  for (const std::string& folder : args.folders) {
    const absl::Status status = CheckFolder(session, folder, args.tolerance);
    if (status.ok()) {
      std::cout << "PASS " << folder << "\n" << std::flush;
    } else {
      ++failed;
      std::cout << "FAIL " << folder << ": " << OneLine(status.message(), folder) << "\n"
                << std::flush;
    }
  }
  std::cout << args.folders.size() - failed << " passed, " << failed << " failed\n";
  // The lines above have said all there is to say.
  return failed == 0 ? absl::OkStatus() : absl::FailedPreconditionError("");
}

}  // namespace heddle::cli
