#include "frontends/onnx/ops/window.h"

#include <algorithm>
#include <cstdint>

namespace heddle::frontend::onnx_import {

absl::StatusOr<Ints> ReadWindowList(NodeContext& c, std::string_view name, int count,
                                    int64_t minimum) {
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

absl::StatusOr<Window> ReadWindow(NodeContext& c, Shape size) {
  Window window = {.size = std::move(size)};
  const int rank = window.rank();
  ABSL_ASSIGN_OR_RETURN(window.strides, ReadWindowList(c, "strides", rank, 1));
  ABSL_ASSIGN_OR_RETURN(window.dilations, ReadWindowList(c, "dilations", rank, 1));
  ABSL_ASSIGN_OR_RETURN(const Ints pads, ReadWindowList(c, "pads", 2 * rank, 0));
  ABSL_ASSIGN_OR_RETURN(const std::string auto_pad,
                        c.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  if (auto_pad == "VALID") window.padding = Padding::kValid;
  if (auto_pad == "SAME_UPPER") window.padding = Padding::kSameUpper;
  if (auto_pad == "SAME_LOWER") window.padding = Padding::kSameLower;
  if (window.padding != Padding::kExplicit && std::ranges::count(pads, 0) != std::ssize(pads)) {
    return Invalid("it has both \"pads\" and \"auto_pad\". Remove one of them");
  }
  window.before.assign(pads.begin(), pads.begin() + rank);
  window.after.assign(pads.begin() + rank, pads.end());
  return window;
}

}  // namespace heddle::frontend::onnx_import
