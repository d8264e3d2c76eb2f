// Library calls of one shape, with their descriptors made and their algorithm chosen.

#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "runtime/drivers/cuda/library_calls.h"
#include "runtime/drivers/vendor/library.h"

namespace heddle::cuda {

// What the library calls on one stream share. It must outlive their plans.
struct LibraryContext {
  // The workspace never grows, because graphs hold its address.
  static constexpr size_t kWorkspaceBytes = 64 << 20;

  void* stream = nullptr;
  vendor::Handle workspace;
  vendor::Handle cublas;  // Each is made by the first plan that needs it.
  vendor::Handle cudnn;
};

// The element types of a call, as its name gives them.
struct CallTypes {
  enum Element : uint8_t { kF32, kF16, kBf16 };

  Element operands = kF32;
  Element result = kF32;
  bool tf32 = false;

  friend auto operator<=>(const CallTypes&, const CallTypes&) = default;
};

class LibraryPlan {
 public:
  virtual ~LibraryPlan() = default;
  virtual absl::Status Run(const void* first, const void* second, void* result) const = 0;
};

// No operand or result may be empty. `alignment` is in bytes, and holds for all three.
absl::StatusOr<std::unique_ptr<LibraryPlan>> PlanMatmul(LibraryContext& context,
                                                        const Matmul<int64_t>& matmul,
                                                        uint32_t alignment, CallTypes types);
absl::StatusOr<std::unique_ptr<LibraryPlan>> PlanConvolution(
    LibraryContext& context, const Convolution<int64_t>& convolution, CallTypes types);

}  // namespace heddle::cuda
