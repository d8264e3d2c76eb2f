// Convolutions, and what runs them backward.

#pragma once

#include "frontends/common/term.h"
#include "frontends/common/window.h"

namespace heddle::frontend {

// `weights` is [filters, channels of a group, taps...].
Term Convolution(const Term& x, const Term& weights, Window window, int64_t groups);

// `weights` is [channels, filters of a group, taps...], and `image` the result's spatial
// dimensions.
Term TransposedConvolution(const Term& x, const Term& weights, const Window& window, int64_t groups,
                           const Shape& image);

// Each tap is moved by `offsets`, which is [batch, offset_groups * taps * axes, placements...], and
// weighed by `mask`, which has one entry for all the axes.
Term DeformableConvolution(const Term& x, const Term& weights, const Window& window, int64_t groups,
                           const Term& offsets, int64_t offset_groups, const Term& mask);

// Sums the windows in `x`, which is [batch, channels * taps, placements], into an image.
Term Fold(const Term& x, const Window& window, const Shape& image);

}  // namespace heddle::frontend
