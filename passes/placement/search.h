#pragma once

#include "passes/placement/problem.h"

namespace heddle::placement {

// Finds a cheap assignment, in O(n log² n) time for n tasks. It is never worse than putting all
// that can go there on one device that has the room, and for a dozen tasks or so it is the best.
// Of devices that do equally well, the earlier is preferred. If nothing that it finds fits, it
// returns what comes closest.
Assignment Search(const Problem& problem);

}  // namespace heddle::placement
