#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/graph.h"
#include "ir/kernel/pieces.h"
#include "plugins/target.h"

namespace heddle {

// A node that needs a kernel.
struct Computation {
  te::Program program;
  bool shares_buffers = false;  // Whether its target does.
};
using Computations = absl::flat_hash_map<const ir::Node*, Computation>;

// Decides which values need no buffer of their own, so that nothing is copied to make them:
//
//   - A reshape is its operand, under another shape.
//   - An operand of a concatenation is a view of the result. Its producer writes there, and its
//     other users read there.
//   - A concatenation of values that already lie side by side is a view of where they are.
class BufferAssignment {
 public:
  BufferAssignment() = default;  // Each value has its own buffer.
  BufferAssignment(const ir::Module& module, const Computations& computations);

  // The value whose buffer holds `value`. It may be defined later.
  const ir::Value* Root(const ir::Value* value) const;
  // Where `value` lies there, unless it is the whole of that buffer.
  std::optional<View> ViewOf(const ir::Value* value) const;
  bool IsReshape(const ir::Value* value) const { return reshapes_.contains(value); }

  // If a node's result is not computed whole, returns the parts that are not yet in their places.
  const std::vector<te::Piece>* PiecesToCompute(const ir::Node& node) const;

 private:
  class Planner;
  struct Lodging {
    const ir::Value* root;
    View view;
  };

  absl::flat_hash_map<const ir::Value*, const ir::Value*> reshapes_;  // To their operands.
  absl::flat_hash_map<const ir::Value*, Lodging> lodgings_;
  absl::flat_hash_map<const ir::Node*, std::vector<te::Piece>> pieces_;
};

}  // namespace heddle
