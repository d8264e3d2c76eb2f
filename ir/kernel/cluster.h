#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/kernel/stream.h"
#include "ir/te.h"

namespace heddle::schedule {

// Tensors that one kernel computes together, a block of their shared axes at a time, as those of a
// softmax share its rows. Only the last and the program's outputs are stored whole. The others live
// in a task's scratch memory.
struct Cluster {
  struct Member {
    te::Tensor tensor;
    // The tensor's body, with a reduction inlined if this is its epilogue.
    ir::Expr body;
    // Which of the tensor's dimensions each shared axis is.
    std::vector<int> shared;
    bool is_stored = false;
  };

  std::vector<Member> members;  // Producers first.
  bool has_weights = false;     // Whether a member contracts with constants.

  // If set, there is one member, and this says how to compute it.
  std::optional<Stream> stream;

  const Member& last() const { return members.back(); }
  // Whether it has a reduction that leaves more than one element per shared point, as a product
  // of matrices does and a sum along rows does not.
  bool Contracts() const;
  // The most elements that any member has per shared point, estimated.
  int64_t Width() const;
  // Floating-point operations, for profiles.
  ir::Expr Flops() const;
};

struct ClusterOptions {
  // A reduction, if any, that must be stored whole, with no epilogue and in a cluster of its own.
  te::Tensor apart;
  // A contraction with more weights than this stands alone, since every task would read them all.
  int64_t shared_weight_bytes = 0;
  // A stream is used if its sums for one row take no more than this.
  int64_t stream_row_bytes = 0;
};

// Divides a program's computes into clusters, in an order in which they can run. `constants` are
// the inputs that are known when compiling.
std::vector<Cluster> FindClusters(const te::Program& program,
                                  const absl::flat_hash_set<te::Tensor>& constants,
                                  const ClusterOptions& options = {});

}  // namespace heddle::schedule
