// Whole-file input and output. Every error message starts with the path.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace heddle {

// Tells a file from another, and from what it was before it was written to.
struct FileStamp {
  uint64_t inode = 0;
  int64_t bytes = 0;
  int64_t written_ns = 0;

  friend bool operator==(const FileStamp&, const FileStamp&) = default;
};

absl::StatusOr<FileStamp> StampOf(const std::string& path);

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

// These pass a caller's bytes off as a file's, and copy them unless that has been done.
MappedFile BorrowBytes(const void* data, size_t size);
absl::StatusOr<MappedFile> Owned(const MappedFile& file);

// These fail unless `path` is a regular file that is readable and not empty. The first gives a copy
// that nothing can change. The second costs less, but its contents follow any write to the file,
// and reading them ends the process once the file is cut short.
absl::StatusOr<MappedFile> ReadFile(const std::string& path);
absl::StatusOr<MappedFile> MapFile(const std::string& path);

// Replaces `path` with `pieces`, end to end. A reader sees the old file or the new one, a mapping
// of the old one stays valid, and a failure leaves nothing behind. Nor does being killed while
// writing, where the file system has O_TMPFILE. The new file has the old one's access.
absl::Status WriteFileAtomically(const std::string& path, std::span<const std::string_view> pieces);

// Lets no more people read or write the open file `fd` than may use the file `original`, if there
// is one, and no fewer where this process can arrange that. Returns false and sets errno on
// failure.
bool CopyAccess(const std::string& original, int fd);

// Writes to an open file, resuming after short writes. Returns false and sets errno on failure.
bool WriteAll(int fd, std::span<const std::string_view> pieces);

}  // namespace heddle
