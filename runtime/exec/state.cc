#include "runtime/exec/state.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"

namespace heddle::runtime {
namespace {

constexpr int64_t kZeroBytes = int64_t{1} << 16;

}  // namespace

void StateStore::Reset() {
  for (size_t i = 0; i < types_.size(); ++i) {
    if (entries_[i].pages) entries_[i].pages->Truncate(0);
  }
  types_.clear();
}

void StateStore::Rewind(int64_t count) {
  for (size_t i = 0; Tensor& type : types_) {
    std::vector<int64_t> shape = type.shape();
    shape[0] -= count;
    type.Reset(shape, nullptr);
    if (const Entry& entry = entries_[i++]; entry.pages) entry.pages->Truncate(type.bytes());
  }
}

bool StateStore::Page(size_t index, int64_t bytes) {
  constexpr int64_t kLeastRoom = 256 << 20;
  const State& state = program_.states[index];
  if (state.growing_axis < 0 || program_.buffers[state.input.buffer].device != kHost ||
      buffers_.margin() > 0 || bytes > INT64_MAX / 32) {
    return false;
  }
  std::unique_ptr<Pages> pages = Pages::Reserve(std::max(kLeastRoom, 16 * bytes));
  if (!pages) return false;
  Entry& entry = entries_[index];
  if (!types_.empty()) std::copy_n(entry.contents.place.data(), bytes, pages->data());
  entry.contents = {.place = Place::OnHost(pages->data()), .bytes = bytes, .room = pages->room()};
  entry.pages = std::move(pages);
  entry.memory = {};
  return true;
}

bool StateStore::Share(size_t index, StateStore& other, std::shared_ptr<Pages::File>& file) {
  Pages* const from = other.entries_[index].pages.get();
  Pages* const to = entries_[index].pages.get();
  if (from && to) from->CopyTo(*to, types_[index].bytes(), file);
  return from && to;
}

absl::Status StateStore::Resize(std::span<const Tensor> types, const Executable& executable) {
  Reset();
  for (size_t i = 0; i < types.size(); ++i) {
    const DeviceId device = program_.buffers[program_.states[i].input.buffer].device;
    const int64_t bytes = types[i].bytes();
    Entry& entry = entries_[i] = {};
    if (Page(i, bytes)) continue;
    ABSL_RETURN_IF_ERROR(entry.memory.Reserve(bytes, executable.DeviceOrNull(device)));
    entry.contents = {
        .place = {device, {entry.memory.memory().get()}}, .bytes = bytes, .room = bytes};
  }
  for (const Tensor& type : types) types_.emplace_back(type.dtype(), type.shape(), nullptr);
  return absl::OkStatus();
}

absl::Status StateStore::Lend(std::span<const int64_t> sizes, Machine& machine) {
  for (size_t i = 0; Entry& entry : entries_) {
    const BufferId id = program_.states[i].input.buffer;
    const int64_t bytes = std::max<int64_t>(sizes[program_.buffers[id].bytes], 0);
    if (!entry.pages) Page(i, bytes);
    ++i;
    if ((entry.pages || entry.memory.memory()) && bytes <= entry.contents.room) {
      entry.contents.bytes = bytes;
      buffers_.Put(id, entry.contents);
    } else {
      ABSL_RETURN_IF_ERROR(buffers_.Allocate(id, bytes));
    }
    for (int64_t done = 0; types_.empty() && done < bytes; done += kZeroBytes) {
      zeros_.resize(kZeroBytes);
      ABSL_RETURN_IF_ERROR(machine.Copy(buffers_.place(id) + done, Place::OnHost(zeros_.data()),
                                        std::min(bytes - done, kZeroBytes)));
    }
  }
  return absl::OkStatus();
}

absl::Status StateStore::Collect(Machine& machine) {
  for (size_t i = 0; const Entry& entry : entries_) {
    const BufferId id = program_.states[i++].output.buffer;
    const Place from = buffers_.place(id);
    if (buffers_.HasBlock(id) || from == entry.contents.place) continue;
    // It is what another state held, whose memory that one may give up.
    const int64_t bytes = buffers_.bytes(id);
    ABSL_RETURN_IF_ERROR(buffers_.Allocate(id, bytes));
    ABSL_RETURN_IF_ERROR(machine.Copy(buffers_.place(id), from, bytes));
  }
  return absl::OkStatus();
}

bool StateStore::Commit(std::span<const int64_t> sizes) {
  bool changed = types_.size() != entries_.size();
  types_.resize(entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Port& port = program_.states[i].output;
    Entry& entry = entries_[i];
    entry.contents = buffers_.Take(port.buffer);
    if (ReusableBlock* const block = std::exchange(entry.contents.block, nullptr)) {
      // A state of fixed size takes turns in two blocks. What a state has outgrown is freed.
      std::swap(entry.memory, *block);
      entry.pages.reset();
      if (block->capacity() != entry.memory.capacity()) *block = {};
    }
    shape_.clear();
    for (const NamedSize& dimension : port.shape) shape_.push_back(sizes[dimension.size]);
    if (types_[i].dtype() == port.dtype && types_[i].shape() == shape_) continue;
    types_[i] = Tensor(port.dtype, shape_, nullptr);
    changed = true;
  }
  return changed;
}

}  // namespace heddle::runtime
