#include "compiler/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/invalid.h"
#include "compiler/test_folder.h"
#include "compiler/value_file.h"
#include "plugins/int8_probes.h"

namespace heddle {
namespace {

absl::StatusOr<std::span<const Tensor>> RunOn(const std::string& data_set,
                                              runtime::Dispatcher& model, LazyPlugins& plugins) {
  ABSL_ASSIGN_OR_RETURN(const auto ports, GroupPorts(model.program().inputs));
  ABSL_ASSIGN_OR_RETURN(const auto files, FindValues(data_set, "input", ports, ports.size()));
  std::vector<Tensor> inputs;
  StringTable texts;
  for (size_t i = 0; i < ports.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const HostValue value, LoadValue(files[i], ports[i].kind, plugins));
    ABSL_ASSIGN_OR_RETURN(const auto tensors, ToTensors(value, ports[i], model.program(), texts));
    inputs.insert(inputs.end(), tensors.begin(), tensors.end());
  }
  model.Reset();
  ABSL_ASSIGN_OR_RETURN(const auto outputs, model.Run(inputs, {}, texts),
                        _.SetPrepend() << data_set << ": ");
  return outputs;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> MeasurePeaks(runtime::Dispatcher& model,
                                                      const std::string& folder,
                                                      LazyPlugins& plugins) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> data_sets, FindDataSets(folder));
  if (data_sets.empty()) return Invalid(folder, ": the folder has no test_data_set_0");
  ABSL_RETURN_IF_ERROR(model.Start());
  std::map<std::string, std::vector<double>> peaks;
  for (const std::string& data_set : data_sets) {
    ABSL_ASSIGN_OR_RETURN(const auto outputs, RunOn(data_set, model, plugins));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = model.program().outputs[i].name;
      if (!name.starts_with(int8::kPrefix)) continue;
      const std::string layer = name.substr(int8::kPrefix.size());
      std::vector<double>& known = peaks[layer];
      known.resize(outputs[i].size());
      for (int64_t k = 0; k < outputs[i].size(); ++k) {
        const double peak = outputs[i].FloatAt(k);
        if (!(peak < INFINITY))
          return Invalid(data_set, ": the input of node \"", layer, "\" is not finite");
        known[k] = std::max(known[k], peak);
      }
    }
  }
  std::vector<std::string> values;
  for (const auto& [layer, numbers] : peaks)
    values.push_back(absl::StrCat(layer, "=", absl::StrJoin(numbers, ",")));
  return values;
}

}  // namespace heddle
