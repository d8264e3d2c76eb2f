#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "plugins/importer.h"
#include "plugins/onnx/budget.h"
#include "runtime/file.h"
#include "runtime/tensor.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace heddle::onnx_import {

// Turns TensorProtos into tensors without copying their elements, where the encoding allows.
class TensorReader {
 public:
  // The protos come from `file`, in whose folder their external data must lie. The texts in them
  // are added to `strings`.
  TensorReader(std::filesystem::path file, std::set<std::string>& strings,
               OnSideFile on_side_file = nullptr)
      : file_(std::move(file)), strings_(strings), on_side_file_(std::move(on_side_file)) {}

  // These take the elements out of `proto`.
  absl::StatusOr<Tensor> Read(onnx::TensorProto& proto);
  absl::StatusOr<Tensor> ReadDense(onnx::SparseTensorProto& proto);

 private:
  absl::StatusOr<Storage> MapExternal(const onnx::TensorProto& proto, int64_t bytes);
  absl::StatusOr<runtime::MappedFile> MapWithinFolder(const std::string& location);

  std::filesystem::path file_;
  std::set<std::string>& strings_;
  OnSideFile on_side_file_;
  std::map<std::string, runtime::MappedFile> files_;  // By location.
  Budget dense_bytes_{kMaxBuiltBytes, "bytes to make its sparse tensors dense"};
};

}  // namespace heddle::onnx_import
