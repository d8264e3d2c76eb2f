#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "bindings/onnxruntime/compiled_model.h"
#include "bindings/onnxruntime/graph.h"
#include "heddle/heddle.hpp"

namespace heddle::ort {

// A compiled subgraph, as ONNX Runtime runs it. Any number of threads may do so at once.
class Kernel : public OrtNodeComputeInfo {
 public:
  // Throws heddle::Error if Heddle cannot compile `part`.
  Kernel(Ort::ConstGraph graph, const Subgraph& part, const Options& options);

  const Model& model() const { return compiled_.get(); }

  // Learns the order of inputs and outputs from the node that has replaced the subgraph.
  void Bind(Node fused);

 private:
  using Shape = std::vector<int64_t>;

  void Run(Ort::KernelContext call);
  std::vector<std::optional<Shape>> ForeseeShapes(std::span<const DLTensor> inputs) const;
  Context TakeContext();

  const CompiledModel compiled_;
  const std::vector<const HeddlePort*> inputs_;
  const std::vector<const HeddlePort*> outputs_;
  const bool ranks_may_vary_;
  Options context_options_;

  // For each of Heddle's ports, its place among the fused node's.
  std::vector<size_t> input_places_;
  std::vector<size_t> output_places_;

  std::mutex mutex_;
  std::vector<Context> idle_;
};

}  // namespace heddle::ort
