#include "frontends/common/window.h"

#include "absl/status/status_macros.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {

void Window::SetPadding(int axis, const Expr& total) {
  before[axis] =
      ir::Simplify(padding == Padding::kSameUpper ? FloorDiv(total, 2) : CeilDiv(total, 2));
  after[axis] = ir::Simplify(total - before[axis]);
}

void Window::PadFor(const Shape& image) {
  if (!pads_to_same()) return;
  for (int i = 0; i < rank(); ++i) {
    const Expr last_start = (CeilDiv(image[i], strides[i]) - 1) * strides[i];
    SetPadding(i, Max(last_start + span(i) - image[i], 0));
  }
}

ir::Attrs Window::ToAttrs() const {
  return {{"strides", strides}, {"dilations", dilations}, {"before", before}, {"after", after}};
}

Shape Placements(const Window& window, const Shape& image) {
  Shape placements;
  for (int d = 0; d < window.rank(); ++d) {
    const Expr slack = image[d] + window.before[d] + window.after[d] - window.span(d);
    placements.push_back(ir::Simplify(Max(FloorDiv(slack, window.strides[d]) + 1, 0)));
  }
  return placements;
}

}  // namespace heddle::frontend
