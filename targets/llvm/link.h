#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"

namespace heddle::cpu {

// Links ELF objects into a shared object. It may be called from any thread, and creates no file.
absl::StatusOr<std::string> LinkSharedObject(std::span<const std::string> objects);

}  // namespace heddle::cpu
