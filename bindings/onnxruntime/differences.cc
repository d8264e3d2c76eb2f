#include "bindings/onnxruntime/differences.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

namespace heddle::ort {
namespace {

bool HasInput(Node node, size_t index) {
  const std::vector<Value> inputs = node.GetInputs();
  return index < inputs.size() && inputs[index] != nullptr;
}

bool IsConstantAndWhole(Value floats) {
  if (!floats.IsConstantInitializer()) return false;
  const Ort::ConstValue tensor = InitializerOf(floats);
  return std::ranges::all_of(
      std::span(tensor.GetTensorData<float>(), tensor.GetTensorSizeInBytes() / sizeof(float)),
      [](float x) { return x == std::trunc(x); });
}

// The two agree if the scales give a length that needs no rounding.
bool AlignsRoundedCorners(Node resize) {
  enum { kScales = 2, kSizes = 3 };
  if (!HasInput(resize, kScales) || HasInput(resize, kSizes)) return false;
  std::string mode;
  for (const Ort::ConstOpAttr& attribute : resize.GetAttributes()) {
    if (attribute.GetName() == "coordinate_transformation_mode")
      Ort::ThrowOnError(attribute.GetValue(mode));
  }
  return mode == "align_corners" && !IsConstantAndWhole(resize.GetInputs()[kScales]);
}

bool GivesFnuz(Node cast) {
  const Value result = Results(cast)[0];
  if (!IsTensorOfNumbers(result)) return false;
  const auto type = result.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType();
  return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FNUZ ||
         type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2FNUZ;
}

}  // namespace

bool MayDiffer(Node node) {
  const std::string op = OpOf(node);
  if (op == "Resize") return AlignsRoundedCorners(node);
  if (op == "Cast" || op == "CastLike") return node.GetSinceVersion() < 24 && GivesFnuz(node);
  if (op == "OneHot") return node.GetSinceVersion() < 11;
  if (op == "MaxUnpool") return HasInput(node, 2);
  if (op == "Dropout") return HasInput(node, 2);  // It may be in training mode.
  return op.starts_with("ai.onnx.ml.") || op.starts_with("Random") || op == "Bernoulli" ||
         op == "Multinomial";
}

}  // namespace heddle::ort
