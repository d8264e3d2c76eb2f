// Runs the kernels of library_calls.h.

#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/drivers/cuda/api.h"
#include "runtime/drivers/vendor/platform.h"

namespace heddle::cuda {

// Whether `name` is one of them. If so, opens its library or fails.
absl::StatusOr<bool> IsLibraryCall(std::string_view name);

// The first call of each shape makes all that it needs, so a later one may be captured.
std::unique_ptr<vendor::LibraryRunner> MakeLibraryRunner(const DriverApi& api, void* stream);

}  // namespace heddle::cuda
