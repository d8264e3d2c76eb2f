// The interface of an importer, which reads the files of one model format.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "ir/op.h"
#include "runtime/value.h"

namespace heddle {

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
};

struct ImporterDef {
  const char* name;
  std::vector<std::string> model_extensions;  // With the dot.
  absl::StatusOr<ir::Module> (*import_model)(const std::filesystem::path& path,
                                             const ImportOptions& options);
  std::vector<std::string> tensor_extensions;
  // `kind` is what the model expects, for a format whose files do not say what they hold.
  absl::StatusOr<runtime::Value> (*import_value)(const std::filesystem::path& path,
                                                 runtime::ValueKind kind) = nullptr;
  absl::Status (*export_value)(const runtime::Value& value,
                               const std::filesystem::path& path) = nullptr;
};

}  // namespace heddle
