#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/tensor.h"
#include "ir/expr.h"

namespace heddle::cpu {

// F(m, 3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016):
// m results are output * ((weights * taps) . (input * pixels)), for m + 2 pixels.
struct Transforms {
  using Matrix = std::vector<std::vector<double>>;
  using Element = absl::FunctionRef<ir::Expr(int row, int column)>;
  static constexpr int kTaps = 3;

  static std::vector<Transforms> All();

  int64_t results() const { return std::ssize(output); }
  int64_t points() const { return std::ssize(input); }

  // Element (a, b) of a transformed tile. The schedule unrolls both, which leaves one case of each.
  ir::Expr OfPixels(const ir::Expr& a, const ir::Expr& b, Element pixel) const;
  ir::Expr OfProducts(const ir::Expr& a, const ir::Expr& b, Element product) const;
  // Transforms [3, 3, channels, filters]. From i32 it makes i16, with each row of `weights` scaled
  // to integers. OfProducts undoes that.
  absl::StatusOr<Tensor> OfWeights(const Tensor& taps) const;

  // Integer results are exact if their magnitudes are below this, and if those of pixels and taps
  // are at most 255.
  int64_t IntegerLimit() const;

  Matrix input;
  Matrix weights;
  Matrix output;
};

}  // namespace heddle::cpu
