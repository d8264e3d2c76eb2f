#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/te.h"

namespace heddle::autodiff {

inline constexpr std::string_view kJacobianTag = "jacobian";

// The derivative of each element of `y` by each element of `x`, which `y` must read directly. It
// has y's shape followed by x's, on fresh axes, and the tag above. Both must hold floats.
//
// Where `y` reduces over a box, the Jacobian is a sum whatever y's combiner is, because a sum's
// zeros can be solved for. Each term is weighted by a tensor of how much it counts in the result.
absl::StatusOr<te::Tensor> Jacobian(const te::Tensor& y, const te::Tensor& x);

}  // namespace heddle::autodiff
