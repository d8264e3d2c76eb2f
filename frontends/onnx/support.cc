#include "frontends/onnx/support.h"

#include <map>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/plugin_op.h"

namespace heddle::frontend::onnx_import {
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
  const bool has_layouts = absl::StrContains(list, "com.microsoft.nchwc.");
  return Unsupported(
      "the model has ", offenders.size(), " unsupported ",
      offenders.size() == 1 ? "op:" : "ops:", list,
      has_layouts
          ? "\nONNX Runtime laid it out for one kind of CPU. Use the original, or save it at the "
            "optimisation level ORT_ENABLE_EXTENDED."
          : "\nExport it with the ops that docs/onnx.md lists.");
}

}  // namespace heddle::frontend::onnx_import
