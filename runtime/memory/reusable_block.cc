#include "runtime/memory/reusable_block.h"

#include <algorithm>
#include <atomic>

#include "absl/status/status_macros.h"
#include "base/tensor.h"

namespace heddle::runtime {

absl::Status ReusableBlock::Reserve(int64_t bytes, const OpenDevice* device) {
  if (HasRoom(bytes)) {
    // The last other holder may have been reading on another thread.
    std::atomic_thread_fence(std::memory_order_acquire);
    return absl::OkStatus();
  }
  *this = {};
  bytes = std::max<int64_t>(bytes, 0);
  if (device) {
    ABSL_ASSIGN_OR_RETURN(memory_, device->Allocate(bytes));
  } else {
    ABSL_ASSIGN_OR_RETURN(memory_, AllocateStorage(bytes));
  }
  capacity_ = bytes;
  return absl::OkStatus();
}

}  // namespace heddle::runtime
