#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "runtime/exec/executable.h"
#include "runtime/memory/block_pool.h"
#include "runtime/memory/reusable_block.h"

namespace heddle::runtime {

// A byte of the host's memory or of a device's.
struct Place {
  static Place OnHost(void* data) { return {kHost, {data, 0}}; }

  Place operator+(int64_t bytes) const {
    return {device, {address.memory, address.offset + bytes}};
  }
  // Only for a place on the host.
  std::byte* data() const { return static_cast<std::byte*>(address.memory) + address.offset; }

  friend bool operator==(const Place& a, const Place& b) {
    return a.device == b.device && a.address.memory == b.address.memory &&
           a.address.offset == b.address.offset;
  }

  DeviceId device = kHost;
  HeddleDeviceAddress address = {};
};

// Where each of a program's buffers lies for one context. On the host and on each device, it owns
// an arena and a pool of blocks for the dynamic buffers.
class Buffers {
 public:
  struct State {
    Place place;
    int64_t bytes = 0;  // Of an arena or dynamic buffer.
    // These are for a dynamic buffer that is allocated.
    BlockPool::Entry* block = nullptr;
    int64_t room = 0;
  };

  // Leaves at least `margin` unused bytes on each side of every arena and dynamic buffer.
  Buffers(const Executable& executable, int64_t margin);

  int64_t margin() const { return margin_; }
  const Place& place(BufferId id) const { return states_[id].place; }
  int64_t bytes(BufferId id) const { return states_[id].bytes; }
  BlockPool& pool(DeviceId device) { return pools_[device - kHost]; }

  // No work may be queued during these two. The first places the arena buffers for these values of
  // the program's sizes. The second starts a run, by releasing all dynamic buffers.
  absl::Status Plan(std::span<const int64_t> sizes);
  void Reset();

  // Points an input, an argument or a constant at memory that another owns.
  void Bind(BufferId id, const Place& place) { states_[id].place = place; }

  // These are for dynamic buffers.
  //
  // Until the next Reset, allocating just as many bytes for this host's buffer gives it `memory`.
  // Nothing may hand that on to another buffer.
  void Lend(BufferId id, std::span<std::byte> memory) { loans_.emplace_back(id, memory); }
  absl::Status Allocate(BufferId id, int64_t bytes);
  // If there is no room for `bytes` more, the buffer moves. Its contents then stay at the old
  // place, for the caller to copy before anything else is allocated.
  absl::Status Extend(BufferId id, int64_t bytes);
  void Release(BufferId id) { Free(Take(id)); }
  bool HasBlock(BufferId id) const { return states_[id].block != nullptr; }
  // While the result is held, no other buffer gets this block. Only for the host.
  Storage Share(BufferId id) const { return {states_[id].block->memory(), place(id).data()}; }

  // These hand on all that a buffer has. One that is dynamic is left empty by the first, and
  // released by the second.
  State Take(BufferId id);
  void Put(BufferId id, const State& state);

 private:
  struct Arena {
    ReusableBlock block;
    std::vector<BufferId> buffers;
    std::vector<int64_t> rooms;  // The bytes that its plan has for each of those.
  };

  void Free(const State& state);
  int64_t Padded(int64_t bytes) const;
  absl::Status PlanArena(DeviceId device, Arena& arena, std::span<const int64_t> sizes);

  const Executable& executable_;
  const Program& program_;
  const int64_t margin_;
  // The host's, and then each device's.
  std::vector<Arena> arenas_;
  std::deque<BlockPool> pools_;

  std::vector<State> states_;  // By buffer.
  std::vector<BufferId> dynamic_;
  std::vector<std::pair<BufferId, std::span<std::byte>>> loans_;
};

}  // namespace heddle::runtime
