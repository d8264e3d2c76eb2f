#pragma once

#include <cstdint>
#include <vector>

#include "runtime/format/program.h"

namespace heddle::runtime {

// Instructions [begin, end), which give one device the same work each time that they are reached,
// for as long as the inputs' shapes stay. So they can be captured once and replayed.
struct Stretch {
  DeviceId device = kHost;
  int32_t begin = 0;
  int32_t end = 0;
};

// Returns, in order, the longest stretches that have more than one launch or copy. No jump lands
// inside one. It may hold checks, but only those that cannot fail once they have passed.
std::vector<Stretch> FindStretches(const Program& program);

}  // namespace heddle::runtime
