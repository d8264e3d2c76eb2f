#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/te.h"

namespace heddle::cpu {

// A tensor that is a convolution of stride 1 with one group, whatever its layout and padding:
//
//   result[batch..., y, x, filter] = sum of Pixel(y + r, x + s, channel) * weight(r, s, channel,
//   filter)
struct Convolution {
  // A spatial axis of the result, and the axis of the window that slides along it.
  struct Slide {
    ir::Axis position;
    ir::Axis tap;
  };

  std::vector<ir::Axis> batch;
  Slide down;
  Slide across;
  ir::Axis filter;
  ir::Axis channel;
  ir::Expr pixel;   // In terms of the positions, the batch and the channel.
  ir::Expr weight;  // In terms of the taps, the channel and the filter. It reads only constants.

  // An element of the padded image. It is zero past the far edges.
  ir::Expr Pixel(const ir::Expr& y, const ir::Expr& x) const;
};

std::optional<Convolution> MatchConvolution(const te::Tensor& tensor,
                                            const absl::flat_hash_set<te::Tensor>& constants);

}  // namespace heddle::cpu
