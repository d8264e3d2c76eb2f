#include <algorithm>
#include <iostream>
#include <map>
#include <span>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/inputs.h"
#include "bindings/cli/progress.h"
#include "compiler/test_folder.h"
#include "plugins/int8_probes.h"

namespace heddle::cli {
namespace {

using Compare = absl::FunctionRef<std::optional<std::string>(const HostValue& actual,
                                                             const HostValue& expected)>;

// Fails if `compare` has anything to say of an output.
absl::Status CheckDataSet(Session& session, runtime::Dispatcher& model, const std::string& data_set,
                          Compare compare) {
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
    if (const auto mismatch = compare(actual, expected)) {
      return absl::FailedPreconditionError(
          absl::StrCat(data_set, ": output \"", outputs[i].name(), "\" ", *mismatch));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<double> WorstDeviation(Session& session, runtime::Dispatcher& model,
                                      std::span<const std::string> data_sets) {
  double worst = 0;
  const auto note = [&](const HostValue& actual, const HostValue& expected) {
    worst = std::max(worst, Deviation(actual, expected));
    return std::optional<std::string>();
  };
  model.Reset();
  for (const std::string& data_set : data_sets)
    ABSL_RETURN_IF_ERROR(CheckDataSet(session, model, data_set, note));
  return worst;
}

// Quantises each layer alone, and names those that do the most harm.
absl::StatusOr<std::string> Blame(ModelOptions options, const std::string& folder,
                                  std::span<const std::string> data_sets) {
  constexpr size_t kMostNamed = 5;
  options.Tell(int8::kProbe, int8::kSwitch);
  Session session(std::move(options));
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, session.Prepare(folder));
  const auto turn = [&](const std::string& name, int64_t on) {
    return model.SetWeight(name, {.tensors = {Tensor::FromInts(DType::kBool, {}, {&on, 1})}});
  };
  ABSL_ASSIGN_OR_RETURN(const double in_float, WorstDeviation(session, model, data_sets));
  std::multimap<double, std::string, std::greater<>> layers;
  for (const runtime::Weight& weight : model.program().weights) {
    if (!weight.name.starts_with(int8::kPrefix)) continue;
    ABSL_RETURN_IF_ERROR(turn(weight.name, 1));
    ABSL_ASSIGN_OR_RETURN(const double deviation, WorstDeviation(session, model, data_sets));
    ABSL_RETURN_IF_ERROR(turn(weight.name, 0));
    layers.emplace(deviation, weight.name.substr(int8::kPrefix.size()));
  }
  if (layers.empty() || layers.begin()->first <= 2 * in_float)
    return absl::StrFormat("In float it deviates by %.2g.", in_float);
  std::vector<std::string> worst;
  for (const auto& [deviation, name] : layers) {
    if (worst.size() < kMostNamed) worst.push_back(absl::StrFormat("\"%s\" %.2g", name, deviation));
  }
  return absl::StrCat("Alone, these nodes give the most: ", absl::StrJoin(worst, ", "),
                      ". Exempt them with --keep-float.");
}

// Returns what to add to the line of a folder that passes.
absl::StatusOr<std::string> CheckFolder(Session& session, const std::string& folder,
                                        const CheckArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> data_sets, FindDataSets(folder));
  if (data_sets.empty()) return absl::NotFoundError("the folder has no test_data_set_0");
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, session.Prepare(folder));
  if (session.options().quantizes()) {
    ABSL_ASSIGN_OR_RETURN(const double deviation, WorstDeviation(session, model, data_sets));
    const std::string verdict = absl::StrFormat("it deviates by %.2g", deviation);
    if (deviation <= args.most_deviation) return ": " + verdict;
    ABSL_ASSIGN_OR_RETURN(const std::string blame, Blame(session.options(), folder, data_sets));
    return absl::FailedPreconditionError(absl::StrCat(verdict, ". ", blame));
  }
  const auto compare = [&](const HostValue& actual, const HostValue& expected) {
    return FindMismatch(actual, expected, args.tolerance);
  };
  for (const std::string& data_set : data_sets)
    ABSL_RETURN_IF_ERROR(CheckDataSet(session, model, data_set, compare));
  return "";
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
    const absl::StatusOr<std::string> remark = CheckFolder(session, folder, args);
    if (remark.ok()) {
      std::cout << "PASS " << folder << *remark << "\n" << std::flush;
    } else {
      ++failed;
      std::cout << "FAIL " << folder << ": " << OneLine(remark.status().message(), folder) << "\n"
                << std::flush;
    }
  }
  std::cout << args.folders.size() - failed << " passed, " << failed << " failed\n";
  // The lines above have said all there is to say.
  return failed == 0 ? absl::OkStatus() : absl::FailedPreconditionError("");
}

}  // namespace heddle::cli
