#pragma once

#include <filesystem>
#include <span>

#include "absl/status/status.h"
#include "base/value.h"
#include "bindings/cli/session.h"

namespace heddle::cli {

// Makes `outputs` the only outputs in `folder`. Files are named by position, since an output's own
// name need not be a valid file name.
absl::Status SaveOutputs(std::span<const HostValue> outputs, const std::filesystem::path& folder,
                         Session& session);

}  // namespace heddle::cli
