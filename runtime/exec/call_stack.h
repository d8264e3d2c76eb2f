#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/format/program.h"
#include "runtime/memory/buffers.h"

namespace heddle::runtime {

// The unfinished calls of a run. A call sets its function's sizes and buffers aside until it
// returns, since an outer call of the same function may be using them.
class CallStack {
 public:
  CallStack(const Program& program, Buffers& buffers, int64_t max_depth)
      : program_(program), buffers_(buffers), max_depth_(max_depth) {}

  // Forgets the calls that a failed run left.
  void Clear();

  // These return the instruction to go on with. `next` is the one after the call.
  absl::StatusOr<int32_t> Enter(const Call& call, int32_t next, std::span<int64_t> sizes);
  absl::StatusOr<int32_t> Leave(const Return& leave, std::span<int64_t> sizes);

 private:
  struct Frame {
    const Call* call;
    int32_t next;
  };

  const Program& program_;
  Buffers& buffers_;
  const int64_t max_depth_;

  std::vector<Frame> frames_;
  std::vector<int64_t> saved_sizes_;
  std::vector<Buffers::State> saved_buffers_;

  // What passes between the caller and the callee. Members only so that their capacity is reused.
  std::vector<int64_t> dimensions_;
  std::vector<Buffers::State> passed_;
};

}  // namespace heddle::runtime
