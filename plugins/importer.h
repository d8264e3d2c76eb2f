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
#include "base/file.h"
#include "base/specialization.h"
#include "base/value.h"
#include "ir/graph.h"
#include "ir/ops/registry.h"
#include "plugins/table.h"

namespace heddle {

// Gives a file that holds part of a model (plugins/side_files.h), by the model's name for it.
using ReadSideFile = std::function<absl::StatusOr<MappedFile>(const std::string& name)>;

// The one choice for all of the places where an empty tensor would change what a node means. Where
// it is 1, each takes a slower form that is right either way, and needs no guard.
inline constexpr char kEmptinessMatters[] = "whether an empty tensor changes what a node does";

// The ranks from 0 to below this are worth compiling for in advance.
inline constexpr int kLikelyRanks = 6;

struct ImportOptions {
  // Values for symbolic dimensions of the model's inputs.
  std::map<std::string, int64_t> fixed_dims;
  // Hints for others. The compiler applies these to what the importer returns.
  std::map<std::string, ir::SizeHint> hinted_dims;
  // Ranks for inputs that declare none.
  std::map<std::string, int> fixed_ranks;
  // The inputs that will be state, as patterns in which a `*` stands for any text. If there are
  // any, dimensions that have one name must be equal. Otherwise that is only likely.
  std::vector<std::string> state_inputs;
  // What to compile for, where the model leaves that open.
  Specialization specialization;
  // If set, it receives what the module takes for granted, and the module may be a stub.
  Speculation* speculation = nullptr;
  // The weights with these names become replaceable (ir::Input::initial), and follow the model's
  // own inputs. A name that is no weight's is passed over.
  std::set<std::string> replaceable;
  // If set, a node that the format does not define may name one of these ops.
  const ir::OpRegistry* ops = nullptr;
  // If set, it receives the name of each of the model's nodes, even one that leaves no trace in
  // the module.
  std::vector<std::string>* source_nodes = nullptr;
  // If this is not set, side files are mapped from the model's folder.
  ReadSideFile read_side_file;
};

struct ImporterDef {
  const char* name;
  std::vector<std::string> model_extensions;  // With the dot.
  // Whether a file starts as a model does, whatever its name.
  bool (*recognizes)(std::string_view contents);
  // `path` names the model and locates its side files, but need not exist: read `contents`.
  absl::StatusOr<ir::Module> (*import_model)(const std::filesystem::path& path,
                                             std::string_view contents,
                                             const ImportOptions& options);
  std::vector<std::string> tensor_extensions;
  // `kind` is what the model expects, for a format whose files do not say what they hold.
  absl::StatusOr<HostValue> (*import_value)(const std::filesystem::path& path,
                                            ValueKind kind) = nullptr;
  absl::Status (*export_value)(const HostValue& value, const std::filesystem::path& path) = nullptr;
};

inline HeddlePluginEntry Entry(const ImporterDef& def) {
  return {kHeddleEntryImporter, def.name, &def};
}

}  // namespace heddle
