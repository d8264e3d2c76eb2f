// A product of two activations may be far larger than either, as attention's scores are. These
// keep it, and all else of its size, within one kernel, which then need not store it whole.

#pragma once

#include <span>
#include <vector>

#include "passes/fuse/draft.h"

namespace heddle::passes {

// Merges the groups from such a product to the contraction that consumes it. Returns the products.
std::vector<const ir::Node*> MergeAttention(std::span<Draft> groups);

// Whether `value` grows with both of a product's dynamic lengths, as a mask or a bias may.
bool GrowsLike(const ir::Value* value, const ir::Node& product);

}  // namespace heddle::passes
