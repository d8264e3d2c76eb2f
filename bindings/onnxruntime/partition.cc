#include "bindings/onnxruntime/partition.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "bindings/onnxruntime/differences.h"
#include "bindings/onnxruntime/onnx_writer.h"

namespace heddle::ort {
namespace {

// Protobuf stops at 2 GiB, and the nodes need some of that.
constexpr size_t kMostWeightBytes = size_t{1920} << 20;

// Earlier releases may not give a fused node the values that its branches and bodies read.
constexpr int kPassesCapturesSince = 32;

bool HasProvider(Node node) {
  const char* name = nullptr;
  Ort::ThrowOnError(Ort::GetApi().Node_GetEpName(node, &name));
  return name != nullptr && *name != '\0';
}

// The bytes of the constants that `node` reads, less those in `counted`, to which it adds them.
size_t NewWeightBytes(Node node, std::set<std::string>& counted) {
  size_t bytes = 0;
  for (const Value& value : Operands(node)) {
    if (!value.IsConstantInitializer() || !IsTensorOfNumbers(value)) continue;
    if (counted.insert(value.GetName()).second)
      bytes += InitializerOf(value).GetTensorSizeInBytes();
  }
  return bytes;
}

// Returns null if Heddle may try the node.
const char* ReasonToLeave(Node node) {
  if (HasProvider(node)) return "";
  if (AnyWithin(node, std::not_fn(CanWrite)))
    return "ONNX Runtime does not show all of its attributes";
  if (AnyWithin(node, MayDiffer)) return "Heddle's results could differ from ONNX Runtime's";
  if (host_version < kPassesCapturesSince && !node.GetImplicitInputs().empty())
    return "this release of ONNX Runtime cannot hand over its branches or body";
  if (std::set<std::string> counted; NewWeightBytes(node, counted) > kMostWeightBytes)
    return "its weights do not fit in an ONNX file";
  return nullptr;
}

// Cuts a list of nodes wherever their weights reach the limit.
void AddByWeight(const std::vector<Node>& nodes, std::vector<Subgraph>& parts) {
  std::vector<Node> run;
  std::set<std::string> counted;
  size_t bytes = 0;
  for (const Node& node : nodes) {
    bytes += NewWeightBytes(node, counted);
    if (bytes > kMostWeightBytes) {
      parts.emplace_back(std::exchange(run, {}));
      counted.clear();
      bytes = NewWeightBytes(node, counted);
    }
    run.push_back(node);
  }
  parts.emplace_back(std::move(run));
}

}  // namespace

Partition::Partition(Ort::ConstGraph graph) : nodes_(graph.GetNodes()) {
  for (const Node& node : nodes_) {
    if (const char* reason = ReasonToLeave(node)) Leave(node, reason);
  }
}

std::vector<Subgraph> Partition::Subgraphs() {
  while (true) {
    const size_t left_before = left_.size();
    std::vector<Subgraph> parts = Group();
    for (const Subgraph& part : parts) LeaveBorder(part);
    if (left_.size() == left_before) return parts;
  }
}

// A value's level is the most times that a path to it passes from Heddle to ONNX Runtime. Heddle's
// nodes of one level therefore have no other node between them.
std::vector<Subgraph> Partition::Group() const {
  struct Origin {
    int level = 0;
    bool is_taken = false;
  };
  std::map<std::string, Origin> origins;
  std::map<int, std::vector<Node>> levels;
  for (const Node& node : nodes_) {
    Origin own = {.is_taken = IsTaken(node)};
    for (const Value& operand : Operands(node)) {
      const Origin& origin = origins[operand.GetName()];
      own.level = std::max(own.level, origin.level + (origin.is_taken && !own.is_taken));
    }
    for (const Value& result : Results(node)) origins[result.GetName()] = own;
    if (own.is_taken) levels[own.level].push_back(node);
  }
  std::vector<Subgraph> parts;
  for (const auto& [level, nodes] : levels) AddByWeight(nodes, parts);
  return parts;
}

void Partition::LeaveBorder(const Subgraph& part) {
  std::set<std::string> misfits;
  for (const std::vector<Value>& border : {part.inputs, part.outputs}) {
    for (const Value& value : border) {
      if (!IsTensorOfNumbers(value)) misfits.insert(value.GetName());
    }
  }
  for (const Node& node : part.nodes) {
    if (part.outputs.empty()) Leave(node, "nothing uses its results");
    for (const std::vector<Value>& values : {Operands(node), Results(node)}) {
      for (const Value& value : values) {
        if (misfits.contains(value.GetName()))
          Leave(node, '"' + value.GetName() + "\" is not a tensor of numbers that both know");
      }
    }
  }
}

bool Partition::LeaveCulprits(const Subgraph& part, const std::string& error) {
  const auto says = [&](const std::string& text) { return error.find(text) != error.npos; };
  const auto is_named = [&](Node node) { return says("node \"" + NameOf(node) + "\" ("); };
  // Unsupported ops are listed one to a line, each with only its first few nodes.
  const auto is_listed = [&](Node node) {
    return says("\n  " + OpOf(node) + ": ") || says("\n  " + OpOf(node) + " (");
  };
  const size_t left_before = left_.size();
  for (const Node& node : part.nodes) {
    if (AnyWithin(node, is_named)) Leave(node, error);
  }
  for (const Node& node : nodes_) {
    if (AnyWithin(node, is_listed)) Leave(node, "it is or holds an op that Heddle lacks");
  }
  if (left_.size() > left_before) return true;
  for (const Node& node : part.nodes) Leave(node, error);
  return false;
}

std::map<std::string, std::string> Partition::reasons() const {
  std::map<std::string, std::string> by_name;
  for (const Node& node : nodes_) {
    const auto reason = left_.find(node.GetId());
    if (reason != left_.end() && !reason->second.empty()) by_name[NameOf(node)] = reason->second;
  }
  return by_name;
}

}  // namespace heddle::ort
