#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/device/driver.h"
#include "runtime/memory/reusable_block.h"

namespace heddle::runtime {

// Lends out blocks of one device's memory, or of the host's, for sizes that only a run can tell.
// After a Reset the same calls get the same blocks, so repeating a run allocates nothing.
//
// A block serves sizes within a factor of two, so a small output that the caller keeps never holds
// on to a large one.
class BlockPool {
 public:
  struct Entry : ReusableBlock {
    int size_class = 0;
  };

  // `device` is null for the host.
  explicit BlockPool(const OpenDevice* device) : device_(device) {}

  // Work that is still queued on the device may use a block that is taken or returned.
  absl::StatusOr<Entry*> Take(int64_t bytes);
  void Return(Entry* block) { free_[block->size_class].push_back(block); }

  // Returns all blocks. No work may be queued.
  void Reset();

 private:
  const OpenDevice* device_;
  std::deque<Entry> blocks_;
  std::array<std::vector<Entry*>, 64> free_;  // By size class. The last is taken first.
  std::vector<Handle> retired_;               // Replaced, but perhaps in use until the Reset.
};

}  // namespace heddle::runtime
