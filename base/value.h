// What callers give a model and get from it. runtime/exec/value_ports.h converts these to and from
// the tensors that a program knows.

#pragma once

#include <compare>
#include <vector>

#include "base/strings.h"
#include "base/tensor.h"

namespace heddle {

// A plain tensor is none of these. The maps of a sequence all have the same keys.
struct ValueKind {
  bool sequence = false;
  bool optional = false;
  bool map = false;

  friend auto operator<=>(const ValueKind&, const ValueKind&) = default;
};

struct HostValue {
  ValueKind kind;
  bool present = true;  // Only an optional can be absent.
  // One, or a sequence's, or none if it is absent. Maps are their keys and then their values, as
  // base/role.h describes.
  std::vector<Tensor> tensors;
  StringTable strings;  // The texts of the handles in its tensors.
};

}  // namespace heddle
