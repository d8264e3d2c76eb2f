#pragma once

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "runtime/exec/variants.h"
#include "runtime/format/program_file.h"

namespace heddle {

// Returns the programs for a compiled file, which will have no compiler to turn to. They are the
// variants that runs have needed so far, and those that others are likely to: one that trusts fewer
// names, and as far as a budget goes, the like for each rank that may occur. If there are
// `builds`, as in LoadedModel, each gives its own.
absl::StatusOr<runtime::Programs> CompileAheadOfTime(
    runtime::Variants& variants, std::span<const std::shared_ptr<runtime::Variants>> builds = {});

}  // namespace heddle
