// A tensor holds a string as a handle, which is a hash of its text. So constants need no
// relocation, and kernels move and compare strings as they do integers.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"

namespace heddle {

// The same in every process and release. The empty string's is 0.
int64_t StringHandle(std::string_view text);

// The texts behind some handles.
class StringTable {
 public:
  StringTable() = default;
  // This table also knows the texts of `base`, which must outlive it.
  explicit StringTable(const StringTable* base) : base_(base) {}

  // Returns the handle of `text`. Fails if another text here has the same one.
  absl::StatusOr<int64_t> Add(std::string_view text);
  // Fails if `handle` is unknown. The text lasts as long as the table.
  absl::StatusOr<std::string_view> Find(int64_t handle) const;

 private:
  const std::string* Lookup(int64_t handle) const;

  const StringTable* base_ = nullptr;
  absl::node_hash_map<int64_t, std::string> texts_;
};

}  // namespace heddle
