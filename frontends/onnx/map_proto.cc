#include "frontends/onnx/map_proto.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>
#include <variant>

#include "absl/status/status_macros.h"
#include "frontends/common/error.h"
#include "frontends/onnx/element_type.h"
#include "frontends/onnx/tensor_reader.h"

namespace heddle::frontend::onnx_import {
namespace {

using Key = std::variant<int64_t, std::string>;
using Entries = std::map<Key, Tensor>;

absl::StatusOr<Entries> ReadEntries(onnx::MapProto& proto, TensorReader& reader) {
  std::vector<Key> keys(proto.keys().begin(), proto.keys().end());
  keys.insert(keys.end(), proto.string_keys().begin(), proto.string_keys().end());
  auto& values = *proto.mutable_values()->mutable_tensor_values();
  if (!proto.unknown_fields().empty() || std::ssize(keys) != values.size() ||
      (!proto.keys().empty() && !proto.string_keys().empty())) {
    return Invalid("the file is not an ONNX map");
  }
  Entries entries;
  for (int i = 0; i < values.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(entries[keys[i]], reader.Read(values[i]));
  }
  return entries;
}

}  // namespace

absl::StatusOr<HostValue> ReadMaps(onnx::SequenceProto& proto, ValueKind kind,
                                   const std::filesystem::path& file) {
  if (!proto.unknown_fields().empty() || !proto.tensor_values().empty()) {
    return Invalid("the file is not an ONNX sequence of maps");
  }
  HostValue value = {.kind = kind};
  TensorReader reader(file, value.strings);
  std::vector<Entries> maps;
  for (onnx::MapProto& map : *proto.mutable_map_values()) {
    ABSL_ASSIGN_OR_RETURN(maps.emplace_back(), ReadEntries(map, reader));
    if (!std::ranges::equal(std::views::keys(maps.back()), std::views::keys(maps.front()))) {
      return Unsupported("the maps of a sequence must have the same keys");
    }
  }

  const Entries first = maps.empty() ? Entries() : maps.front();
  std::vector<int64_t> keys;
  for (const auto& [key, unused] : first) {
    const auto* text = std::get_if<std::string>(&key);
    keys.push_back(text ? value.strings.Add(*text) : std::get<int64_t>(key));
  }
  const bool has_texts =
      !maps.empty() && proto.map_values(0).key_type() == onnx::TensorProto::STRING;
  value.tensors = {
      Tensor::FromInts(has_texts ? DType::kString : DType::kI64, {std::ssize(keys)}, keys)};

  const DType dtype = first.empty() ? DType::kF32 : first.begin()->second.dtype();
  std::vector<int64_t> shape = {std::ssize(keys)};
  if (kind.sequence) shape.insert(shape.begin(), std::ssize(maps));
  ABSL_ASSIGN_OR_RETURN(value.tensors.emplace_back(), Tensor::Allocate(dtype, shape));
  for (std::byte* next = value.tensors[1].data(); const Entries& map : maps) {
    for (const auto& [key, element] : map) {
      if (element.dtype() != dtype || element.size() != 1 || BitWidth(dtype) < 8) {
        return Unsupported("a map's values must be single numbers or strings, of one type");
      }
      next = std::copy_n(element.data(), element.bytes(), next);
    }
  }
  return value;
}

absl::StatusOr<onnx::SequenceProto> WriteMaps(const HostValue& value) {
  const Tensor& keys = value.tensors[0];
  const Tensor& values = value.tensors[1];
  onnx::SequenceProto proto;
  proto.set_elem_type(onnx::SequenceProto::MAP);
  for (int64_t row = 0; row < (value.kind.sequence ? values.shape()[0] : 1); ++row) {
    onnx::MapProto& map = *proto.add_map_values();
    map.set_key_type(ElementTypeNumber(keys.dtype()));
    map.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
    for (int64_t i = 0; i < keys.size(); ++i) {
      if (keys.dtype() == DType::kString) {
        ABSL_ASSIGN_OR_RETURN(const std::string_view text, value.strings.Find(keys.IntAt(i)));
        map.add_string_keys(text);
      } else {
        map.add_keys(keys.IntAt(i));
      }
      const Storage element(values.storage(),
                            values.data() + ByteSize(values.dtype(), row * keys.size() + i));
      ABSL_RETURN_IF_ERROR(WriteTensor({values.dtype(), {}, element}, value.strings,
                                       *map.mutable_values()->add_tensor_values()));
    }
  }
  return proto;
}

}  // namespace heddle::frontend::onnx_import
