#pragma once

#include "absl/container/flat_hash_map.h"
#include "ir/te.h"

namespace heddle::passes {

// What having a tensor's elements costs, if expansions are recomputed and all else is stored.
struct Footprint {
  double bytes = 0;    // Of the stored tensors that it comes from.
  int operations = 0;  // For each element.
  bool is_expansion = false;
};

// Finds the tensors that take far more bytes than those that they are cheaply made from: a 16-bit
// or quantised tensor that is widened, or a mask that is broadcast. Reading one costs more than
// recomputing it, so each of its users should.
class Expansions {
 public:
  void Set(const te::Tensor& input, const Footprint& footprint) { known_[input] = footprint; }
  Footprint Of(const te::Tensor& tensor);

 private:
  absl::flat_hash_map<te::Tensor, Footprint> known_;
};

// The footprint of a stored tensor.
Footprint Stored(DType dtype, const ir::Shape& shape);

// Whether `e` is an operation that takes many cycles.
bool IsCostly(const ir::Expr& e);

}  // namespace heddle::passes
