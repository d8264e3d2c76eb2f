#include "bindings/c/options.h"

#include "absl/status/status_macros.h"
#include "bindings/c/errors.h"

namespace heddle::c_api {

absl::StatusOr<std::span<const HeddleOption>> CheckOptions(const HeddleOption* options,
                                                           size_t count) {
  ABSL_RETURN_IF_ERROR(CheckNotNull({{"options", options, count}}));
  for (size_t i = 0; i < count; ++i) {
    if (options[i].name == nullptr || options[i].value == nullptr) {
      return Invalid("option ", i, " has a null name or value");
    }
  }
  return std::span(options, count);
}

absl::StatusOr<bool> ParseSwitch(const HeddleOption& option) {
  const std::string_view value = option.value;
  if (value == "on" || value == "off") return value == "on";
  return Invalid("--", option.name, " ", value, ": write on or off");
}

absl::Status UnknownOption(const HeddleOption& option, std::string_view known) {
  return Invalid("there is no option \"", option.name, "\". The options are: ", known);
}

}  // namespace heddle::c_api
