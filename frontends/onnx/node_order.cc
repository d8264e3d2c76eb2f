#include "frontends/onnx/node_order.h"

#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace heddle::frontend::onnx_import {
namespace {

using Names = std::vector<std::string_view>;

Names ReadBy(const Node& node);

// The values that `graph` takes from around it.
Names Captured(const Graph& graph) {
  absl::flat_hash_set<std::string_view> own;
  for (const Graph::Input& input : graph.inputs) own.insert(input.name);
  for (const Graph::Initializer& initializer : graph.initializers) own.insert(initializer.name);
  Names names(graph.outputs.begin(), graph.outputs.end());
  for (const Node& node : graph.nodes) {
    own.insert(node.outputs.begin(), node.outputs.end());
    const Names read = ReadBy(node);
    names.insert(names.end(), read.begin(), read.end());
  }
  std::erase_if(names, [&](std::string_view name) { return !own.insert(name).second; });
  return names;
}

Names ReadBy(const Node& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  for (const auto& [name, value] : node.attributes) {
    const auto* nested = std::get_if<GraphPtr>(&value);
    const Names captured = nested ? Captured(**nested) : Names();
    names.insert(names.end(), captured.begin(), captured.end());
  }
  return names;
}

}  // namespace

void SortTopologically(std::vector<Node>& nodes) {
  absl::flat_hash_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty()) producers.try_emplace(name, i);
    }
  }

  // A depth-first search, with a stack of its own since a chain may be a million nodes long.
  std::vector<size_t> order;
  std::vector<bool> seen(nodes.size());
  std::vector<std::pair<size_t, Names>> path;  // Each node, and the values that it still waits for.
  const auto visit = [&](size_t i) {
    if (!seen[i]) path.emplace_back(i, ReadBy(nodes[i]));
    seen[i] = true;
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (visit(root); !path.empty();) {
      if (auto& [node, waits] = path.back(); waits.empty()) {
        order.push_back(node);
        path.pop_back();
      } else {
        const auto producer = producers.find(waits.back());
        waits.pop_back();
        if (producer != producers.end()) visit(producer->second);
      }
    }
  }

  std::vector<Node> sorted;
  sorted.reserve(nodes.size());
  for (const size_t i : order) sorted.push_back(std::move(nodes[i]));
  nodes = std::move(sorted);
}

}  // namespace heddle::frontend::onnx_import
