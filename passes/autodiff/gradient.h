// Reverse-mode differentiation of tensor expressions.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/te.h"

namespace heddle::autodiff {

// Contracts `head` with the Jacobian of `y` by `x`, which `y` reads directly. The head has y's type
// and any prefix ahead of y's shape. The result has x's type and that prefix ahead of x's shape.
absl::StatusOr<te::Tensor> VectorJacobianProduct(const te::Tensor& y, const te::Tensor& x,
                                                 const te::Tensor& head);

struct Head {
  te::Tensor output;
  te::Tensor head;  // As above. All heads have one prefix.
};

// The gradient of the outputs, each weighted by its head, by each of `inputs`. An input may be any
// tensor. One that no output depends on gets zeros.
absl::StatusOr<std::vector<te::Tensor>> Gradient(std::span<const Head> heads,
                                                 std::span<const te::Tensor> inputs);

// The same for one output. With no head, the results are whole Jacobians.
absl::StatusOr<std::vector<te::Tensor>> Gradient(const te::Tensor& output,
                                                 std::span<const te::Tensor> inputs,
                                                 std::optional<te::Tensor> head = std::nullopt);

}  // namespace heddle::autodiff
