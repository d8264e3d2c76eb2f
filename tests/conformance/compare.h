#pragma once

#include "absl/status/status.h"
#include "base/tensor.h"
#include "tests/conformance/case.h"

namespace heddle::conformance {

// Fails unless the tensors match, and then says where they first differ.
absl::Status Compare(const Tensor& actual, const Tensor& expected, Accuracy accuracy);

}  // namespace heddle::conformance
