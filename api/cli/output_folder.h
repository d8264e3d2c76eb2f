#pragma once

#include <filesystem>
#include <span>

#include "absl/status/status.h"
#include "api/cli/session.h"
#include "runtime/value.h"

namespace heddle::cli {

// Makes `outputs` the only outputs in `folder`. Files are named by position, since an output's own
// name need not be a valid file name.
absl::Status SaveOutputs(std::span<const runtime::Value> outputs,
                         const std::filesystem::path& folder, Session& session);

}  // namespace heddle::cli
