// Digests of what a compiled program depends on.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace heddle {

// 128 bits in hexadecimal. It tells apart what differs by chance, and is no defence against
// forgery.
inline constexpr size_t kDigestLength = 32;
std::string Digest(std::string_view bytes);
// Lists differ even if their parts are the same end to end.
std::string DigestList(std::span<const std::string> parts);

// Of this CPU's model and features, Heddle's libraries, and the plugins in `plugin_folders`. It
// opens none of them.
absl::StatusOr<std::string> DigestMachineAndBuild(std::span<const std::string> plugin_folders);

}  // namespace heddle
