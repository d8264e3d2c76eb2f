#include "base/tensor.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"

namespace heddle {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;

// A system that overcommits would grant more than it has, and kill the process that used it.
bool ExceedsMemoryAndSwap(int64_t bytes) {
  struct sysinfo system;
  return sysinfo(&system) == 0 &&
         static_cast<uint64_t>(bytes) / system.mem_unit > system.totalram + system.totalswap;
}

std::string TypeNameOf(DType dtype, std::span<const int64_t> shape) {
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(shape, ","), "]");
}

Tensor AllocateForValues(DType dtype, std::vector<int64_t> shape, int64_t count) {
  absl::StatusOr<Tensor> tensor = Tensor::Allocate(dtype, std::move(shape));
  CHECK(tensor.ok()) << tensor.status();
  CHECK_EQ(tensor->size(), count) << "values for " << tensor->TypeName();
  return *std::move(tensor);
}

}  // namespace

absl::StatusOr<Storage> AllocateStorage(int64_t bytes) {
  const bool huge = bytes >= kHugePageBytes;
  void* block = nullptr;
  if (bytes < 0 || (huge && ExceedsMemoryAndSwap(bytes)) ||
      posix_memalign(&block, huge ? kHugePageBytes : kCacheLineBytes,
                     std::max<int64_t>(bytes, 1)) != 0) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory: cannot allocate ", bytes, " bytes"));
  }
  if (huge) madvise(block, bytes, MADV_HUGEPAGE);  // Only advice, so failure is harmless.
  return Storage(static_cast<std::byte*>(block), std::free);
}

absl::StatusOr<int64_t> CheckedByteSize(DType dtype, std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t dimension) { return dimension < 0; })) {
    return absl::InvalidArgumentError(
        absl::StrCat(TypeNameOf(dtype, shape), " has a negative dimension"));
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bits = BitWidth(dtype);
  for (int64_t dimension : shape) {
    if (__builtin_mul_overflow(bits, dimension, &bits)) {
      return absl::InvalidArgumentError(
          absl::StrCat(TypeNameOf(dtype, shape), " is too large to hold in memory"));
    }
  }
  return ByteSize(dtype, bits / BitWidth(dtype));
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, Storage storage)
    : dtype_(dtype), shape_(std::move(shape)), storage_(std::move(storage)) {}

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, std::vector<int64_t> shape) {
  ABSL_ASSIGN_OR_RETURN(const int64_t bytes, CheckedByteSize(dtype, shape));
  ABSL_ASSIGN_OR_RETURN(Storage storage, AllocateStorage(bytes));
  // Packed elements may leave the top of the last byte unused, and equal tensors have equal bytes.
  if (BitWidth(dtype) < 8 && bytes > 0) storage.get()[bytes - 1] = std::byte{0};
  return Tensor(dtype, std::move(shape), std::move(storage));
}

Tensor Tensor::FromFloats(DType dtype, std::vector<int64_t> shape, std::span<const double> values) {
  Tensor tensor = AllocateForValues(dtype, std::move(shape), std::ssize(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (IsFloat(dtype)) {
      StoreFloat(dtype, tensor.data(), i, values[i]);
    } else if (dtype == DType::kBool) {
      StoreInt(dtype, tensor.data(), i, values[i] != 0);
    } else {
      // The wider type holds all of both i64 and u64.
      StoreInt(dtype, tensor.data(), i, static_cast<int64_t>(static_cast<__int128>(values[i])));
    }
  }
  return tensor;
}

Tensor Tensor::FromInts(DType dtype, std::vector<int64_t> shape, std::span<const int64_t> values) {
  Tensor tensor = AllocateForValues(dtype, std::move(shape), std::ssize(values));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (IsFloat(dtype)) {
      StoreFloat(dtype, tensor.data(), i, static_cast<double>(values[i]));
    } else {
      StoreInt(dtype, tensor.data(), i, values[i]);
    }
  }
  return tensor;
}

int64_t Tensor::size() const {
  // Unsigned, because the other dimensions of an empty tensor may overflow.
  uint64_t count = 1;
  for (int64_t dimension : shape_) count *= dimension;
  return static_cast<int64_t>(count);
}

double Tensor::FloatAt(int64_t index) const {
  if (IsFloat(dtype_)) return LoadFloat(dtype_, data(), index);
  if (dtype_ == DType::kU64) return static_cast<double>(static_cast<uint64_t>(IntAt(index)));
  return static_cast<double>(IntAt(index));
}

void Tensor::Reset(std::span<const int64_t> shape, Storage storage) {
  shape_.assign(shape.begin(), shape.end());
  storage_ = std::move(storage);
}

std::string Tensor::TypeName() const { return TypeNameOf(dtype_, shape_); }

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.dtype_ != b.dtype_ || a.shape_ != b.shape_) return false;
  if (a.data() == b.data() || a.size() == 0) return true;
  return a.data() != nullptr && b.data() != nullptr &&
         std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

}  // namespace heddle
