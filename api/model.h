// Loads what users name: models and values, in any format that a plugin reads. Every error starts
// with the path of the file.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "api/compiler.h"
#include "api/options.h"
#include "api/plugin_set.h"
#include "ir/graph.h"
#include "plugins/importer.h"
#include "runtime/file.h"
#include "runtime/value.h"

namespace heddle {

struct ModelFile {
  std::string name;  // As the user gave it.
  std::string path;  // Its extension gives the format. The file need not exist.
  runtime::MappedFile contents;
};

// Opens a file, or the model of a test folder.
absl::StatusOr<ModelFile> OpenModel(const std::string& name);

// Reads text IR, or a file that an importer reads. The model may use the plugins' ops.
absl::StatusOr<ir::Module> LoadModule(const ModelFile& file, const PluginSet& plugins,
                                      ImportOptions options);

// Compiles either of those, unless the cache has it, or reads a compiled file. Only compiling loads
// the plugins.
absl::StatusOr<Compiled> LoadModel(const ModelFile& file, LazyPlugins& plugins,
                                   const ModelOptions& options);

// Read and write a `.npy` file, which needs no plugins and holds one tensor, or a file of an
// importer's. `kind` is what the model takes.
absl::StatusOr<runtime::Value> LoadValue(const std::string& path, runtime::ValueKind kind,
                                         LazyPlugins& plugins);
absl::Status SaveValue(const runtime::Value& value, const std::string& path, LazyPlugins& plugins);

}  // namespace heddle
