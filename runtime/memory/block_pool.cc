#include "runtime/memory/block_pool.h"

#include <algorithm>
#include <bit>

#include "absl/status/status_macros.h"
#include "base/tensor.h"

namespace heddle::runtime {

absl::StatusOr<BlockPool::Entry*> BlockPool::Take(int64_t bytes) {
  bytes = std::max(bytes, kCacheLineBytes);
  const int size_class = std::bit_width(static_cast<uint64_t>(bytes - 1));
  std::vector<Entry*>& free = free_[size_class];
  if (free.empty()) {
    free.push_back(&blocks_.emplace_back(Entry{.size_class = size_class}));
    free.reserve(std::bit_ceil(blocks_.size()));  // So that returning blocks never allocates.
  }
  Entry* const block = free.back();
  if (!block->HasRoom(bytes) && block->memory()) {
    if (device_) retired_.push_back(block->memory());
    // A block that has to grow does so once and for all.
    bytes = bytes > block->capacity() ? int64_t{1} << size_class : block->capacity();
  }
  ABSL_RETURN_IF_ERROR(block->Reserve(bytes, device_));
  free.pop_back();
  return block;
}

void BlockPool::Reset() {
  retired_.clear();
  for (const Entry& block : blocks_) free_[block.size_class].clear();
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) Return(&*block);
}

}  // namespace heddle::runtime
