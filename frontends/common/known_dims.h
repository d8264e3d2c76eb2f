#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/index.h"

namespace heddle::frontend {

// What the dimensions of a block's values say about sizes. Nothing proves `n // 5 - 1` to be at
// least 0, but it is once a convolution has made it the length of a tensor. Without that, each
// later shape would carry the cases of a negative size, nested ever deeper.
class KnownDims {
 public:
  explicit KnownDims(const ir::Block& block) : block_(block) {}

  bool IsNonNegative(const ir::Expr& size);

  // Decides the comparisons with 0 within `size`:  max(d, 0)  =>  d
  ir::Expr Settle(const ir::Expr& size);

  // Exporters restate a dimension with ONNX's division, which differs from the floor below 0. If
  // `size` is such a formula, returns what it stands for:  (n - 1) / 2 + 1  =>  (n + 1) // 2
  ir::Expr Recognize(const ir::Expr& size);

 private:
  // Whether `size` is one of the dimensions, times something that is not negative.
  bool IsMultiple(const ir::Expr& size);
  // The dimensions that are formulas.
  const std::vector<ir::Expr>& dims();

  const ir::Block& block_;
  ir::Simplifier simplifier_;                  // It remembers the parts that the questions share.
  std::optional<std::vector<ir::Expr>> dims_;  // Gathered on first use, which is rare.
};

}  // namespace heddle::frontend
