// NumPy's `.npy` format.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/strings.h"
#include "base/tensor.h"

namespace heddle {

// Reads an array of bools, integers or floats, in either byte order and either axis order. Given
// `strings`, it also reads an array of texts or of bytes, and adds those to it.
absl::StatusOr<Tensor> ReadNpy(const std::string& path, StringTable* strings = nullptr);
// The same, from the contents of a file.
absl::StatusOr<Tensor> ParseNpy(std::string_view contents, StringTable* strings = nullptr);

// The type as which WriteNpy saves `dtype`. One that NumPy lacks is widened, which is exact.
DType NpyType(DType dtype);

// Writes `tensor` atomically. A tensor of strings needs their texts, which must be UTF-8.
absl::Status WriteNpy(const Tensor& tensor, const std::string& path,
                      const StringTable* strings = nullptr);

}  // namespace heddle
