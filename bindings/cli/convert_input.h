#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/tensor.h"

namespace heddle::cli {

struct ConvertedInput {
  Tensor tensor;
  std::string note;  // For the user. Empty if nothing was converted.
};

// Gives a tensor from a user's file the element type of the input `name`, where that must be what
// they mean: NumPy makes f64 and i64 arrays unless it is told otherwise. Floats become other
// floats, and integers and bools other integers and bools. It is an error if a value would
// overflow, or if the types are of different kinds, since the data may then need scaling too.
absl::StatusOr<ConvertedInput> ConvertInput(std::string_view name, const Tensor& tensor,
                                            DType wanted);

}  // namespace heddle::cli
