#include <iostream>
#include <vector>

#include "absl/status/status_macros.h"
#include "bindings/cli/commands.h"
#include "bindings/cli/inputs.h"
#include "bindings/cli/output_folder.h"
#include "bindings/cli/progress.h"
#include "bindings/cli/tensor_report.h"
#include "runtime/exec/value_ports.h"

namespace heddle::cli {

absl::Status RunCommand(Session& session, const RunArgs& args) {
  ABSL_ASSIGN_OR_RETURN(runtime::Dispatcher model, PrepareFor(args.inputs, session, args.model));
  ABSL_ASSIGN_OR_RETURN(const std::string data_set, FirstDataSet(args.model));
  ABSL_ASSIGN_OR_RETURN(const Inputs inputs, GatherInputs({args.inputs, data_set}, session, model));
  ABSL_ASSIGN_OR_RETURN(const std::span<const Tensor> tensors,
                        WithProgress("Running " + args.model, [&] { return inputs.RunOn(model); }));

  ABSL_ASSIGN_OR_RETURN(const auto ports, GroupPorts(model.program().outputs));
  std::vector<HostValue> outputs;
  for (const runtime::ValuePorts& output : ports) {
    ABSL_ASSIGN_OR_RETURN(outputs.emplace_back(),
                          FromTensors(tensors, output, model.context().strings()));
  }
  if (!args.output_dir.empty())
    ABSL_RETURN_IF_ERROR(SaveOutputs(outputs, args.output_dir, session));
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::cout << ports[i].name() << ": " << Describe(outputs[i]) << "\n";
  }
  return absl::OkStatus();
}

}  // namespace heddle::cli
