#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace heddle::runtime {

// A range of the host's addresses for something that grows at its end. Only the pages that have
// been written take memory, and copies share those that they have in common.
class Pages {
 public:
  // The memory of pages that are shared. One serves many ranges, to spare file descriptors.
  struct File;

  // Null if the process may not have so many addresses.
  static std::unique_ptr<Pages> Reserve(int64_t room);
  ~Pages();

  std::byte* data() const { return data_; }
  int64_t room() const { return room_; }

  // Frees all but the first `bytes`.
  void Truncate(int64_t bytes);
  // Gives `other`, which is empty, this range's first `bytes`. They may then only grow, or be
  // truncated. Starts `file` if it needs one and that is null.
  void CopyTo(Pages& other, int64_t bytes, std::shared_ptr<File>& file);

 private:
  // Pages that are mapped from a file, copy on write. Each starts where the one before ends.
  struct Extent {
    std::shared_ptr<File> file;
    int64_t offset;
    int64_t end;
  };

  Pages(std::byte* data, int64_t room) : data_(data), room_(room) {}

  int64_t shared_bytes() const { return extents_.empty() ? 0 : extents_.back().end; }
  bool Map(const Extent& extent);

  std::byte* data_;
  int64_t room_;
  std::vector<Extent> extents_;
};

}  // namespace heddle::runtime
