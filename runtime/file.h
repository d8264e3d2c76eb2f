// Whole-file input and output. Every error message starts with the path.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/tensor.h"

namespace heddle::runtime {

// A file's contents in read-only memory.
struct MappedFile {
  Storage storage;
  int64_t size = 0;
  bool is_paged_in_on_demand = false;  // Whether `storage` is a mapping that MapFile made.

  std::string_view view() const {
    return {reinterpret_cast<const char*>(storage.get()), static_cast<size_t>(size)};
  }
  // The contents from `offset` on. The result keeps the whole mapping alive.
  Storage At(int64_t offset) const { return {storage, storage.get() + offset}; }

  // Calls `read` on the contents from `offset` on, piece by piece, and keeps no piece of a mapping
  // resident. So a model pays memory only for what its runs read, such as a few rows of a table.
  void Scan(int64_t offset, absl::FunctionRef<void(std::string_view)> read) const;
};

// Fails unless `path` is a regular file that is readable and not empty.
absl::StatusOr<MappedFile> MapFile(const std::string& path);

// Replaces `path` with `pieces`, end to end. A reader sees the old file or the new one, a mapping
// of the old one stays valid, and a failure leaves nothing behind. Nor does being killed while
// writing, where the file system has O_TMPFILE.
absl::Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces);

// Writes to an open file, resuming after short writes. Returns false and sets errno on failure.
bool WriteAll(int fd, std::span<const std::string_view> pieces);

}  // namespace heddle::runtime
