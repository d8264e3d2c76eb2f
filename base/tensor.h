#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/dtype.h"

namespace heddle {

inline constexpr int64_t kCacheLineBytes = 64;

constexpr int64_t RoundUpToCacheLine(int64_t bytes) {
  return (bytes + kCacheLineBytes - 1) / kCacheLineBytes * kCacheLineBytes;
}

// Shared ownership of host memory: an allocation, or a part of a mapped file.
using Storage = std::shared_ptr<std::byte>;

// Returns uninitialised memory aligned to a cache line, and never null, even for zero bytes. A
// large block is backed by huge pages where the system has them.
absl::StatusOr<Storage> AllocateStorage(int64_t bytes);

// The bytes that a dense array takes. Fails if a dimension is negative or the size overflows.
absl::StatusOr<int64_t> CheckedByteSize(DType dtype, std::span<const int64_t> shape);

// A dense, row-major array in host memory. Copies share their elements.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, std::vector<int64_t> shape, Storage storage);

  // Returns an uninitialised tensor. Fails if a dimension is negative or the size overflows.
  static absl::StatusOr<Tensor> Allocate(DType dtype, std::vector<int64_t> shape);

  // Return a tensor that holds `values`, converted to `dtype`, one per element.
  static Tensor FromFloats(DType dtype, std::vector<int64_t> shape, std::span<const double> values);
  static Tensor FromInts(DType dtype, std::vector<int64_t> shape, std::span<const int64_t> values);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  const Storage& storage() const { return storage_; }
  std::byte* data() const { return storage_.get(); }
  int64_t size() const;
  int64_t bytes() const { return ByteSize(dtype_, size()); }

  // Element `index` in row-major order. FloatAt converts from any type; IntAt takes no floats.
  double FloatAt(int64_t index) const;
  int64_t IntAt(int64_t index) const { return LoadInt(dtype_, data(), index); }

  // Makes this a tensor of `shape` in `storage`. Allocates nothing unless the rank grows.
  void Reset(std::span<const int64_t> shape, Storage storage);
  // Lets go of the elements, and keeps the type and shape.
  void ReleaseStorage() { storage_.reset(); }

  // As "f32[2,3]".
  std::string TypeName() const;

  // Whether the types, shapes and bits are the same.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  DType dtype_ = DType::kF32;
  std::vector<int64_t> shape_;
  Storage storage_;
};

}  // namespace heddle
