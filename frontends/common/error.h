// A model that breaks its format's rules is Invalid. These are the other errors.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/invalid.h"

namespace heddle::frontend {

// The model may be valid, but Heddle cannot run it.
template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Names a node in a message.
inline std::string DescribeNode(std::string_view name, std::string_view op) {
  return absl::StrCat("node \"", name, "\" (", op, ")");
}

// Says where an error happened.
inline absl::Status Within(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

}  // namespace heddle::frontend
