#include "runtime/memory/buffers.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "runtime/memory/blame.h"
#include "runtime/memory/memory_plan.h"

namespace heddle::runtime {
namespace {

// Rounds up to three significant bits, which adds at most a quarter.
int64_t Coarsen(int64_t bytes) {
  const int64_t unit = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes) / 4));
  if (unit == 0 || bytes > std::numeric_limits<int64_t>::max() / 2) return bytes;
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

Buffers::Buffers(const Executable& executable, int64_t margin)
    : executable_(executable),
      program_(executable.program()),
      margin_(RoundUpToCacheLine(std::max<int64_t>(margin, 0))),
      arenas_(1 + program_.devices.size()),
      states_(program_.buffers.size()) {
  for (DeviceId id = kHost; id < std::ssize(program_.devices); ++id) {
    pools_.emplace_back(executable.DeviceOrNull(id));
  }
  for (BufferId id = 0; id < std::ssize(states_); ++id) {
    const Buffer& buffer = program_.buffers[id];
    Place& place = states_[id].place;
    place.device = buffer.device;
    if (buffer.kind == Buffer::Kind::kDynamic) dynamic_.push_back(id);
    if (buffer.kind == Buffer::Kind::kArena) arenas_[buffer.device - kHost].buffers.push_back(id);
    if (buffer.kind != Buffer::Kind::kConstant) continue;
    place.address = buffer.device == kHost
                        ? HeddleDeviceAddress{program_.constants[buffer.index].storage.get()}
                        : executable.device(buffer.device).constant(buffer.index);
  }
}

absl::Status Buffers::Plan(std::span<const int64_t> sizes) {
  for (DeviceId device = kHost; Arena& arena : arenas_) {
    const absl::Status status = PlanArena(device++, arena, sizes);
    if (status.ok()) continue;
    if (arena.buffers.empty()) return status;
    const BufferId largest =
        std::ranges::max(arena.buffers, {}, [this](BufferId id) { return bytes(id); });
    return BlameProducer(status, program_, largest, bytes(largest),
                         program_.buffers[largest].first_use);
  }
  return absl::OkStatus();
}

absl::Status Buffers::PlanArena(DeviceId device, Arena& arena, std::span<const int64_t> sizes) {
  std::vector<int64_t> rooms;
  rooms.reserve(arena.buffers.size());
  for (const BufferId id : arena.buffers) {
    states_[id].bytes = std::max<int64_t>(sizes[program_.buffers[id].bytes], 0);
    // Sizes creep up with a state that grows. Coarse ones let a plan last for many runs.
    rooms.push_back(program_.states.empty() ? Padded(bytes(id)) : Coarsen(Padded(bytes(id))));
  }
  if (rooms == arena.rooms) return absl::OkStatus();
  arena.rooms.clear();

  std::vector<LiveRange> ranges;
  for (size_t i = 0; const BufferId id : arena.buffers) {
    ranges.push_back({rooms[i++], program_.buffers[id].first_use, program_.buffers[id].last_use});
  }
  ABSL_ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(ranges));
  ABSL_RETURN_IF_ERROR(arena.block.Reserve(plan.bytes, executable_.DeviceOrNull(device)));
  for (size_t i = 0; const BufferId id : arena.buffers) {
    states_[id].place.address = {arena.block.memory().get(), plan.offsets[i++] + margin_};
  }
  arena.rooms = std::move(rooms);
  return absl::OkStatus();
}

void Buffers::Reset() {
  loans_.clear();
  for (const BufferId id : dynamic_) states_[id] = {.place = {place(id).device}};
  for (BlockPool& pool : pools_) pool.Reset();
}

absl::Status Buffers::Allocate(BufferId id, int64_t bytes) {
  Release(id);
  State& state = states_[id];
  for (const auto& [borrower, memory] : loans_) {
    // Another's memory has no margins.
    if (borrower != id || std::ssize(memory) != Padded(bytes) || margin_ > 0) continue;
    state = {.place = Place::OnHost(memory.data()), .bytes = std::ssize(memory)};
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(state.block, pool(state.place.device).Take(Padded(bytes)));
  state.place.address = {state.block->memory().get(), margin_};
  state.bytes = state.room = std::max<int64_t>(bytes, 0);
  return absl::OkStatus();
}

absl::Status Buffers::Extend(BufferId id, int64_t bytes) {
  const int64_t total = states_[id].bytes + bytes;
  if (total > states_[id].room) {
    const State old = Take(id);
    ABSL_RETURN_IF_ERROR(Allocate(id, 2 * total));
    Free(old);
  }
  states_[id].bytes = total;
  return absl::OkStatus();
}

Buffers::State Buffers::Take(BufferId id) {
  State& state = states_[id];
  return state.block ? std::exchange(state, {.place = {state.place.device}}) : state;
}

void Buffers::Put(BufferId id, const State& state) { Free(std::exchange(states_[id], state)); }

void Buffers::Free(const State& state) {
  if (state.block) pool(state.place.device).Return(state.block);
}

int64_t Buffers::Padded(int64_t bytes) const {
  const int64_t margins = 2 * margin_;
  return std::clamp<int64_t>(bytes, 0, std::numeric_limits<int64_t>::max() - margins) + margins;
}

}  // namespace heddle::runtime
