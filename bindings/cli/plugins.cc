#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "bindings/cli/commands.h"
#include "runtime/device/driver.h"

namespace heddle::cli {
namespace {

constexpr int kDescriptionColumn = 35;

// One line for each device.
absl::StatusOr<std::string> ListDevices(const HeddlePluginEntry& entry) {
  const auto* table = static_cast<const HeddleDriver*>(entry.definition);
  ABSL_ASSIGN_OR_RETURN(const auto driver, runtime::Driver::Wrap(entry.name, table));
  ABSL_ASSIGN_OR_RETURN(const int32_t count, driver.CountDevices());
  std::vector<std::string> lines;
  for (int32_t ordinal = 0; ordinal < count; ++ordinal) {
    ABSL_ASSIGN_OR_RETURN(const HeddleDeviceInfo info, driver.DescribeDevice(ordinal));
    lines.push_back(absl::StrFormat("Device %d: %s (%s%s%d MiB)", ordinal, info.name,
                                    info.architecture, info.architecture[0] ? ", " : "",
                                    info.memory_bytes >> 20));
  }
  return absl::StrJoin(lines, "\n" + std::string(kDescriptionColumn, ' '));
}

std::string Description(const HeddlePluginEntry& entry) {
  switch (entry.kind) {
    case kHeddleEntryOp:
      return std::string(static_cast<const ir::OpDef*>(entry.definition)->description);
    case kHeddleEntryPass: {
      const auto& pass = *static_cast<const PassDef*>(entry.definition);
      std::string text = pass.description;
      for (const PassOption& option : pass.options) {
        absl::StrAppend(&text, "\n", std::string(kDescriptionColumn, ' '), "Option ", option.name,
                        ": ", option.description);
      }
      return text;
    }
    case kHeddleEntryTarget:
      return static_cast<const TargetDef*>(entry.definition)->description;
    case kHeddleEntryImporter: {
      const auto& importer = *static_cast<const ImporterDef*>(entry.definition);
      std::string text =
          absl::StrCat("Reads models: ", absl::StrJoin(importer.model_extensions, " "));
      if (!importer.tensor_extensions.empty()) {
        absl::StrAppend(&text, "; tensors: ", absl::StrJoin(importer.tensor_extensions, " "));
      }
      return text;
    }
    case kHeddleEntryDriver: {
      const absl::StatusOr<std::string> devices = ListDevices(entry);
      return devices.ok() ? *devices
                          : absl::StrCat("No devices (", devices.status().message(), ")");
    }
    default:
      return "";
  }
}

}  // namespace

absl::Status PluginsCommand(Session& session) {
  ABSL_ASSIGN_OR_RETURN(const PluginSet set, PluginSet::Load(session.options().plugin_path));
  for (const LoadedPlugin& plugin : set.plugins()) {
    std::cout << plugin.name << " (" << plugin.file << ")\n";
    for (const HeddlePluginEntry& entry : plugin.entries) {
      std::cout << absl::StrFormat("  %-13s  %-16s  %s\n", EntryKindName(entry.kind), entry.name,
                                   Description(entry));
    }
  }
  for (const PluginLoadError& error : set.errors()) {
    std::cout << "not loaded (" << error.file << ")\n";
  }
  if (set.plugins().empty() && set.errors().empty()) {
    std::cerr << "heddle: warning: there are no plugins in " << InstalledPluginFolder()
              << ", so only compiled files can run\n";
  }
  return set.status();
}

}  // namespace heddle::cli
