#include "bindings/onnxruntime/kernel.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "bindings/onnxruntime/onnx_writer.h"

namespace heddle::ort {
namespace {

// Heddle lists the shapes for one outcome of such a node, and compiles the others as they occur.
bool DecidesRank(Node node) {
  const std::string op = OpOf(node);
  return op == "If" ||
         (op == "Squeeze" && Operands(node).size() == 1 && !HasAttribute(node, "axes"));
}

std::vector<size_t> PlacesOf(std::span<const HeddlePort* const> ports,
                             const std::vector<Value>& values) {
  std::vector<size_t> places;
  for (const HeddlePort* port : ports) {
    const auto found = std::ranges::find(values, port->name, [](Value v) { return v.GetName(); });
    if (found == values.end())
      throw std::runtime_error(std::string("the fused node lacks the value ") + port->name);
    places.push_back(found - values.begin());
  }
  return places;
}

DLTensor ToTensor(const void* data, DLDataType type, std::vector<int64_t>& shape) {
  return {
      const_cast<void*>(data), {kDLCPU, 0}, static_cast<int32_t>(shape.size()), type, shape.data()};
}

size_t BytesOf(const DLTensor& tensor) {
  size_t bits = tensor.dtype.bits;
  for (const int64_t size : std::span(tensor.shape, tensor.ndim)) bits *= size;
  return (bits + 7) / 8;
}

bool Overlap(const DLTensor& a, const DLTensor& b) {
  const auto start = [](const DLTensor& t) { return reinterpret_cast<uintptr_t>(t.data); };
  return start(a) < start(b) + BytesOf(b) && start(b) < start(a) + BytesOf(a);
}

}  // namespace

Kernel::Kernel(Ort::ConstGraph graph, const Subgraph& part, const Options& options)
    : OrtNodeComputeInfo{},
      // The owner of a model that has no path may be keeping it off the disk.
      compiled_(WriteModel(graph, part), options, !graph.GetModelPath().empty()),
      inputs_(model().inputs()),
      outputs_(model().outputs()),
      ranks_may_vary_(
          std::ranges::any_of(part.nodes, [](Node node) { return AnyWithin(node, DecidesRank); })) {
  for (const auto& option : options) {
    if (option.first == "threads") context_options_.push_back(option);
  }
  idle_.push_back(TakeContext());  // This fails if the code cannot run here.

  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return Guard([&] { static_cast<Kernel*>(self)->Run(Ort::KernelContext(call)); });
  };
}

void Kernel::Bind(Node fused) {
  input_places_ = PlacesOf(inputs_, fused.GetInputs());
  output_places_ = PlacesOf(outputs_, fused.GetOutputs());
}

// ONNX Runtime allocates the outputs. One whose shape is foreseen is written in place, and any
// other is copied after the run.
void Kernel::Run(Ort::KernelContext call) {
  std::vector<Shape> input_shapes(inputs_.size());
  std::vector<DLTensor> tensors;  // The inputs, and then the buffers.
  tensors.reserve(inputs_.size() + outputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Ort::ConstValue value = call.GetInput(input_places_[i]);
    input_shapes[i] = value.GetTensorTypeAndShapeInfo().GetShape();
    tensors.push_back(ToTensor(value.GetTensorRawData(), inputs_[i]->dtype, input_shapes[i]));
  }
  const std::vector<Input> inputs(tensors.begin(), tensors.end());

  std::vector<std::optional<Shape>> shapes = ForeseeShapes(tensors);
  std::vector<Buffer> buffers(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!shapes[i]) continue;
    void* const data = call.GetOutput(output_places_[i], *shapes[i]).GetTensorMutableRawData();
    const DLTensor buffer = ToTensor(data, outputs_[i]->dtype, *shapes[i]);
    // A caller may bind one piece of memory to both an input and an output.
    if (std::ranges::none_of(tensors, [&](const DLTensor& t) { return Overlap(t, buffer); }))
      buffers[i] = tensors.emplace_back(buffer);
  }

  Context context = TakeContext();
  const std::vector<Output> results = context.Run(inputs, buffers);
  for (size_t i = 0; i < results.size(); ++i) {
    const DLTensor* const result = results[i].get();
    if (result == nullptr) continue;
    void* const data =
        call.GetOutput(output_places_[i], result->shape, result->ndim).GetTensorMutableRawData();
    std::copy_n(static_cast<const char*>(result->data), BytesOf(*result), static_cast<char*>(data));
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(context));
}

// The ports' shapes are those of Heddle's first variant (docs/onnx.md), so they hold for inputs
// that it suits.
std::vector<std::optional<Kernel::Shape>> Kernel::ForeseeShapes(
    std::span<const DLTensor> inputs) const {
  std::vector<std::optional<Shape>> shapes(outputs_.size());
  if (ranks_may_vary_) return shapes;
  std::map<std::string_view, int64_t> sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].ndim != inputs_[i]->ndim) return shapes;
    for (int axis = 0; axis < inputs[i].ndim; ++axis) {
      const int64_t size = inputs[i].shape[axis];
      if (size == 0 || sizes.try_emplace(inputs_[i]->dim_names[axis], size).first->second != size)
        return shapes;
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const HeddlePort& port = *outputs_[i];
    if (port.ndim < 0) continue;
    Shape shape(port.shape, port.shape + port.ndim);
    for (int axis = 0; axis < port.ndim; ++axis) {
      const auto known = sizes.find(port.dim_names[axis]);
      if (shape[axis] < 0 && known != sizes.end()) shape[axis] = known->second;
    }
    if (std::ranges::all_of(shape, [](int64_t size) { return size > 0; }))
      shapes[i] = std::move(shape);
  }
  return shapes;
}

Context Kernel::TakeContext() {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return Context(model(), context_options_);
  }
  Context context = std::move(idle_.back());
  idle_.pop_back();
  return context;
}

}  // namespace heddle::ort
