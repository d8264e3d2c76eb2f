#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/graph.h"

namespace heddle::ir {

// Works out the elements of small tensors as expressions over symbols, by running their ops'
// tensor expressions symbolically. This is how shape arithmetic becomes dimensions:
//
//   concat(gather(sizes[b, s, 384], [0, 1]), [12, 32])  =>  b, s, 12, 32
//
// It remembers its answers, so the values that it has seen must outlive it.
class SymbolicEvaluator {
 public:
  // Returns the elements in row-major order, each of the value's own type. Returns nothing if they
  // depend on an input's data, or if there are more than a shape could have.
  std::optional<std::vector<Expr>> Elements(const Value* value);

 private:
  absl::flat_hash_map<const Value*, std::optional<std::vector<Expr>>> known_;
};

}  // namespace heddle::ir
