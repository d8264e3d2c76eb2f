#include <algorithm>
#include <iostream>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/file.h"
#include "base/invalid.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/inputs.h"
#include "bindings/cli/progress.h"
#include "compiler/explain/render.h"
#include "compiler/test_folder.h"
#include "runtime/exec/value_ports.h"

namespace heddle::cli {
namespace {

constexpr int kProfiledRuns = 10;

// The inputs are read for their shapes alone, so they need not all be given.
absl::StatusOr<explain::Dimensions> ReadDimensions(Session& session, const ExplainArgs& args,
                                                   const runtime::Program& program) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<runtime::ValuePorts> inputs, GroupPorts(program.inputs));
  std::vector<std::string> files(inputs.size());
  ABSL_ASSIGN_OR_RETURN(const std::string data_set, FirstDataSet(args.model));
  if (!data_set.empty()) {
    ABSL_ASSIGN_OR_RETURN(files, FindValues(data_set, "input", inputs, /*required=*/0));
  }
  for (const auto& [name, path] : args.inputs) {
    const auto input = std::ranges::find(inputs, name, &runtime::ValuePorts::name);
    if (input == inputs.end()) {
      return Invalid("the model has no input \"", name, "\"");
    }
    files[input - inputs.begin()] = path;
  }
  explain::Dimensions dimensions;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (files[i].empty() || inputs[i].kind != ValueKind()) continue;
    ABSL_ASSIGN_OR_RETURN(const HostValue value, session.LoadValue(files[i], {}));
    const std::vector<runtime::NamedSize>& dims = inputs[i].contents().shape;
    const Tensor& tensor = value.tensors.front();
    for (size_t d = 0; d < std::min(dims.size(), tensor.shape().size()); ++d) {
      dimensions.try_emplace(dims[d].name, tensor.shape()[d]);
    }
  }
  return dimensions;
}

absl::StatusOr<std::vector<runtime::LaunchProfile>> Profile(Session& session,
                                                            const ExplainArgs& args,
                                                            const LoadedModel& loaded) {
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, session.Start(loaded, args.model));
  ABSL_ASSIGN_OR_RETURN(const Inputs inputs,
                        InputsForTiming(args.inputs, args.model, session, model));
  const ProgressLine progress("Timing " + args.model);
  ABSL_RETURN_IF_ERROR(inputs.RunOn(model).status());
  if (!model.runs_first_variant()) {
    return Invalid(
        "these inputs need another variant of the model than the one that is explained. Fix their "
        "sizes with --dim, or time them with bench --profile.");
  }
  model.context().StartProfiling();
  for (int run = 0; run < kProfiledRuns; ++run) {
    model.Reset();
    ABSL_RETURN_IF_ERROR(inputs.RunOn(model).status());
  }
  return model.context().StopProfiling();
}

}  // namespace

absl::Status ExplainCommand(Session& session, const ExplainArgs& args) {
  ABSL_ASSIGN_OR_RETURN(const LoadedModel model, session.Load(args.model));
  const Compiled compiled = {.program = model.variants->first(), .record = model.record};
  ABSL_ASSIGN_OR_RETURN(const explain::Dimensions dimensions,
                        ReadDimensions(session, args, compiled.program));
  ABSL_ASSIGN_OR_RETURN(explain::Explanation explanation, explain::Explain(compiled, dimensions));
  if (args.profile) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<runtime::LaunchProfile> profile,
                          Profile(session, args, model));
    explain::AddTimes(profile, kProfiledRuns, explanation);
  }
  if (!args.html.empty()) {
    ABSL_RETURN_IF_ERROR(session.CheckMayWrite(args.html));
    const std::string page = ToHtml(explanation, args.model);
    const std::string_view pieces[] = {page};
    ABSL_RETURN_IF_ERROR(WriteFileAtomically(args.html, pieces));
  }
  if (args.json) {
    std::cout << ToJson(explanation);
  } else if (args.html.empty()) {
    std::cout << ToText(explanation);
  }
  return absl::OkStatus();
}

}  // namespace heddle::cli
