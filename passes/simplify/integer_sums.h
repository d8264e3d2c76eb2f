#pragma once

#include "ir/builder.h"
#include "ir/graph.h"
#include "ir/rewrite.h"

namespace heddle::passes {

// These rules move dequantisation later, so that the work is done on codes. D(q) stands for
// (cast(q) - zero) * scale.

// view(D(q))  =>  D(view(q)), and so for gathers, concatenations and maxima. Parameters that vary
// follow their axis through a transpose or a reshape, and stop anything else.
ir::Replacement MoveCodes(const ir::Node& node, ir::Builder& b);

// matmul(D(p), D(q))  =>  cast(matmul(i32(p) - zero, i32(q) - zero)) * (scale * scale), and so for
// convolutions and plain sums. The scales must not vary along the sum, which must fit an i32
// whatever the codes are.
ir::Replacement SumCodes(const ir::Node& node, ir::Builder& b);

// cast(q) - [z, z, ...]  =>  cast(q) - z. Even symmetric weights have a zero point per channel.
ir::Replacement ShareZeroPoint(const ir::Node& node, ir::Builder& b);

}  // namespace heddle::passes
