#include "passes/cpu/convolution.h"

#include <algorithm>

#include "ir/analysis/contraction.h"
#include "ir/expr_walk.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;

// If the pixel depends on `position` and `tap` through their sum alone, takes the tap out of it.
// The window may be flipped, as it is in a gradient.
bool Slides(const Axis& position, const Axis& tap, Convolution& conv) {
  for (const Expr& order : {tap.var, tap.extent - 1 - tap.var}) {
    const Expr pixel = ir::Simplify(Substitute(conv.pixel, {{tap.var, order}}));
    const Expr untapped = ir::Simplify(Substitute(pixel, {{tap.var, 0}}));
    if (ir::Simplify(Substitute(untapped, {{position.var, position.var + tap.var}})) != pixel)
      continue;
    conv.pixel = untapped;
    conv.weight = Substitute(conv.weight, {{tap.var, order}});
    return true;
  }
  return false;
}

}  // namespace

Expr Convolution::Pixel(const Expr& y, const Expr& x) const {
  const auto inside = [](const Expr& index, const Slide& slide) {
    return Lt(index, slide.position.extent + slide.tap.extent - 1);
  };
  return If(And(inside(y, down), inside(x, across)),
            Substitute(pixel, {{down.position.var, y}, {across.position.var, x}}),
            ir::Constant(pixel.dtype(), 0));
}

std::optional<Convolution> MatchConvolution(const te::Tensor& tensor,
                                            const absl::flat_hash_set<te::Tensor>& constants) {
  std::optional<te::Contraction> c = te::Contraction::Of(tensor);
  if (c) c = c->WithWeightsLast(constants);
  if (!c || !c->IsDense() || c->initial || c->summed.size() != 3 || !c->Depth().AsInt())
    return std::nullopt;
  Convolution conv = {.pixel = c->a, .weight = c->b};

  std::vector<Axis> unmatched = c->summed;
  std::vector<Convolution::Slide> slides;
  for (const Axis& axis : tensor.axes()) {
    if (Contains(conv.weight, axis.var)) {
      if (conv.filter.var || Contains(conv.pixel, axis.var)) return std::nullopt;
      conv.filter = axis;
      continue;
    }
    const auto tap = std::ranges::find_if(unmatched, [&](const Axis& candidate) {
      return Contains(conv.pixel, axis.var) && Slides(axis, candidate, conv);
    });
    if (tap == unmatched.end()) {
      conv.batch.push_back(axis);
    } else {
      slides.push_back({axis, *tap});
      unmatched.erase(tap);
    }
  }
  if (slides.size() != 2 || !conv.filter.var) return std::nullopt;
  conv.down = slides[0];
  conv.across = slides[1];
  conv.channel = unmatched[0];
  return conv;
}

}  // namespace heddle::cpu
