#pragma once

#include <set>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/emit/liveness.h"
#include "compiler/emit/size_table.h"
#include "compiler/emit/weights.h"
#include "ir/graph.h"
#include "runtime/format/program.h"

namespace heddle {

// Adds buffers and instructions to a program. It tracks which buffer holds each value, how long
// each buffer lives, and which are still being copied into.
class BufferTable {
 public:
  using BufferId = runtime::BufferId;
  using DeviceId = runtime::DeviceId;

  BufferTable(runtime::Program& program, SizeTable& sizes, const Liveness& liveness,
              const BufferAssignment& assignment)
      : program_(program), sizes_(sizes), liveness_(liveness), assignment_(assignment) {}

  Weights& weights() { return weights_; }
  DeviceId device(BufferId buffer) const { return program_.buffers[buffer].device; }
  bool IsDynamic(BufferId buffer) const {
    return program_.buffers[buffer].kind == runtime::Buffer::Kind::kDynamic;
  }

  // Appends an instruction, after an Await of each of its buffers that needs one, and returns its
  // index. Those buffers live until then.
  int Emit(runtime::Instruction instruction);
  // Ends all copies. Control flow starts with this, so that all paths agree on what is under way.
  void AwaitAll();
  // Says that the last instruction jumps back to `top`. What the loop uses of the buffers from
  // outside, those below `first_inner`, must then live until its last iteration.
  void KeepThroughLoop(int top, BufferId first_inner);

  // From now on all buffers are dynamic, since a called function may be recursive. Values lose
  // their buffers, since the entry function may be called too.
  void StartCallees() {
    arenas_are_open_ = false;
    buffers_.clear();
  }

  BufferId Add(runtime::Buffer buffer);
  // Devices share a weight's entry in the program, and each gets a copy when that is loaded.
  BufferId AddWeight(int index, DeviceId device);
  // A dynamic buffer that an instruction other than Allocate fills.
  BufferId AddEmpty(DeviceId device);
  // A buffer is in the arena if its size is not late. But one that is to be handed on is dynamic on
  // the host, where that saves a copy. On a device, the copy costs less than losing replay would.
  BufferId Declare(const ir::Expr& bytes, DeviceId device, bool handed_on);
  // Declares and allocates.
  BufferId New(const ir::Expr& bytes, DeviceId device, bool handed_on = false);
  // The same for a buffer that lasts until the next Release.
  BufferId NewTemporary(const ir::Expr& bytes, DeviceId device);
  // The same for the buffer of `value`, unless it shares one that exists.
  BufferId NewFor(const ir::Value* value, DeviceId device);
  // Gives `value` a buffer that holds the value of `use`, to be written to. It is that value's own
  // if this is its last use, and otherwise a copy.
  BufferId Overwrite(ir::Value* const& use, const ir::Value* value, DeviceId device);

  // A failed run must leave a state as it was. So a buffer that may hold a state's own memory is
  // never overwritten, and nor is one that it has been moved to.
  void Protect(BufferId buffer) { protected_.insert(buffer); }
  bool IsProtected(BufferId buffer) const { return protected_.contains(buffer); }

  void Bind(const ir::Value* value, BufferId buffer) { buffers_[value] = buffer; }

  // The buffer that holds `value`. A constant is wherever its `reader` is.
  BufferId Find(const ir::Value* value, DeviceId reader);
  // A buffer on `reader` that holds `value`: its own, or else a temporary copy.
  BufferId Fetch(const ir::Value* value, DeviceId reader);
  // A dynamic buffer on `owner` that holds the value of `use` and is the caller's to keep. It is
  // the value's own if this is its last use, and otherwise a copy.
  BufferId Own(ir::Value* const& use, DeviceId owner, bool for_writing = false);
  // Says that the buffer of `value` has a new owner, so that it is not released with the value.
  void Disown(const ir::Value* value);

  void EmitCopy(const ir::Value* value, BufferId to, bool between_nodes = false);

  // Releases the temporaries, and the buffers of `dead`.
  void Release(std::span<const ir::Value* const> dead);

 private:
  int here() const { return static_cast<int>(program_.instructions.size()); }
  void Await(BufferId buffer);

  runtime::Program& program_;
  SizeTable& sizes_;
  const Liveness& liveness_;
  const BufferAssignment& assignment_;
  Weights weights_;
  bool arenas_are_open_ = true;
  absl::flat_hash_map<const ir::Value*, BufferId> buffers_;
  absl::flat_hash_set<const ir::Value*> disowned_;
  absl::flat_hash_set<BufferId> protected_;
  std::vector<BufferId> temporaries_;
  std::set<BufferId> in_flight_;
};

}  // namespace heddle
