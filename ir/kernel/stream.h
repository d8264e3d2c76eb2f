// Finds the sums whose terms wait for a maximum along their own axis, and yet can be taken in one
// pass over it. Attention is one, however it is spelled:
//
//   peak  = max over key of score            result = f(sum)
//   e     = exp(score - peak)                sum    = sum over key of weight(e, total) * value
//   total = sum over key of e
//
// If the weight is linear in `e`, all three reductions can go on together against the peak so far.
// When that rises, the two sums are rescaled. So nothing of the size of `score` is ever stored.

#pragma once

#include <optional>
#include <vector>

#include "ir/te.h"

namespace heddle::schedule {

struct Stream {
  // `body` is that of `tensor`, with its reduction inlined.
  static std::optional<Stream> Of(const te::Tensor& tensor, const ir::Expr& body);

  // The stored tensors that it reads.
  std::vector<te::Tensor> Reads() const;
  ir::Expr Flops() const;
  // The score with zero for its reduction, which leaves its mask and bias.
  ir::Expr Mask() const;

  std::vector<ir::Axis> batch;
  ir::Axis row;                   // Only the weight depends on it.
  std::vector<ir::Axis> columns;  // Only the value does.
  ir::Axis key;
  std::vector<ir::Expr> position;  // The tensor's indices, in terms of the axes above.

  // Variables, in terms of which the rest are given.
  ir::Expr peak;
  ir::Expr e;
  ir::Expr total;
  ir::Expr sum;

  ir::Expr score;  // It may hold one reduction.
  ir::Expr weight;
  // Unless either is NaN, the weight is their product. The first has no variable but `e`, and the
  // second is the same for all keys.
  ir::Expr unscaled;
  ir::Expr scale;
  ir::Expr value;
  ir::Expr result;
};

}  // namespace heddle::schedule
