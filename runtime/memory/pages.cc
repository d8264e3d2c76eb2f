#include "runtime/memory/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/file.h"

namespace heddle::runtime {
namespace {

constexpr int kAccess = PROT_READ | PROT_WRITE;
constexpr int kFresh = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr int64_t kUnit = 64 << 10;  // A multiple of any page size.

}  // namespace

struct Pages::File {
  ~File() { close(fd); }

  const int fd = memfd_create("heddle_state", MFD_CLOEXEC);
};

std::unique_ptr<Pages> Pages::Reserve(int64_t room) {
  room = (room / kUnit + 1) * kUnit;
  void* data = mmap(nullptr, room, kAccess, kFresh, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, room, MADV_NOHUGEPAGE);
  return std::unique_ptr<Pages>(new Pages(static_cast<std::byte*>(data), room));
}

Pages::~Pages() { munmap(data_, room_); }

void Pages::Truncate(int64_t bytes) {
  const int64_t whole = bytes / kUnit * kUnit;
  const int64_t end = whole < bytes ? whole + kUnit : whole;
  // A write to a page that stays mapped from a file copies it, so it no longer counts as shared.
  while (extents_.size() > 1 && extents_.end()[-2].end >= whole) extents_.pop_back();
  if (!extents_.empty()) extents_.back().end = std::min(extents_.back().end, whole);
  if (whole == 0) extents_.clear();
  if (end < room_ &&
      mmap(data_ + end, room_ - end, kAccess, kFresh | MAP_FIXED, -1, 0) != MAP_FAILED)
    madvise(data_ + end, room_ - end, MADV_NOHUGEPAGE);
}

bool Pages::Map(const Extent& extent) {
  const int64_t begin = shared_bytes();
  if (mmap(data_ + begin, extent.end - begin, kAccess, MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED,
           extent.file->fd, extent.offset) == MAP_FAILED) {
    return false;
  }
  extents_.push_back(extent);
  return true;
}

void Pages::CopyTo(Pages& other, int64_t bytes, std::shared_ptr<File>& file) {
  // Extents lengthen as they go, so that there are few.
  const int64_t fresh = bytes / kUnit * kUnit - shared_bytes();
  if (fresh > shared_bytes() / 8) {
    if (!file) file = std::make_shared<File>();
    const int64_t offset = lseek(file->fd, 0, SEEK_CUR);
    const std::string_view contents(reinterpret_cast<char*>(data_ + shared_bytes()), fresh);
    if (offset % kUnit == 0 && WriteAll(file->fd, {&contents, 1}))
      Map({file, offset, shared_bytes() + fresh});
  }
  for (const Extent& extent : extents_) {
    if (!other.Map(extent)) break;
  }
  const int64_t shared = other.shared_bytes();
  std::memcpy(other.data_ + shared, data_ + shared, bytes - shared);
}

}  // namespace heddle::runtime
