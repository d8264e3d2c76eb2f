#pragma once

#include <cstdint>

#include "tests/conformance/case.h"

namespace heddle::conformance {

// A graph of broadcasts, views, gathers, scatters, reductions and contractions, in any element
// type, over odd, empty and symbolic sizes. Its floats stay near 1, so that rounding cannot hide a
// wrong result, and one run adds NaN and infinities.
Case RandomGraph(uint32_t seed);

}  // namespace heddle::conformance
