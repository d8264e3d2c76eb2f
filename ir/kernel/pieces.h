#pragma once

#include <vector>

#include "ir/te.h"

namespace heddle::te {

// A box of a tensor in which that has one formula.
struct Piece {
  Tensor tensor;
  std::vector<Expr> origin;  // The indices of its first element in the whole.
};

// Cuts a tensor along one axis, wherever its body chooses by the position there:
//
//   y[i: n + m] = if(i < n, a[i], exp(b[i - n]))  =>  y0[i: n] = a[i],  y1[i: m] = exp(b[i])
//
// So a concatenation comes apart again, whatever has been fused with it. Returns nothing if the
// tensor is all of one piece.
std::vector<Piece> PiecesOf(const Tensor& tensor);

// If `tensor` holds all the elements of one placeholder, in their order, returns that.
// `requirements` may say that the two have one size.
std::optional<Tensor> ReshapedBy(const Tensor& tensor,
                                 std::span<const Requirement> requirements = {});

}  // namespace heddle::te
