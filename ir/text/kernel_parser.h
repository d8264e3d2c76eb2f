#pragma once

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/kernel/loop.h"

namespace heddle::loop {

// Reads a kernel in the form of ir/text/kernel_printer.h, and verifies it.
absl::StatusOr<Function> Parse(std::string_view text);

}  // namespace heddle::loop
