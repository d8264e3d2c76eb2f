#include "bindings/onnxruntime/onnx_writer.h"

#include <algorithm>
#include <string>
#include <vector>

namespace heddle::ort {
namespace {

// The numbers of fields, from onnx.proto.
struct ModelProto {
  enum { kIrVersion = 1, kGraph = 7, kOpsetImport = 8 };
};
struct OpsetProto {
  enum { kDomain = 1, kVersion = 2 };
};
struct GraphProto {
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
};
struct NodeProto {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
};
struct AttributeProto {
  enum { kName = 1, kType = 20 };
  // The field that holds a value of each type. The type's own number is one less.
  enum { kFloat = 2, kInt, kString, kTensor, kGraph, kFloats, kInts, kStrings };
};
struct TensorProto {
  enum { kDims = 1, kDataType = 2, kStringData = 6, kName = 8, kRawData = 9 };
};
struct ValueProto {
  enum { kName = 1, kType = 2 };
};
struct TypeProto {
  enum { kTensor = 1, kSequence = 4, kOptional = 9 };
  enum { kElement = 1, kShape = 2 };  // Of each of those.
};
struct ShapeProto {
  enum { kDim = 1 };
  enum { kSize = 1, kName = 2 };  // Of a dimension.
};

Message WriteGraph(std::span<const Node> nodes, std::span<const Value> inputs,
                   std::span<const Value> initializers, std::span<const Value> outputs);

template <typename T>
std::vector<T> SortedByName(std::vector<T> list) {
  std::ranges::sort(list, {}, [](const T& item) { return item.GetName(); });
  return list;
}

Message WriteTensorType(Ort::ConstTensorTypeAndShapeInfo type) {
  Message proto;
  proto.Add(TypeProto::kElement, int64_t{type.GetElementType()});
  const std::vector<int64_t> sizes = type.GetShape();
  // 1.23 shows an unknown rank as a scalar's.
  if (host_version < 24 ? sizes.empty() : !type.HasShape()) return proto;
  const std::vector<const char*> names = type.GetSymbolicDimensions();
  Message shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    shape.Add(ShapeProto::kDim, sizes[axis] >= 0 ? Message().Add(ShapeProto::kSize, sizes[axis])
                                                 : Message().Add(ShapeProto::kName, names[axis]));
  }
  return proto.Add(TypeProto::kShape, shape);
}

template <typename TypeInfo>
Message WriteType(const TypeInfo& type) {
  const auto wrap = [](int field, const Ort::TypeInfo& element) {
    return Message().Add(field, Message().Add(TypeProto::kElement, WriteType(element)));
  };
  switch (type.GetONNXType()) {
    case ONNX_TYPE_TENSOR:
      return Message().Add(TypeProto::kTensor, WriteTensorType(type.GetTensorTypeAndShapeInfo()));
    case ONNX_TYPE_SEQUENCE:
      return wrap(TypeProto::kSequence, type.GetSequenceTypeInfo().GetSequenceElementType());
    case ONNX_TYPE_OPTIONAL:
      return wrap(TypeProto::kOptional, type.GetOptionalTypeInfo().GetOptionalElementType());
    default:
      return {};
  }
}

Message WriteValue(Value value) {
  return Message()
      .Add(ValueProto::kName, value.GetName())
      .Add(ValueProto::kType, WriteType(value.TypeInfo()));
}

enum class Elements { kCopied, kBorrowed };

Message WriteTensor(Ort::ConstValue tensor, Elements elements) {
  const Ort::TensorTypeAndShapeInfo type = tensor.GetTensorTypeAndShapeInfo();
  Message proto;
  for (const int64_t size : type.GetShape()) proto.Add(TensorProto::kDims, size);
  proto.Add(TensorProto::kDataType, int64_t{type.GetElementType()});
  if (type.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    for (size_t i = 0, count = type.GetElementCount(); i < count; ++i)
      proto.Add(TensorProto::kStringData, tensor.GetStringTensorElement(i));
    return proto;
  }
  const std::string_view bytes(static_cast<const char*>(tensor.GetTensorRawData()),
                               tensor.GetTensorSizeInBytes());
  return elements == Elements::kBorrowed ? proto.Borrow(TensorProto::kRawData, bytes)
                                         : proto.Add(TensorProto::kRawData, bytes);
}

Message StartAttribute(const std::string& name, int field) {
  return Message().Add(AttributeProto::kName, name).Add(AttributeProto::kType, int64_t{field - 1});
}

template <typename T>
Message WriteScalar(Ort::ConstOpAttr attribute, int field) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return StartAttribute(attribute.GetName(), field).Add(field, value);
}

template <typename T>
Message WriteList(Ort::ConstOpAttr attribute, int field) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  Message proto = StartAttribute(attribute.GetName(), field);
  for (const T& value : values) proto.Add(field, value);
  return proto;
}

Message WriteAttribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return WriteScalar<int64_t>(attribute, AttributeProto::kInt);
    case ORT_OP_ATTR_FLOAT:
      return WriteScalar<float>(attribute, AttributeProto::kFloat);
    case ORT_OP_ATTR_STRING:
      return WriteScalar<std::string>(attribute, AttributeProto::kString);
    case ORT_OP_ATTR_INTS:
      return WriteList<int64_t>(attribute, AttributeProto::kInts);
    case ORT_OP_ATTR_FLOATS:
      return WriteList<float>(attribute, AttributeProto::kFloats);
    case ORT_OP_ATTR_STRINGS:
      return WriteList<std::string>(attribute, AttributeProto::kStrings);
    default:
      Ort::Value tensor;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
      return StartAttribute(attribute.GetName(), AttributeProto::kTensor)
          .Add(AttributeProto::kTensor, WriteTensor(tensor.GetConst(), Elements::kCopied));
  }
}

Message WriteNode(Node node) {
  const auto name = [](Value value) { return value == nullptr ? "" : value.GetName(); };
  Message proto;
  for (const Value& input : node.GetInputs()) proto.Add(NodeProto::kInput, name(input));
  for (const Value& output : node.GetOutputs()) proto.Add(NodeProto::kOutput, name(output));
  proto.Add(NodeProto::kName, NameOf(node));
  proto.Add(NodeProto::kOpType, node.GetOperatorType()).Add(NodeProto::kDomain, node.GetDomain());
  for (const Ort::ConstOpAttr& attribute : SortedByName(node.GetAttributes())) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      proto.Add(NodeProto::kAttribute, WriteAttribute(attribute));
  }
  std::vector<Ort::AttrNameSubgraph> bodies = node.GetSubgraphs();
  std::ranges::sort(bodies, {}, &Ort::AttrNameSubgraph::attr_name);
  for (const auto& [attribute, graph] : bodies) {
    const Message body = WriteGraph(graph.GetNodes(), graph.GetInputs(),
                                    SortedByName(graph.GetInitializers()), graph.GetOutputs());
    proto.Add(NodeProto::kAttribute,
              StartAttribute(attribute, AttributeProto::kGraph).Add(AttributeProto::kGraph, body));
  }
  return proto;
}

Message WriteGraph(std::span<const Node> nodes, std::span<const Value> inputs,
                   std::span<const Value> initializers, std::span<const Value> outputs) {
  Message proto;
  for (const Node& node : nodes) proto.Add(GraphProto::kNode, WriteNode(node));
  for (const Value& value : initializers) {
    proto.Add(GraphProto::kInitializer, WriteTensor(InitializerOf(value), Elements::kBorrowed)
                                            .Add(TensorProto::kName, value.GetName()));
  }
  for (const Value& value : inputs) proto.Add(GraphProto::kInput, WriteValue(value));
  for (const Value& value : outputs) proto.Add(GraphProto::kOutput, WriteValue(value));
  return proto;
}

}  // namespace

bool CanWrite(Node node) try {
  return std::ranges::none_of(node.GetAttributes(), [](Ort::ConstOpAttr attribute) {
    return attribute.GetType() == ORT_OP_ATTR_UNDEFINED;
  });
} catch (const Ort::Exception&) {
  return false;
}

Message WriteModel(Ort::ConstGraph graph, const Subgraph& part) {
  Message proto;
  proto.Add(ModelProto::kIrVersion, graph.GetOnnxIRVersion());
  std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  std::ranges::sort(opsets, {}, &Ort::OperatorSet::domain);
  for (const auto& [domain, version] : opsets) {
    proto.Add(ModelProto::kOpsetImport,
              Message().Add(OpsetProto::kDomain, domain).Add(OpsetProto::kVersion, version));
  }
  return proto.Add(ModelProto::kGraph,
                   WriteGraph(part.nodes, part.inputs, part.constants, part.outputs));
}

}  // namespace heddle::ort
