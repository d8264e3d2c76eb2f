// The attributes that convolutions and pools share.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "plugins/onnx/context.h"

namespace heddle::onnx_import {

// Each list has an entry per spatial axis.
struct Window {
  Shape size;
  Ints strides;
  Ints dilations;
  Exprs before;
  Exprs after;
  std::string auto_pad;

  int rank() const { return static_cast<int>(size.size()); }
  // The length of image that the window covers along one axis.
  Expr span(int axis) const { return (size[axis] - 1) * dilations[axis] + 1; }
  // Whether auto_pad asks for as many outputs as strides fit the image.
  bool pads_to_same() const { return auto_pad.starts_with("SAME"); }

  // Splits `total` padding between the ends of an axis, the odd one going where auto_pad says.
  void SetPadding(int axis, const Expr& total);
  // Resolves auto_pad for sliding over an image of this shape.
  void PadFor(const Shape& image);
  // The attributes that `conv` and `pool` share.
  ir::Attrs ToAttrs() const;
};

// Reads a list of `count` integers that are at least `minimum`, which is also their default.
absl::StatusOr<Ints> ReadWindowList(Context& c, std::string_view name, int count, int64_t minimum);

// Reads the strides, dilations and padding of a window of this size.
absl::StatusOr<Window> ReadWindow(Context& c, Shape size);

// The defaults of the attributes that ReadWindow reads, and `more`, for the schema of a contrib op.
Attributes WindowAttributes(Attributes more);

// The dimensions of an image or a filter after the first two.
inline Shape SpatialDims(const Term& x) { return Dims(x.shape(), 2, x.rank()); }

}  // namespace heddle::onnx_import
