#include "bindings/onnxruntime/provider.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "bindings/onnxruntime/partition.h"

namespace heddle::ort {
namespace {

constexpr int kUniqueNamesSince = 24;

// Those of Heddle's options that suit any part of a model.
constexpr std::string_view kOptionNames[] = {"cache",     "cache-limit", "plugin-path",
                                             "precision", "target",      "threads"};

void CheckName(const std::string& name) {
  if (std::ranges::count(kOptionNames, name) > 0) return;
  std::string message = std::string(kProviderName) + " has no option \"" + name + "\". It has:";
  for (const std::string_view known : kOptionNames) message.append(" ").append(known);
  throw Ort::Exception(std::move(message), ORT_INVALID_ARGUMENT);
}

// A wrong value would otherwise only make Heddle leave every node.
void CheckValues(const Options& options) try {
  constexpr std::string_view kProbe = "func @main(%x: f32[1]) { %y = add(%x, %x) return %y }";
  if (!options.empty()) Context(Model::CompileMemory(kProbe, "options.hir", options));
} catch (const Error& error) {
  throw Ort::Exception(std::string(kProviderName) + ": " + error.what(), ORT_INVALID_ARGUMENT);
}

// A provider's options are the session's entries "ep.PROVIDER.NAME", in lower case.
Options ReadOptions(const OrtSessionOptions* session) {
  std::string prefix = std::string("ep.") + kProviderName + ".";
  std::ranges::transform(prefix, prefix.begin(), [](unsigned char c) { return std::tolower(c); });
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session, &entries));
  Options options;
  for (const auto& [key, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (!key.starts_with(prefix)) continue;
    std::string& name = options.emplace_back(key.substr(prefix.size()), value).first;
    std::ranges::replace(name, '_', '-');
    CheckName(name);
  }
  CheckValues(options);
  return options;
}

// 1.23 gives no graph a parent, so there only a value from outside tells.
bool IsNested(Ort::ConstGraph graph) {
  const auto is_outer = [](Value value) { return value.IsFromOuterScope(); };
  const auto captures = [&](Node node) { return std::ranges::any_of(Operands(node), is_outer); };
  return graph.GetParentNode() != nullptr || std::ranges::any_of(graph.GetNodes(), captures);
}

std::vector<size_t> IdsOf(const Subgraph& part) {
  std::vector<size_t> ids;
  for (const Node& node : part.nodes) ids.push_back(node.GetId());
  return ids;
}

}  // namespace

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger)
    : OrtEp{}, options_(ReadOptions(session)), logger_(logger) {
  ort_version_supported = ORT_API_VERSION;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return Guard([&] { static_cast<Provider*>(self)->Claim(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph**, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
    return Guard([&] {
      for (size_t i = 0; i < count; ++i)
        kernels[i] = static_cast<Provider*>(self)->HandOver(Node(fused[i])).release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) delete static_cast<Kernel*>(kernels[i]);
  };
}

void Provider::Claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  if (IsNested(graph)) return;  // A branch or a body goes with its node.
  // ONNX Runtime asks again after it inlines a node. 1.23 would then repeat a fused node's name.
  if (has_handed_over_ && host_version < kUniqueNamesSince) return;
  kernels_.clear();  // ONNX Runtime may have asked before, only to see what it should inline.

  Partition partition(graph);
  std::map<std::vector<size_t>, std::unique_ptr<Kernel>> compiled;
  const auto compiles = [&](const Subgraph& part) {
    try {
      std::unique_ptr<Kernel>& kernel = compiled[IdsOf(part)];
      if (!kernel) kernel = std::make_unique<Kernel>(graph, part, options_);
      return true;
    } catch (const std::exception& error) {
      if (!partition.LeaveCulprits(part, error.what()))
        Log(ORT_LOGGING_LEVEL_WARNING, std::string("Heddle leaves a subgraph: ") + error.what());
      return false;
    }
  };
  std::vector<Subgraph> parts;
  do {
    parts = partition.Subgraphs();
  } while (!std::ranges::all_of(parts, compiles));

  for (const auto& [name, reason] : partition.reasons())
    Log(ORT_LOGGING_LEVEL_INFO, "Heddle leaves node \"" + name + "\": " + reason);
  const OrtNodeFusionOptions fusion = {ORT_API_VERSION, /*drop_constant_initializers=*/true};
  for (const Subgraph& part : parts) {
    std::unique_ptr<Kernel>& kernel = compiled[IdsOf(part)];
    for (const std::string& warning : kernel->model().warnings())
      Log(ORT_LOGGING_LEVEL_WARNING, warning);
    kernels_[part.outputs[0].GetName()] = std::move(kernel);
    const std::vector<const OrtNode*> nodes(part.nodes.begin(), part.nodes.end());
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(),
                                                                        nodes.size(), &fusion));
  }
}

std::unique_ptr<Kernel> Provider::HandOver(Node fused) {
  has_handed_over_ = true;
  for (const Value& output : Results(fused)) {
    if (auto entry = kernels_.extract(output.GetName())) {
      entry.mapped()->Bind(fused);
      return std::move(entry.mapped());
    }
  }
  throw std::runtime_error("Heddle did not claim the nodes of " + NameOf(fused));
}

void Provider::Log(OrtLoggingLevel level, const std::string& message) const {
  ORT_CXX_LOG_NOEXCEPT(logger_, level, message.c_str());
}

}  // namespace heddle::ort
