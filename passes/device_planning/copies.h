#pragma once

#include "ir/device.h"
#include "ir/graph.h"

namespace heddle::passes {

// Replaces the annotations and copies of a solved function with the copies that its uses need.
//
// A value is copied at most once to each device, straight from where it is computed. The copy is as
// late as it can be and still serve all of those uses, so a branch that alone needs it keeps it.
// But it is ahead of any loop that the value is defined outside of.
void InsertCopies(ir::Function& function, const ir::VirtualDevice& host);

}  // namespace heddle::passes
