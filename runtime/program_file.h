// The compiled `.heddle` file. docs/runtime.md shows its layout.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/file.h"
#include "runtime/program.h"

namespace heddle::runtime {

// Writes `program` atomically. Fails if it has interpreted kernels.
absl::Status SaveProgram(const Program& program, const std::string& path);

// Returns the verified program, with constants that point into a mapping of the file.
absl::StatusOr<Program> LoadProgram(const std::string& path);

// The same for a file that is elsewhere. Its bytes are `pieces`, end to end.
using Pieces = std::span<const std::string_view>;
absl::Status WriteProgram(const Program& program, absl::FunctionRef<absl::Status(Pieces)> write);
absl::StatusOr<Program> ReadProgram(const MappedFile& file);

// Whether `contents` start like a compiled file. It may still be damaged, or cut short in its
// magic.
bool IsProgram(std::string_view contents);

}  // namespace heddle::runtime
