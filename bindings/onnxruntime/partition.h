#pragma once

#include <map>
#include <string>
#include <vector>

#include "bindings/onnxruntime/graph.h"

namespace heddle::ort {

// Divides a graph between Heddle and ONNX Runtime. Heddle starts with nearly every node, and leaves
// those that it turns out not to compile.
class Partition {
 public:
  explicit Partition(Ort::ConstGraph graph);

  // The fewest subgraphs that cover Heddle's nodes, such that no path leaves one and comes back.
  // Only tensors of numbers cross their borders, and each fits in an ONNX file.
  std::vector<Subgraph> Subgraphs();

  // Leaves the nodes of `part` that this error of Heddle's names, or else all of them. Returns
  // whether it names any.
  bool LeaveCulprits(const Subgraph& part, const std::string& error);

  // Why each node is left to ONNX Runtime, by its name.
  std::map<std::string, std::string> reasons() const;

 private:
  bool IsTaken(Node node) const { return !left_.contains(node.GetId()); }
  void Leave(Node node, const std::string& reason) { left_.try_emplace(node.GetId(), reason); }
  std::vector<Subgraph> Group() const;
  void LeaveBorder(const Subgraph& part);

  std::vector<Node> nodes_;             // In topological order.
  std::map<size_t, std::string> left_;  // The reasons, by id. One is empty for another's node.
};

}  // namespace heddle::ort
