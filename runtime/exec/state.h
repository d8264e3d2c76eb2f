#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "runtime/exec/machine.h"
#include "runtime/memory/buffers.h"
#include "runtime/memory/pages.h"
#include "runtime/memory/reusable_block.h"

namespace heddle::runtime {

// Holds one context's Program::states between runs, each on its own device. One that grows on the
// host lies in Pages.
//
// A run only borrows that memory, so nothing recycles it, and the one instruction that writes
// there is an Append, past the end. That is why a failed run leaves the state as it was.
class StateStore {
 public:
  StateStore(const Program& program, Buffers& buffers)
      : program_(program), buffers_(buffers), entries_(program.states.size()) {}

  // The type and shape of each state, or nothing if no run has succeeded since the last Reset.
  std::span<const Tensor> types() const { return types_; }
  void Reset();
  void Swap(StateStore& other) {
    entries_.swap(other.entries_);
    types_.swap(other.types_);
  }
  // Drops the last entries of each state, which must grow and have that many.
  void Rewind(int64_t count);

  // Where state `index` lies, if there are types().
  const Place& place(size_t index) const { return entries_[index].contents.place; }

  // Makes room for states of these types, for the caller to fill.
  absl::Status Resize(std::span<const Tensor> types, const Executable& executable);
  // Fills state `index` with the pages of that of `other`, and returns whether both have pages.
  bool Share(size_t index, StateStore& other, std::shared_ptr<Pages::File>& file);

  // These come before and after a run's instructions, and may leave work queued on `machine`.
  absl::Status Lend(std::span<const int64_t> sizes, Machine& machine);
  absl::Status Collect(Machine& machine);
  // Accepts the results of a run that has ended well. Returns whether any shape has changed.
  bool Commit(std::span<const int64_t> sizes);

 private:
  struct Entry {
    ReusableBlock memory;
    std::unique_ptr<Pages> pages;
    Buffers::State contents;  // Within one of those. It has no block of a pool.
  };

  // Moves a state to pages with room for many times `bytes`, if it is one that should have them.
  bool Page(size_t index, int64_t bytes);

  const Program& program_;
  Buffers& buffers_;
  std::vector<Entry> entries_;
  std::vector<Tensor> types_;
  std::vector<int64_t> shape_;    // Scratch.
  std::vector<std::byte> zeros_;  // Devices have no way to fill memory but to upload.
};

}  // namespace heddle::runtime
