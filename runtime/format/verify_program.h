#pragma once

#include "absl/status/status.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// Checks that every index in `program` is in range and refers to the right kind of thing, so that
// the executor can follow them unchecked. What kernels do with their buffers is taken on trust.
absl::Status VerifyProgram(const Program& program);

// Whether two programs take and give values of the same kinds, so that either can serve a caller.
bool HaveOneSignature(const Program& a, const Program& b);

}  // namespace heddle::runtime
