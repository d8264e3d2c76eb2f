#pragma once

#include <span>

#include "ir/te.h"

namespace heddle::autodiff {

// Builds the tensor over `axes` whose elements are `body`, at a cost that is in proportion to the
// terms that are not zero. The body may hold sums at any depth, but no other reduction.
//
// Each term's tests are solved. The tests that are left and mention no summed axis are hoisted, and
// the sum becomes a tensor over only the axes that it uses. A sum of products keeps the form that
// schedules take for a contraction: it runs over a box, and each factor guards its own read.
te::Tensor SimplifySums(te::Label label, std::span<const ir::Axis> axes, const ir::Expr& body);

}  // namespace heddle::autodiff
