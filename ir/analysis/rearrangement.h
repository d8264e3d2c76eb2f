#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/te.h"

namespace heddle::te {

// A compute that only moves another tensor's elements by fixed strides, as a transpose, a slice or
// the packing of weights does. Copying those is many times faster than interpreting them.
struct Rearrangement {
  // Returns nothing unless all sizes are static, elements are whole bytes, and all reads are in
  // bounds.
  static std::optional<Rearrangement> Of(const Tensor& compute);

  void Copy(const std::byte* from, std::byte* to) const;

  struct Dimension {
    int64_t extent;
    int64_t stride;  // In the source's elements.
  };
  Tensor source;
  int64_t first = 0;
  std::vector<Dimension> dimensions;
};

}  // namespace heddle::te
