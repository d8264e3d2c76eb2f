#include "frontends/onnx/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "base/strings.h"
#include "frontends/common/error.h"
#include "frontends/onnx/element_type.h"
#include "ir/type.h"
#include "onnx/onnx_pb.h"
#include "plugins/side_files.h"

namespace heddle::frontend::onnx_import {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

// Copies elements from the repeated field that ONNX stores `dtype` in.
template <typename Field>
absl::StatusOr<Tensor> FromField(const Field& field, DType dtype, std::vector<int64_t> shape,
                                 int64_t count) {
  if (std::ssize(field) != count) {
    return Invalid("its shape has ", count, " elements, but it holds ", field.size());
  }
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(dtype, std::move(shape)));
  const int64_t width = ByteSize(dtype, 1);
  for (int i = 0; i < count; ++i) {
    // A small type, the 16-bit floats included, is the low bytes of its field. One that is smaller
    // than a byte is packed into the lowest.
    auto element = field[i];
    if (dtype == DType::kBool) element = element != 0;
    std::memcpy(tensor.data() + i * width, &element, width);
  }
  return tensor;
}

// Uses raw bytes as they are, unless they are misaligned or may be bools other than 0 and 1.
absl::StatusOr<Tensor> FromBytes(Storage storage, DType dtype, std::vector<int64_t> shape) {
  const Tensor raw(dtype, std::move(shape), std::move(storage));
  const bool aligned = reinterpret_cast<intptr_t>(raw.data()) % ByteSize(dtype, 1) == 0;
  if (aligned && dtype != DType::kBool) return raw;

  ABSL_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(dtype, raw.shape()));
  if (dtype == DType::kBool) {
    std::transform(raw.data(), raw.data() + raw.bytes(), copy.data(),
                   [](std::byte b) { return std::min(b, std::byte{1}); });
  } else {
    std::memcpy(copy.data(), raw.data(), raw.bytes());
  }
  return copy;
}

absl::StatusOr<std::vector<int64_t>> ReadShape(DType dtype, std::span<const int64_t> dims) {
  ABSL_RETURN_IF_ERROR(ir::CheckType({dtype, {dims.begin(), dims.end()}}));
  return std::vector<int64_t>(dims.begin(), dims.end());
}

}  // namespace

absl::StatusOr<Tensor> TensorReader::Read(onnx::TensorProto& proto) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, ElementType(proto.data_type()));
  ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> shape, ReadShape(dtype, proto.dims()));
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(dtype, shape));
  if (bytes == 0) return Tensor::Allocate(dtype, std::move(shape));

  if (dtype == DType::kString) {
    std::vector<int64_t> handles;
    for (const std::string& text : proto.string_data()) handles.push_back(strings_.Add(text));
    return FromField(handles, dtype, std::move(shape), bytes / ByteSize(dtype, 1));
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    ABSL_ASSIGN_OR_RETURN(Storage storage, MapExternal(proto, bytes));
    return FromBytes(std::move(storage), dtype, std::move(shape));
  }
  if (proto.has_raw_data()) {
    const auto raw = std::make_shared<std::string>(std::move(*proto.mutable_raw_data()));
    if (std::ssize(*raw) != bytes) {
      return Invalid("its shape needs ", bytes, " bytes, but it holds ", raw->size());
    }
    return FromBytes({raw, reinterpret_cast<std::byte*>(raw->data())}, dtype, std::move(shape));
  }

  const int64_t count = bytes / ByteSize(dtype, 1);
  switch (dtype) {
    case DType::kF32:
      return FromField(proto.float_data(), dtype, std::move(shape), count);
    case DType::kF64:
      return FromField(proto.double_data(), dtype, std::move(shape), count);
    case DType::kI64:
      return FromField(proto.int64_data(), dtype, std::move(shape), count);
    case DType::kU32:
    case DType::kU64:
      return FromField(proto.uint64_data(), dtype, std::move(shape), count);
    default:
      return FromField(proto.int32_data(), dtype, std::move(shape), count);
  }
}

absl::StatusOr<Tensor> TensorReader::ReadDense(onnx::SparseTensorProto& proto) {
  ABSL_ASSIGN_OR_RETURN(const Tensor values, Read(*proto.mutable_values()));
  ABSL_ASSIGN_OR_RETURN(const Tensor indices, Read(*proto.mutable_indices()));
  if (BitWidth(values.dtype()) < 8) return Unsupported("a sparse tensor must be of whole bytes");
  ABSL_ASSIGN_OR_RETURN(std::vector<int64_t> shape, ReadShape(values.dtype(), proto.dims()));
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(values.dtype(), shape));
  ABSL_RETURN_IF_ERROR(dense_bytes_.Spend(bytes));
  ABSL_ASSIGN_OR_RETURN(Tensor dense, Tensor::Allocate(values.dtype(), std::move(shape)));
  std::fill_n(dense.data(), dense.bytes(), std::byte{0});
  // An index is a position in row-major order, or else has an entry per axis.
  const std::vector extents =
      indices.shape().size() == 1 ? std::vector{dense.size()} : dense.shape();
  if (indices.dtype() != DType::kI64 || indices.size() != values.size() * std::ssize(extents)) {
    return Invalid("its ", values.size(), " values cannot have the indices ", indices.TypeName());
  }
  const int64_t width = ByteSize(values.dtype(), 1);
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      const int64_t index = indices.IntAt(next++);
      if (index < 0 || index >= extent) return Invalid("its index ", index, " is out of range");
      position = position * extent + index;
    }
    std::memcpy(dense.data() + position * width, values.data() + i * width, width);
  }
  return dense;
}

absl::StatusOr<Storage> TensorReader::MapExternal(const onnx::TensorProto& proto, int64_t bytes) {
  std::string location;
  int64_t offset = 0;
  int64_t length = bytes;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? offset : length;
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return Invalid("its external data has the invalid ", entry.key(), " \"", entry.value(), "\"");
    }
  }
  if (length != bytes) {
    return Invalid("its shape needs ", bytes, " bytes, but its external data has ", length);
  }
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, ReadExternal(location));
  if (offset > file.size - bytes) {
    return Invalid("its ", bytes, " bytes at offset ", offset, " lie past the end of \"", location,
                   "\", which has ", file.size, ". That file is truncated or is another model's");
  }
  return file.At(offset);
}

absl::StatusOr<MappedFile> TensorReader::ReadExternal(const std::string& location) {
  if (read_side_file_) return read_side_file_(location);
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  ABSL_ASSIGN_OR_RETURN(const fs::path path, FindSideFile(file_, file_.parent_path(), location));
  absl::StatusOr<MappedFile> file = MapFile(path);
  if (!file.ok()) return Within("its external data", file.status());
  return files_[location] = *std::move(file);
}

absl::Status WriteTensor(const Tensor& tensor, const StringTable& strings,
                         onnx::TensorProto& proto) {
  proto.set_data_type(ElementTypeNumber(tensor.dtype()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  if (tensor.dtype() != DType::kString) {
    proto.set_raw_data(tensor.data(), tensor.bytes());
    return absl::OkStatus();
  }
  for (int64_t i = 0; i < tensor.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view text, strings.Find(tensor.IntAt(i)));
    proto.add_string_data(text);
  }
  return absl::OkStatus();
}

}  // namespace heddle::frontend::onnx_import
