// Finds and opens plugins:
//
//   ABSL_ASSIGN_OR_RETURN(auto folders, PluginSearchPath(options.plugin_path));
//   const LoadedPlugins loaded = LoadPlugins(folders, HEDDLE_SDK_STAMP);

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "plugins/table.h"

namespace heddle {

struct LoadedPlugin {
  std::string name;
  std::string file;
  std::span<const HeddlePluginEntry> entries;  // Valid for good.
};

struct PluginLoadError {
  std::string file;
  std::string message;  // Starts with the file, and gives the cause and the remedy.
};

struct LoadedPlugins {
  std::vector<LoadedPlugin> plugins;
  std::vector<PluginLoadError> errors;
};

// The file, with no links in its path, of the loaded library that holds `address`.
std::string LibraryOf(const void* address);

// The folder of the built-in plugins: `heddle_plugins`, beside libheddle_runtime.so.
std::string InstalledPluginFolder();

// Returns `folders`, then those in HEDDLE_PLUGIN_PATH, then the installation's. An empty name is
// dropped rather than taken for the working directory. Fails if one of `folders` does not exist.
absl::StatusOr<std::vector<std::string>> PluginSearchPath(std::span<const std::string> folders);

// Every `*.so` in `folder`, by name. A folder that does not exist has none.
absl::StatusOr<std::vector<std::string>> PluginFiles(const std::string& folder);

// Loads the PluginFiles of exactly these folders, in order. A plugin with C++ entries must carry
// `sdk_stamp`. A plugin that is broken, or repeats the name of an earlier plugin or entry, is left
// out whole and recorded in `errors`.
LoadedPlugins LoadPlugins(std::span<const std::string> folders, std::string_view sdk_stamp);
// The same for running only. It does not open the plugins that link libheddle_core.so.
LoadedPlugins LoadRuntimePlugins(std::span<const std::string> folders);

// All of `errors` as one status.
absl::Status ToStatus(std::span<const PluginLoadError> errors);

// Returns the definition of an entry, or null.
const void* FindEntry(std::span<const LoadedPlugin> plugins, HeddleEntryKind kind,
                      std::string_view name);

// Such as "op" or "host function". A kind from a later release is "unknown".
std::string_view EntryKindName(uint32_t kind);

}  // namespace heddle
