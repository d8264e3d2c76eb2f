#include "compiler/plugin_set.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "plugins/sdk_stamp.h"

namespace heddle {
namespace {

// The definitions of a plugin's entries of one kind.
template <typename Def>
std::vector<const Def*> Definitions(const LoadedPlugin& plugin, HeddleEntryKind kind) {
  std::vector<const Def*> found;
  for (const HeddlePluginEntry& entry : plugin.entries) {
    if (entry.kind == kind) found.push_back(static_cast<const Def*>(entry.definition));
  }
  return found;
}

template <typename Def>
void Append(const LoadedPlugin& plugin, HeddleEntryKind kind, std::vector<const Def*>& defs) {
  for (const Def* def : Definitions<Def>(plugin, kind)) defs.push_back(def);
}

template <typename Def, typename Predicate>
const Def* FindIf(const std::vector<const Def*>& defs, Predicate matches) {
  const auto it = std::ranges::find_if(defs, matches);
  return it == defs.end() ? nullptr : *it;
}

}  // namespace

absl::StatusOr<PluginSet> PluginSet::Load(std::span<const std::string> folders) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> search_path, PluginSearchPath(folders));
  return PluginSet(LoadPlugins(search_path, HEDDLE_SDK_STAMP));
}

PluginSet::PluginSet(LoadedPlugins loaded) : errors_(std::move(loaded.errors)) {
  for (const LoadedPlugin& plugin : loaded.plugins) {
    if (const absl::Status added = Add(plugin); !added.ok()) {
      errors_.push_back({plugin.file, absl::StrCat(plugin.file, ": ", added.message())});
    }
  }
}

absl::Status PluginSet::Add(const LoadedPlugin& plugin) {
  // The loader does not know the core's ops. If one clashes, none of the plugin's may stay.
  ir::OpRegistry ops = ops_;
  for (const ir::OpDef* op : Definitions<ir::OpDef>(plugin, kHeddleEntryOp)) {
    ABSL_RETURN_IF_ERROR(ops.Add(*op));
  }
  ops_ = std::move(ops);
  Append(plugin, kHeddleEntryPass, passes_);
  Append(plugin, kHeddleEntryTarget, targets_);
  Append(plugin, kHeddleEntryImporter, importers_);
  plugins_.push_back(plugin);
  VLOG(1) << "Loaded plugin " << plugin.name << " from " << plugin.file;
  return absl::OkStatus();
}

absl::Status PluginSet::status() const { return ToStatus(errors_); }

const PassDef* PluginSet::FindPass(std::string_view name) const {
  return FindIf(passes_, [&](const PassDef* pass) { return pass->name == name; });
}

const TargetDef* PluginSet::FindTarget(std::string_view name) const {
  return FindIf(targets_, [&](const TargetDef* target) { return target->name == name; });
}

const HeddleDriver* PluginSet::FindDriver(std::string_view name) const {
  return static_cast<const HeddleDriver*>(FindEntry(plugins_, kHeddleEntryDriver, name));
}

const ImporterDef* PluginSet::FindModelImporter(std::string_view extension) const {
  return FindIf(importers_, [&](const ImporterDef* importer) {
    return absl::c_linear_search(importer->model_extensions, extension);
  });
}

const ImporterDef* PluginSet::FindTensorImporter(std::string_view extension) const {
  return FindIf(importers_, [&](const ImporterDef* importer) {
    return absl::c_linear_search(importer->tensor_extensions, extension);
  });
}

absl::StatusOr<const PluginSet*> LazyPlugins::Get() {
  const std::scoped_lock lock(mutex_);
  if (!plugins_) {
    ABSL_ASSIGN_OR_RETURN(PluginSet loaded, PluginSet::Load(folders_));
    plugins_ = std::move(loaded);
  }
  ABSL_RETURN_IF_ERROR(plugins_->status());
  return &*plugins_;
}

}  // namespace heddle
