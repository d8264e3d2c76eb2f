// The window that a convolution or a pool slides over an image, which is [batch, channels, ...].

#pragma once

#include "frontends/common/term.h"

namespace heddle::frontend {

enum class Padding : uint8_t {
  kExplicit,
  kValid,      // None.
  kSameUpper,  // Enough for as many results as strides fit the image. The odd one goes after it,
  kSameLower,  // or before.
};

// Each list has an entry per spatial axis.
struct Window {
  Shape size;
  Ints strides;
  Ints dilations;
  Exprs before;
  Exprs after;
  Padding padding = Padding::kExplicit;

  int rank() const { return static_cast<int>(size.size()); }
  // The length of image that the window covers along one axis.
  Expr span(int axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  bool pads_to_same() const {
    return padding == Padding::kSameUpper || padding == Padding::kSameLower;
  }

  // Splits `total` padding between the ends of an axis.
  void SetPadding(int axis, const Expr& total);
  // Sets `before` and `after` for an image of this shape, if they depend on it.
  void PadFor(const Shape& image);
  // The attributes that `conv` and `pool` share.
  ir::Attrs ToAttrs() const;
};

// How often a window fits along each axis of an image.
Shape Placements(const Window& window, const Shape& image);

// The dimensions of an image or a filter after the first two.
inline Shape SpatialDims(const Term& x) { return Dims(x.shape(), 2, x.rank()); }

}  // namespace heddle::frontend
