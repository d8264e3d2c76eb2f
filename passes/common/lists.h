#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "ir/index.h"

namespace heddle::passes {

template <typename T>
std::vector<T> Concat(std::vector<T> a, std::type_identity_t<std::span<const T>> b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// The estimated number of points of `axes`.
inline int64_t Points(std::span<const ir::Axis> axes) {
  return ir::Estimate(ir::Product(ir::Extents(axes)));
}

}  // namespace heddle::passes
