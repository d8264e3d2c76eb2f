// NumPy's `.npz` format: a zip archive of `.npy` files.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/value.h"

namespace heddle::cli {

// The names of an archive's arrays.
absl::StatusOr<std::vector<std::string>> ListNpz(const std::string& path);
absl::StatusOr<HostValue> ReadNpz(const std::string& path, std::string_view array);

}  // namespace heddle::cli
