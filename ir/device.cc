#include "ir/device.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace heddle::ir {

absl::StatusOr<Target> Target::Parse(std::string_view text) {
  const auto malformed = [&](std::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("target \"", text, "\": ", why, ". Write KIND[:KEY=VALUE,...]."));
  };
  const auto [kind, options] =
      std::pair<std::string, std::string_view>(absl::StrSplit(text, absl::MaxSplits(':', 1)));
  if (kind.empty()) return malformed("the kind is missing");
  Target target = {.kind = kind};
  for (const std::string_view option : absl::StrSplit(options, ',', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> entry =
        absl::StrSplit(option, absl::MaxSplits('=', 1));
    if (entry.first.empty() || entry.second.empty()) {
      return malformed(absl::StrCat("\"", option, "\" is not KEY=VALUE"));
    }
    if (!target.options.insert(entry).second) {
      return malformed(absl::StrCat("\"", entry.first, "\" is given twice"));
    }
  }
  return target;
}

std::string Target::ToString() const {
  if (options.empty()) return kind;
  return absl::StrCat(kind, ":", absl::StrJoin(options, ",", absl::PairFormatter("=")));
}

std::optional<VirtualDevice> Join(const VirtualDevice& a, const VirtualDevice& b) {
  const auto clash = [](const auto& x, const auto& y) { return x && y && x != y; };
  if (clash(a.type, b.type) || clash(a.ordinal, b.ordinal) || clash(a.target, b.target) ||
      clash(a.scope, b.scope)) {
    return std::nullopt;
  }
  return WithDefaults(a, b);
}

VirtualDevice WithDefaults(VirtualDevice device, const VirtualDevice& defaults) {
  if (device.type && defaults.type && device.type != defaults.type) return device;
  if (!device.type) device.type = defaults.type;
  if (!device.ordinal) device.ordinal = defaults.ordinal;
  if (!device.target) device.target = defaults.target;
  if (!device.scope) device.scope = defaults.scope;
  return device;
}

std::string ToString(const VirtualDevice& device) {
  std::string text = device.type.value_or("any device");
  if (device.ordinal) absl::StrAppend(&text, ":", *device.ordinal);
  if (device.target) absl::StrAppend(&text, " (", device.target->ToString(), ")");
  if (device.scope) absl::StrAppend(&text, " in scope \"", *device.scope, "\"");
  return text;
}

}  // namespace heddle::ir
