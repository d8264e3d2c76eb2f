#include "frontends/onnx/value_file.h"

#include <string>
#include <string_view>

#include "base/strings.h"
#include "frontends/onnx/element_type.h"
#include "frontends/onnx/map_proto.h"
#include "frontends/onnx/message_file.h"
#include "frontends/onnx/tensor_reader.h"
#include "onnx/onnx-data.pb.h"

namespace heddle::frontend::onnx_import {
namespace {

namespace fs = std::filesystem;
using onnx::OptionalProto;
using onnx::SequenceProto;

// One message often parses as another. What gives it away is a field that does not belong.

bool IsSequenceOfTensors(const SequenceProto& proto) {
  return proto.unknown_fields().empty() && proto.sparse_tensor_values().empty() &&
         proto.sequence_values().empty() && proto.map_values().empty() &&
         proto.optional_values().empty();
}

bool IsOptional(const OptionalProto& proto, bool of_sequence) {
  if (!proto.unknown_fields().empty() || proto.has_sparse_tensor_value() || proto.has_map_value() ||
      proto.has_optional_value()) {
    return false;
  }
  return of_sequence ? !proto.has_tensor_value() && IsSequenceOfTensors(proto.sequence_value())
                     : !proto.has_sequence_value();
}

// Reads a value of any kind as an optional.
absl::Status ReadProto(const fs::path& path, ValueKind kind, OptionalProto& proto) {
  if (kind.optional && ReadMessage(path, "optional", proto).ok() &&
      IsOptional(proto, kind.sequence)) {
    return absl::OkStatus();
  }
  proto.Clear();
  if (!kind.sequence) return ReadMessage(path, "tensor", *proto.mutable_tensor_value());
  ABSL_RETURN_IF_ERROR(ReadMessage(path, "sequence", *proto.mutable_sequence_value()));
  if (IsSequenceOfTensors(proto.sequence_value())) return absl::OkStatus();
  return Invalid(path.string(), ": the file is not an ONNX sequence of tensors");
}

absl::StatusOr<std::string> Bytes(const google::protobuf::MessageLite& message) {
  if (message.ByteSizeLong() <= size_t{std::numeric_limits<int>::max()})
    return message.SerializeAsString();
  return Unsupported("an ONNX file cannot exceed 2 GB");
}

absl::StatusOr<HostValue> ReadMapFile(const fs::path& path, ValueKind kind) {
  SequenceProto maps;
  ABSL_RETURN_IF_ERROR(kind.sequence ? ReadMessage(path, "sequence", maps)
                                     : ReadMessage(path, "map", *maps.add_map_values()));
  absl::StatusOr<HostValue> value = ReadMaps(maps, kind, path);
  if (!value.ok()) return Within(path.string(), value.status());
  return value;
}

absl::StatusOr<std::string> Serialize(const HostValue& value) {
  if (value.kind.map) {
    ABSL_ASSIGN_OR_RETURN(const SequenceProto maps, WriteMaps(value));
    return value.kind.sequence ? Bytes(maps) : Bytes(maps.map_values(0));
  }
  OptionalProto proto;
  proto.set_elem_type(value.kind.sequence ? OptionalProto::SEQUENCE : OptionalProto::TENSOR);
  if (value.kind.sequence && value.present) {
    proto.mutable_sequence_value()->set_elem_type(SequenceProto::TENSOR);
  }
  for (const Tensor& tensor : value.tensors) {
    ABSL_RETURN_IF_ERROR(WriteTensor(tensor, value.strings,
                                     value.kind.sequence
                                         ? *proto.mutable_sequence_value()->add_tensor_values()
                                         : *proto.mutable_tensor_value()));
  }
  if (value.kind.optional) return Bytes(proto);
  return value.kind.sequence ? Bytes(proto.sequence_value()) : Bytes(proto.tensor_value());
}

}  // namespace

absl::StatusOr<HostValue> ReadValue(const fs::path& path, ValueKind kind) {
  if (kind.map) return ReadMapFile(path, kind);
  OptionalProto proto;
  ABSL_RETURN_IF_ERROR(ReadProto(path, kind, proto));
  HostValue value = {.kind = kind,
                     .present = proto.has_tensor_value() || proto.has_sequence_value()};
  TensorReader reader(path, value.strings);
  const auto add = [&](onnx::TensorProto& part) {
    absl::StatusOr<Tensor> tensor = reader.Read(part);
    if (tensor.ok()) value.tensors.push_back(*tensor);
    return Within(path.string(), tensor.status());
  };
  if (proto.has_tensor_value()) ABSL_RETURN_IF_ERROR(add(*proto.mutable_tensor_value()));
  for (onnx::TensorProto& part : *proto.mutable_sequence_value()->mutable_tensor_values()) {
    ABSL_RETURN_IF_ERROR(add(part));
  }
  return value;
}

absl::Status WriteValue(const HostValue& value, const fs::path& path) {
  const absl::StatusOr<std::string> bytes = Serialize(value);
  if (!bytes.ok()) return Within(path.string(), bytes.status());
  const std::string_view piece = *bytes;
  return WriteFileAtomically(path, {&piece, 1});
}

}  // namespace heddle::frontend::onnx_import
