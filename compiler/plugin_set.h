#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "ir/op.h"
#include "ir/ops/registry.h"
#include "plugins/driver.h"
#include "plugins/host_function.h"
#include "plugins/importer.h"
#include "plugins/loader.h"
#include "plugins/sdk.h"

namespace heddle {

// The compiler's view of the loaded plugins: their entries by type, in the order of the search.
class PluginSet {
 public:
  // Searches `folders`, then HEDDLE_PLUGIN_PATH, then the installation. A broken plugin is left out
  // and recorded in errors(), and the others still load.
  static absl::StatusOr<PluginSet> Load(std::span<const std::string> folders = {});
  explicit PluginSet(LoadedPlugins loaded);

  const std::vector<LoadedPlugin>& plugins() const { return plugins_; }
  const std::vector<PluginLoadError>& errors() const { return errors_; }
  // All of errors() as one status.
  absl::Status status() const;

  const ir::OpRegistry& ops() const { return ops_; }
  const std::vector<const PassDef*>& passes() const { return passes_; }
  const std::vector<const TargetDef*>& targets() const { return targets_; }
  const std::vector<const ImporterDef*>& importers() const { return importers_; }

  // These return null if no plugin provides one. An extension includes its dot.
  const PassDef* FindPass(std::string_view name) const;
  const TargetDef* FindTarget(std::string_view name) const;
  const HeddleDriver* FindDriver(std::string_view name) const;
  const ImporterDef* FindModelImporter(std::string_view extension) const;
  const ImporterDef* FindTensorImporter(std::string_view extension) const;

 private:
  absl::Status Add(const LoadedPlugin& plugin);

  std::vector<LoadedPlugin> plugins_;
  std::vector<PluginLoadError> errors_;
  ir::OpRegistry ops_;
  std::vector<const PassDef*> passes_;
  std::vector<const TargetDef*> targets_;
  std::vector<const ImporterDef*> importers_;
};

// Loads the plugins when they are first needed, which for a compiled file may be never. Threads may
// share it.
class LazyPlugins {
 public:
  explicit LazyPlugins(std::vector<std::string> folders) : folders_(std::move(folders)) {}

  // Fails if any plugin is broken, since going on without it could quietly change the result.
  absl::StatusOr<const PluginSet*> Get();

 private:
  std::vector<std::string> folders_;
  std::mutex mutex_;
  std::optional<PluginSet> plugins_;
};

}  // namespace heddle
