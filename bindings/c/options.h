#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "heddle/heddle.h"

namespace heddle::c_api {

// Fails if the array, a name or a value is null.
absl::StatusOr<std::span<const HeddleOption>> CheckOptions(const HeddleOption* options,
                                                           size_t count);

// Reads "on" or "off".
absl::StatusOr<bool> ParseSwitch(const HeddleOption& option);

// `known` lists the options that the function has.
absl::Status UnknownOption(const HeddleOption& option, std::string_view known);

}  // namespace heddle::c_api
