#include "runtime/memory/memory_plan.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/tensor.h"

namespace heddle::runtime {
namespace {

// More than any address space, and small enough that two such sizes add without overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 60;

// A best-fit allocator of offsets in a range that grows on demand.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t Allocate(int64_t bytes) {
    if (auto fit = holes_by_size_.lower_bound({bytes, 0}); fit != holes_by_size_.end()) {
      const auto [hole_bytes, offset] = *fit;
      RemoveHole(holes_.find(offset));
      if (hole_bytes > bytes) AddHole(offset + bytes, hole_bytes - bytes);
      return offset;
    }
    const int64_t offset = AbsorbHoleBefore(size_);
    size_ = offset + bytes;
    return offset;
  }

  void Free(int64_t offset, int64_t bytes) {
    int64_t end = offset + bytes;
    if (auto next = holes_.find(end); next != holes_.end()) {
      end += next->second;
      RemoveHole(next);
    }
    offset = AbsorbHoleBefore(offset);
    AddHole(offset, end - offset);
  }

 private:
  using Holes = std::map<int64_t, int64_t>;  // From offset to size.

  // Removes the hole that ends at `offset` and returns its start, or `offset` if there is none.
  int64_t AbsorbHoleBefore(int64_t offset) {
    const auto next = holes_.lower_bound(offset);
    if (next == holes_.begin()) return offset;
    const auto hole = std::prev(next);
    const auto [start, bytes] = *hole;
    if (start + bytes != offset) return offset;
    RemoveHole(hole);
    return start;
  }

  void AddHole(int64_t offset, int64_t bytes) {
    holes_.emplace(offset, bytes);
    holes_by_size_.emplace(bytes, offset);
  }

  void RemoveHole(Holes::iterator hole) {
    holes_by_size_.erase({hole->second, hole->first});
    holes_.erase(hole);
  }

  Holes holes_;
  std::set<std::pair<int64_t, int64_t>> holes_by_size_;
  int64_t size_ = 0;
};

absl::Status TooLarge(int64_t bytes) {
  return absl::ResourceExhaustedError(
      absl::StrCat("out of memory: intermediate results need at least ", bytes, " bytes"));
}

}  // namespace

absl::StatusOr<MemoryPlan> PlanMemory(std::span<const LiveRange> blocks) {
  struct Event {
    int32_t step;
    bool frees;
    int64_t bytes;
    size_t block;
  };
  std::vector<Event> events;
  for (size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].bytes <= 0) continue;
    if (blocks[i].bytes > kMaxBytes) return TooLarge(blocks[i].bytes);
    const int64_t bytes = RoundUpToCacheLine(blocks[i].bytes);
    events.push_back({blocks[i].first_use, false, bytes, i});
    events.push_back({blocks[i].last_use, true, bytes, i});
  }
  // A step's results must not overlap its operands, so it allocates before it frees. Large blocks
  // choose first, since small ones fit in what they leave.
  std::ranges::sort(events, {},
                    [](const Event& e) { return std::tuple(e.step, e.frees, -e.bytes, e.block); });

  MemoryPlan plan = {.offsets = std::vector<int64_t>(blocks.size())};
  Arena arena;
  for (const Event& event : events) {
    if (event.frees) {
      arena.Free(plan.offsets[event.block], event.bytes);
    } else {
      plan.offsets[event.block] = arena.Allocate(event.bytes);
      if (arena.size() > kMaxBytes) return TooLarge(arena.size());
    }
  }
  plan.bytes = arena.size();
  return plan;
}

}  // namespace heddle::runtime
