#include "runtime/buffers.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/status/status_macros.h"
#include "runtime/memory_plan.h"

namespace heddle::runtime {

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
    if (buffer.kind != Buffer::Kind::kConstant) continue;
    place.address = buffer.device == kHost
                        ? HeddleDeviceAddress{program_.constants[buffer.index].storage.get()}
                        : executable.device(buffer.device).constant(buffer.index);
  }
}

absl::Status Buffers::Plan(std::span<const int64_t> sizes) {
  for (DeviceId device = kHost; ReusableBlock& arena : arenas_) {
    ABSL_RETURN_IF_ERROR(PlanArena(device++, arena, sizes));
  }
  return absl::OkStatus();
}

absl::Status Buffers::PlanArena(DeviceId device, ReusableBlock& arena,
                                std::span<const int64_t> sizes) {
  std::vector<BufferId> ids;
  std::vector<Block> blocks;
  for (BufferId id = 0; id < std::ssize(states_); ++id) {
    const Buffer& buffer = program_.buffers[id];
    if (buffer.kind != Buffer::Kind::kArena || buffer.device != device) continue;
    states_[id].bytes = std::max<int64_t>(sizes[buffer.bytes], 0);
    ids.push_back(id);
    blocks.push_back({Padded(bytes(id)), buffer.first_use, buffer.last_use});
  }
  ABSL_ASSIGN_OR_RETURN(const MemoryPlan plan, PlanMemory(blocks));
  ABSL_RETURN_IF_ERROR(arena.Reserve(plan.bytes, executable_.DeviceOrNull(device)));
  for (size_t i = 0; i < ids.size(); ++i) {
    states_[ids[i]].place.address = {arena.memory().get(), plan.offsets[i] + margin_};
  }
  return absl::OkStatus();
}

void Buffers::Reset() {
  loans_.clear();
  for (const BufferId id : dynamic_) Take(id);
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
