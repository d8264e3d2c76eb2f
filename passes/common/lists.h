#pragma once

#include <span>
#include <type_traits>
#include <vector>

namespace heddle::passes {

template <typename T>
std::vector<T> Concat(std::vector<T> a, std::type_identity_t<std::span<const T>> b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

}  // namespace heddle::passes
