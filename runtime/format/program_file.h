// The compiled `.heddle` file.

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// A file holds the programs of one model's variants (runtime/exec/variants.h), and at least one.
using Programs = std::vector<Program>;

// Writes atomically. Constants that have the same storage are written once. Fails if there are
// interpreted kernels.
absl::Status SavePrograms(std::span<const Program> programs, const std::string& path);

// Returns verified programs, which nothing that happens to the file can change.
absl::StatusOr<Programs> LoadPrograms(const std::string& path);

// The same for a file that is elsewhere. Its bytes are `pieces`, end to end. The constants that are
// read point into `file`.
using Pieces = std::span<const std::string_view>;
absl::Status WritePrograms(std::span<const Program> programs,
                           absl::FunctionRef<absl::Status(Pieces)> write);
absl::StatusOr<Programs> ReadPrograms(const MappedFile& file);

// Whether `contents` start like a compiled file. It may still be damaged, or cut short in its
// magic.
bool IsProgram(std::string_view contents);

}  // namespace heddle::runtime
