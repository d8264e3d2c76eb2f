#pragma once

#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/rewrite.h"

namespace heddle::passes {

// Shortens the way from integers to codes. Q(x) stands for cast(round(x / scale) + zero), with a
// constant scale.
//
//   Q((cast(q) - zero) * scale)  =>  q
//   Q(max(cast(n) * m + c, 0))   =>  cast(round(max(cast(n) * m' + c', 0)) + zero)
//
// The second divides the constants by the scale, in any sums, minima, maxima and concatenations of
// scaled integers, or of products of two codes. Other floats are still divided, so that they get
// exactly the codes that the model states.
ir::Replacement Requantize(const ir::Node& node, ir::Builder& b);

}  // namespace heddle::passes
