#include "plugins/onnx/support.h"

#include <string>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"
#include "plugins/onnx/plugin_op.h"

namespace heddle::onnx_import {

Converters ActivationConverters();
Converters ArithmeticConverters();
Converters AttentionConverters();
Converters CastConverters();
Converters ClassicalConverters();
Converters ContribQuantizationConverters();
Converters ControlConverters();
Converters ConvolutionConverters();
Converters EinsumConverters();
Converters GeneratorConverters();
Converters IndexingConverters();
Converters LinearConverters();
Converters NormalizationConverters();
Converters OptimizerConverters();
Converters PoolingConverters();
Converters PrefixConverters();
Converters QuantizationConverters();
Converters RandomConverters();
Converters RecurrentConverters();
Converters ReductionConverters();
Converters RegionConverters();
Converters ResamplingConverters();
Converters ScatterConverters();
Converters SequenceConverters();
Converters ShapeConverters();
Converters SignalConverters();
Converters SortingConverters();
Converters StandardBodyConverters();
Converters StringConverters();
Converters VocabularyConverters();

namespace {

// Enough to find the op in a model, and few enough to read.
constexpr size_t kMaxNamesPerOp = 5;

// Quoted node names by op.
using Offenders = std::map<std::string, Strings>;

void FindOffenders(const Graph& graph, const ir::OpRegistry* registry, Offenders& offenders) {
  for (const Node& node : graph.nodes) {
    const std::string name = absl::StrCat("\"", node.name, "\"");
    if (node.function) {
      FindOffenders(*node.function, registry, offenders);
    } else if (FindPluginOp(node, registry) != nullptr) {
      continue;
    } else if (!AllConverters().contains(node.op)) {
      offenders[node.op].push_back(name);
    } else if (!node.schema) {
      offenders[absl::StrCat(node.op, " (not part of opset ", node.opset, ")")].push_back(name);
    }
    for (const auto& [attribute, value] : node.attributes) {
      if (const GraphPtr* nested = std::get_if<GraphPtr>(&value))
        FindOffenders(**nested, registry, offenders);
    }
  }
}

}  // namespace

const std::map<std::string_view, const Converter*>& AllConverters() {
  static const absl::NoDestructor kByOp([] {
    std::map<std::string_view, const Converter*> by_op;
    for (const Converters family : {
             ActivationConverters(),    ArithmeticConverters(),   AttentionConverters(),
             CastConverters(),          ClassicalConverters(),    ContribQuantizationConverters(),
             ControlConverters(),       ConvolutionConverters(),  EinsumConverters(),
             GeneratorConverters(),     IndexingConverters(),     LinearConverters(),
             NormalizationConverters(), OptimizerConverters(),    PoolingConverters(),
             PrefixConverters(),        QuantizationConverters(), RandomConverters(),
             RecurrentConverters(),     ReductionConverters(),    RegionConverters(),
             ResamplingConverters(),    ScatterConverters(),      SequenceConverters(),
             ShapeConverters(),         SignalConverters(),       SortingConverters(),
             StandardBodyConverters(),  StringConverters(),       VocabularyConverters(),
         }) {
      for (const Converter& converter : family) {
        CHECK(by_op.emplace(converter.op, &converter).second) << converter.op;
      }
    }
    return by_op;
  }());
  return *kByOp;
}

absl::Status CheckOpsSupported(const Graph& graph, const ir::OpRegistry* registry) {
  Offenders offenders;
  FindOffenders(graph, registry, offenders);
  if (offenders.empty()) return absl::OkStatus();

  std::string list;
  for (auto& [op, names] : offenders) {
    const size_t count = names.size();
    names.resize(std::min(count, kMaxNamesPerOp));
    absl::StrAppend(&list, "\n  ", op, count == 1 ? ": node " : ": nodes ",
                    absl::StrJoin(names, ", "));
    if (count > names.size()) absl::StrAppend(&list, " and ", count - names.size(), " more");
  }
  return Unsupported("the model has ", offenders.size(), " unsupported ",
                     offenders.size() == 1 ? "op:" : "ops:", list,
                     "\nExport it with the ops that docs/onnx.md lists.");
}

}  // namespace heddle::onnx_import
