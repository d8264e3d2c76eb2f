#pragma once

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace heddle {

// The status of a user's mistake. Its message is `parts`, end to end.
template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

}  // namespace heddle
