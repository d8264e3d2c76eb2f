// Puts a solved placement into words for the user.

#pragma once

#include "absl/status/status.h"
#include "passes/placement/survey.h"
#include "plugins/pass_context.h"

namespace heddle::placement {

// Fails, with the sizes, if `assignment` needs more memory than a device has.
absl::Status CheckRoom(const Problem& problem, const Assignment& assignment,
                       const PassContext& context);

// Adds to the context's decisions. A pinned node keeps any reason that it has there.
void RecordDecisions(const Survey& survey, const Assignment& assignment, PassContext& context);

}  // namespace heddle::placement
