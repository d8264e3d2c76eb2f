#pragma once

#include "absl/status/status.h"
#include "ir/kernel/loop.h"

namespace heddle::loop {

// Checks all that a code generator takes for granted: that names are bound where they are used,
// that types and lanes agree, and that the threads of a block reach each barrier together.
absl::Status Verify(const Function& function);

}  // namespace heddle::loop
