#pragma once

#include "base/tensor.h"
#include "plugins/target.h"

namespace heddle {

// Reads all of `constant`.
Facts FactsOf(const Tensor& constant);

}  // namespace heddle
