#include "base/file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"

namespace heddle {
namespace {

absl::Status LastError(std::string_view path, std::string_view action) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat(path, ": cannot ", action, " the file"));
}

absl::Status RequireRegularFile(std::string_view path, const struct stat& info) {
  if (S_ISREG(info.st_mode)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      path, S_ISDIR(info.st_mode) ? ": is a directory, not a file" : ": is not a regular file"));
}

FileStamp StampOf(const struct stat& info) {
  return {info.st_ino, info.st_size, info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec};
}

// Calls `load` on a regular file that is not empty.
absl::StatusOr<MappedFile> WithOpenFile(
    const std::string& path,
    absl::FunctionRef<absl::StatusOr<MappedFile>(int fd, const FileStamp&)> load) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return LastError(path, "open");
  const absl::Cleanup close_file = [fd] { close(fd); };
  struct stat info;
  if (fstat(fd, &info) != 0) return LastError(path, "read");
  ABSL_RETURN_IF_ERROR(RequireRegularFile(path, info));
  if (info.st_size == 0) return Invalid(path, ": the file is empty");
  return load(fd, StampOf(info));
}

// Returns a new name beside `target` under which `create` has made a file, or else sets errno and
// returns an empty one. This is not mkstemp, which ignores the umask and leaves the file private.
std::string CreateBeside(const std::string& target, absl::FunctionRef<int(const char*)> create) {
  static std::atomic<int> serial = 0;
  do {
    std::string name = absl::StrCat(target, ".", getpid(), ".", serial++, ".tmp");
    if (create(name.c_str()) >= 0) return name;
  } while (errno == EEXIST);
  return {};
}

// These two write a temporary file beside `target`, and return its name. The first names it only
// once it is whole, so that a kill leaves nothing. Its result is empty if the system cannot do
// that.
absl::StatusOr<std::string> WriteUnnamed(std::string_view path, const std::string& target,
                                         std::span<const std::string_view> pieces) {
  const std::string folder = target.substr(0, target.rfind('/') + 1) + ".";  // npos + 1 is 0.
  const int fd = open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (fd < 0) return "";
  const absl::Cleanup close_file = [fd] { close(fd); };
  if (!CopyAccess(target, fd) || !WriteAll(fd, pieces)) return LastError(path, "write");
  const std::string unnamed = absl::StrCat("/proc/self/fd/", fd);
  return CreateBeside(target, [&](const char* name) {
    return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
  });
}

absl::StatusOr<std::string> WriteNamed(std::string_view path, const std::string& target,
                                       std::span<const std::string_view> pieces) {
  int fd = -1;
  const std::string temporary = CreateBeside(target, [&](const char* name) {
    // Nobody else may open it before it has the access of the file that it replaces.
    const mode_t mode = access(target.c_str(), F_OK) == 0 ? 0600 : 0666;
    return fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  });
  if (fd < 0) return LastError(path, "create");
  absl::Status status;
  if (!CopyAccess(target, fd) || !WriteAll(fd, pieces)) status = LastError(path, "write");
  if (close(fd) != 0) status.Update(LastError(path, "write"));  // NFS reports a full disk here.
  if (status.ok()) return temporary;
  unlink(temporary.c_str());
  return status;
}

}  // namespace

void MappedFile::Scan(int64_t offset, absl::FunctionRef<void(std::string_view)> read) const {
  constexpr int64_t kPieceBytes = int64_t{2} << 20;  // Whole pages, even huge ones.
  for (int64_t start = offset - offset % kPieceBytes; start < size; start += kPieceBytes) {
    const std::string_view piece = view().substr(start, kPieceBytes);
    read(piece.substr(std::max<int64_t>(offset - start, 0)));
    if (is_paged_in_on_demand) madvise(storage.get() + start, piece.size(), MADV_DONTNEED);
  }
}

MappedFile BorrowBytes(const void* data, size_t size) {
  return {Storage(Storage(), static_cast<std::byte*>(const_cast<void*>(data))),
          static_cast<int64_t>(size)};
}

absl::StatusOr<MappedFile> Owned(const MappedFile& file) {
  if (file.storage.use_count() > 0 && !file.is_paged_in_on_demand) return file;
  MappedFile copy = {.size = file.size};
  ABSL_ASSIGN_OR_RETURN(copy.storage, AllocateStorage(copy.size));
  std::byte* next = copy.storage.get();
  file.Scan(0, [&](std::string_view piece) {
    next += piece.copy(reinterpret_cast<char*>(next), piece.size());
  });
  return copy;
}

absl::StatusOr<FileStamp> StampOf(const std::string& path) {
  struct stat info;
  if (stat(path.c_str(), &info) != 0) return LastError(path, "open");
  return StampOf(info);
}

absl::StatusOr<MappedFile> ReadFile(const std::string& path) {
  return WithOpenFile(path, [&](int fd, const FileStamp& stamp) -> absl::StatusOr<MappedFile> {
    MappedFile file;
    ABSL_ASSIGN_OR_RETURN(file.storage, AllocateStorage(stamp.bytes),
                          _.SetPrepend() << path << ": ");
    for (ssize_t got = 1; got > 0 && file.size < stamp.bytes; file.size += got) {
      got = TEMP_FAILURE_RETRY(read(fd, file.storage.get() + file.size, stamp.bytes - file.size));
      if (got < 0) return LastError(path, "read");
    }
    struct stat after;
    if (file.size == stamp.bytes && fstat(fd, &after) == 0 && StampOf(after) == stamp) return file;
    return absl::UnavailableError(absl::StrCat(path, ": the file changed while it was being read"));
  });
}

absl::StatusOr<MappedFile> MapFile(const std::string& path) {
  return WithOpenFile(path, [&](int fd, const FileStamp& stamp) -> absl::StatusOr<MappedFile> {
    const int64_t size = stamp.bytes;
    void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED) return LastError(path, "map");
    madvise(data, size, MADV_HUGEPAGE);  // Only advice, so failure is harmless.
    const auto unmap = [size](std::byte* mapping) { munmap(mapping, size); };
    return MappedFile{Storage(static_cast<std::byte*>(data), unmap), size,
                      /*is_paged_in_on_demand=*/true};
  });
}

bool CopyAccess(const std::string& original, int fd) {
  constexpr char kAcl[] = "system.posix_acl_access";
  struct stat info;
  if (stat(original.c_str(), &info) != 0) return true;
  // Only root may give a file away, but any member may give it a group.
  bool group_is_alike =
      fchown(fd, info.st_uid, info.st_gid) == 0 || fchown(fd, -1, info.st_gid) == 0;
  // With an access control list, the group's bits are a mask over that.
  std::string acl(XATTR_SIZE_MAX, '\0');
  if (const ssize_t bytes = getxattr(original.c_str(), kAcl, acl.data(), acl.size()); bytes > 0) {
    group_is_alike = group_is_alike && fsetxattr(fd, kAcl, acl.data(), bytes, 0) == 0;
  } else {
    fremovexattr(fd, kAcl);  // The folder may have handed one down.
  }
  // A file system with no permissions, such as FAT, refuses any change to them.
  return fchmod(fd, info.st_mode & (group_is_alike ? 0777 : 0707)) == 0 || errno == EPERM;
}

// Linux caches a file in huge pages only where one call has written all of one, and a mapping of
// those is much quicker to fault in. So the pieces are written together.
bool WriteAll(int fd, std::span<const std::string_view> pieces) {
  std::vector<iovec> vectors;
  for (std::string_view piece : pieces) {
    if (!piece.empty()) vectors.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  for (std::span<iovec> left = vectors; !left.empty();) {
    const int count = static_cast<int>(std::min<size_t>(left.size(), IOV_MAX));
    const ssize_t result = TEMP_FAILURE_RETRY(writev(fd, left.data(), count));
    if (result < 0) return false;
    for (size_t written = result; written > 0;) {
      iovec& first = left.front();
      const size_t step = std::min(written, first.iov_len);
      first = {static_cast<char*>(first.iov_base) + step, first.iov_len - step};
      written -= step;
      if (first.iov_len == 0) left = left.subspan(1);
    }
  }
  return true;
}

absl::Status WriteFileAtomically(const std::string& path,
                                 std::span<const std::string_view> pieces) {
  // Renaming replaces whatever has the name, so refuse a device and look through a symbolic link.
  std::string target = path;
  if (struct stat info; stat(path.c_str(), &info) == 0) {
    ABSL_RETURN_IF_ERROR(RequireRegularFile(path, info));
    std::error_code error;
    if (auto resolved = std::filesystem::canonical(path, error); !error) target = resolved;
  }

  ABSL_ASSIGN_OR_RETURN(std::string temporary, WriteUnnamed(path, target, pieces));
  if (temporary.empty()) {
    ABSL_ASSIGN_OR_RETURN(temporary, WriteNamed(path, target, pieces));
  }
  if (rename(temporary.c_str(), target.c_str()) == 0) return absl::OkStatus();
  const absl::Status status = LastError(path, "replace");
  unlink(temporary.c_str());
  return status;
}

}  // namespace heddle
