#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "runtime/device/driver.h"

namespace heddle::runtime {

// Memory that is kept from run to run.
class ReusableBlock {
 public:
  // On the host, this is an address.
  const Handle& memory() const { return memory_; }
  int64_t capacity() const { return capacity_; }

  // Whether Reserve would keep the present memory.
  bool HasRoom(int64_t bytes) const { return memory_.use_count() == 1 && bytes <= capacity_; }

  // Makes room for `bytes` in memory that nobody else holds, on `device` or else on the host. The
  // old contents are lost.
  absl::Status Reserve(int64_t bytes, const OpenDevice* device = nullptr);

 private:
  Handle memory_;
  int64_t capacity_ = 0;
};

}  // namespace heddle::runtime
