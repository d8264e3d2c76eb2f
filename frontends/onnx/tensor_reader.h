#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "base/tensor.h"
#include "frontends/common/budget.h"
#include "plugins/importer.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace heddle::frontend::onnx_import {

// Turns TensorProtos into tensors without copying their elements, where the encoding allows.
class TensorReader {
 public:
  // The protos come from `file`. The texts in them are added to `strings`. Without
  // `read_side_file`, their external data is mapped from the file's folder.
  TensorReader(std::filesystem::path file, StringTable& strings,
               ReadSideFile read_side_file = nullptr)
      : file_(std::move(file)), strings_(strings), read_side_file_(std::move(read_side_file)) {}

  // These take the elements out of `proto`.
  absl::StatusOr<Tensor> Read(onnx::TensorProto& proto);
  absl::StatusOr<Tensor> ReadDense(onnx::SparseTensorProto& proto);

 private:
  absl::StatusOr<Storage> MapExternal(const onnx::TensorProto& proto, int64_t bytes);
  absl::StatusOr<MappedFile> ReadExternal(const std::string& location);

  std::filesystem::path file_;
  StringTable& strings_;
  ReadSideFile read_side_file_;
  std::map<std::string, MappedFile> files_;  // By location.
  Budget dense_bytes_{kMaxBuiltBytes, "bytes to make its sparse tensors dense"};
};

// The reverse. `strings` has the tensor's texts.
absl::Status WriteTensor(const Tensor& tensor, const StringTable& strings,
                         onnx::TensorProto& proto);

}  // namespace heddle::frontend::onnx_import
