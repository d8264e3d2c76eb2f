// The interface of an importer, which reads the files of one model format. It is not part of the
// SDK.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "ir/op_registry.h"
#include "plugins/table.h"
#include "runtime/value.h"

namespace heddle {

// Hears of a file that holds part of a model. `name` is relative to the model's folder.
using OnSideFile = std::function<void(const std::string& name, std::string_view contents)>;

struct ImportOptions {
  // Values for symbolic dimensions of the model's inputs.
  std::map<std::string, int64_t> fixed_dims;
  // The weights with these names become replaceable (ir::Input::initial), and follow the model's
  // own inputs. A name that is no weight's is passed over.
  std::set<std::string> replaceable;
  // If set, a node that the format does not define may name one of these ops.
  const ir::OpRegistry* ops = nullptr;
  // If set, it receives the name of each of the model's nodes, even one that leaves no trace in
  // the module.
  std::vector<std::string>* source_nodes = nullptr;
  // Call it for each other file that is read, or the compile cache will miss a change to that file.
  OnSideFile on_side_file = [](const std::string&, std::string_view) {};
};

struct ImporterDef {
  const char* name;
  std::vector<std::string> model_extensions;  // With the dot.
  // `path` names the model and locates its side files, but need not exist: read `contents`.
  absl::StatusOr<ir::Module> (*import_model)(const std::filesystem::path& path,
                                             std::string_view contents,
                                             const ImportOptions& options);
  std::vector<std::string> tensor_extensions;
  // `kind` is what the model expects, for a format whose files do not say what they hold.
  absl::StatusOr<runtime::Value> (*import_value)(const std::filesystem::path& path,
                                                 runtime::ValueKind kind) = nullptr;
  absl::Status (*export_value)(const runtime::Value& value,
                               const std::filesystem::path& path) = nullptr;
};

inline HeddlePluginEntry Entry(const ImporterDef& def) {
  return {kHeddleEntryImporter, def.name, &def};
}

}  // namespace heddle
