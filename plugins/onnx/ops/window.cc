#include "plugins/onnx/ops/window.h"

#include <algorithm>
#include <cstdint>

namespace heddle::onnx_import {

void Window::SetPadding(int axis, const Expr& total) {
  before[axis] = ir::Simplify(auto_pad == "SAME_UPPER" ? FloorDiv(total, 2) : CeilDiv(total, 2));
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

absl::StatusOr<Ints> ReadWindowList(Context& c, std::string_view name, int count, int64_t minimum) {
  Ints values = c.Get<Ints>(name);
  if (values.empty()) values.assign(count, minimum);
  if (std::ssize(values) != count) {
    return Invalid("the attribute \"", name, "\" needs ", count, " entries, but has ",
                   values.size());
  }
  for (const int64_t value : values) {
    if (value < minimum || value > INT32_MAX) {
      return Invalid("the attribute \"", name, "\" has the entry ", value,
                     ", which is out of range");
    }
  }
  return values;
}

Attributes WindowAttributes(Attributes more) {
  more["auto_pad"] = std::string("NOTSET");
  for (const char* name : {"dilations", "kernel_shape", "pads", "strides"}) more[name] = Ints();
  return more;
}

absl::StatusOr<Window> ReadWindow(Context& c, Shape size) {
  Window window = {.size = std::move(size)};
  const int rank = window.rank();
  ABSL_ASSIGN_OR_RETURN(window.strides, ReadWindowList(c, "strides", rank, 1));
  ABSL_ASSIGN_OR_RETURN(window.dilations, ReadWindowList(c, "dilations", rank, 1));
  ABSL_ASSIGN_OR_RETURN(const Ints pads, ReadWindowList(c, "pads", 2 * rank, 0));
  ABSL_ASSIGN_OR_RETURN(window.auto_pad,
                        c.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  if (window.auto_pad != "NOTSET" && std::ranges::count(pads, 0) != std::ssize(pads)) {
    return Invalid("it has both \"pads\" and \"auto_pad\". Remove one of them");
  }
  window.before.assign(pads.begin(), pads.begin() + rank);
  window.after.assign(pads.begin() + rank, pads.end());
  return window;
}

}  // namespace heddle::onnx_import
