// Runs names.hir, as it is and as a pass from this workspace changes it.

#include "names.h"

#include <cmath>
#include <cstdint>
#include <iostream>
#include <type_traits>

#include "2-changed.h"

static_assert(std::is_constructible_v<decltype(my::names::Inputs::a_b), const float*>);
static_assert(!std::is_constructible_v<decltype(my::names::Inputs::a_b), const double*>);

namespace {

template <typename Context>
bool Check(float expected) {
  const float first[] = {5, 7};
  const float second[] = {-2, 3};
  const int64_t integer = 21;
  uint16_t one = 0x3c00;
  int64_t shape[] = {1, 1};
  const DLTensor half = {&one, {kDLCPU, 0}, 2, {kDLFloat, 16, 1}, shape, nullptr, 0};

  const auto outputs =
      Context().Run({.a_b_2 = first, .a_b = second, .class_ = &integer, .value_0 = half});
  std::cout << outputs.value[0] << " should be " << expected << "\n";
  return outputs.x_size[0] == 7 && outputs.errno_[0] == 42 &&
         *static_cast<const uint16_t*>(outputs.errno_2.get()->data) == 0x4000 &&
         std::abs(outputs.value[0] - expected) < 1e-6;
}

}  // namespace

int main() {
  return Check<my::names::Context>(std::exp(-2.0f)) && Check<value_2_changed::Context>(2) ? 0 : 1;
}
