// What callers give a model and get from it. runtime/value_ports.h converts these to and from the
// tensors that a program knows.

#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "runtime/tensor.h"

namespace heddle::runtime {

// A plain tensor is neither.
struct ValueKind {
  bool sequence = false;
  bool optional = false;

  friend auto operator<=>(const ValueKind&, const ValueKind&) = default;
};

struct Value {
  ValueKind kind;
  bool present = true;            // Only an optional can be absent.
  std::vector<Tensor> tensors;    // One, unless this is a sequence or is absent.
  std::set<std::string> strings;  // The texts of the handles in its tensors (runtime/strings.h).
};

}  // namespace heddle::runtime
