#include "frontends/onnx/speculation.h"

#include "absl/status/status_macros.h"
#include "frontends/common/error.h"
#include "frontends/onnx/graph_converter.h"
#include "frontends/onnx/support.h"

namespace heddle::frontend::onnx_import {
namespace {

class Search {
 public:
  Search(const Graph& graph, const ImportOptions& options, ir::Module& module)
      : graph_(graph), options_(options), module_(module) {}

  // Backtracks over the guesses, the latest first.
  absl::Status From(Choices choices) {
    module_.functions.clear();
    const absl::Status status = ConvertGraph(graph_, options_, choices, module_);
    if (status.ok() && options_.speculation != nullptr) *options_.speculation = choices.speculation;
    if (status.ok() || absl::IsResourceExhausted(status) || absl::IsCancelled(status))
      return status;

    const bool may_distrust = choices.speculation.trusts_names;
    for (size_t count = choices.guesses.size(); count > 0 && retries_left_-- > 0; --count) {
      Choices next = {.given = choices.given, .distrusts_names = choices.distrusts_names};
      next.given.insert(choices.guesses.begin(), choices.guesses.begin() + std::ptrdiff_t(count));
      next.given[choices.guesses[count - 1].first] ^= 1;
      if (From(next).ok()) return absl::OkStatus();
    }
    if (may_distrust && retries_left_-- > 0 &&
        From({.given = choices.given, .distrusts_names = true}).ok()) {
      return absl::OkStatus();
    }
    return status;
  }

 private:
  const Graph& graph_;
  const ImportOptions& options_;
  ir::Module& module_;
  int retries_left_ = 12;
};

}  // namespace

absl::Status ConvertSpeculatively(const Graph& graph, const ImportOptions& options,
                                  ir::Module& module) {
  ABSL_RETURN_IF_ERROR(CheckOpsSupported(graph, options.ops));
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");
  if (options.source_nodes != nullptr) *options.source_nodes = SourceNodes(graph);
  return Search(graph, options, module).From({.given = options.specialization.choices});
}

}  // namespace heddle::frontend::onnx_import
