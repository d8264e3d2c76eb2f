// Loads what users name: models and values, in any format that a plugin reads. Every error starts
// with the path of the file.

#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "api/compiler.h"
#include "api/plugin_set.h"
#include "ir/graph.h"
#include "plugins/importer.h"
#include "runtime/value.h"

namespace heddle {

// Values for symbolic dimensions of a model's inputs.
using FixedDims = std::map<std::string, int64_t>;

// Reads text IR, a file that an importer reads, or the model of a test folder. The model may use
// the plugins' ops.
absl::StatusOr<ir::Module> LoadModule(const std::string& path, const PluginSet& plugins,
                                      ImportOptions options);

// Compiles any of those, or reads a compiled file, which needs no plugins. A weight that a
// gradient is taken by becomes replaceable too.
absl::StatusOr<Compiled> LoadModel(const std::string& path, LazyPlugins& plugins,
                                   ImportOptions import, const CompileOptions& options);

// Read and write a `.npy` file, which needs no plugins and holds one tensor, or a file of an
// importer's. `kind` is what the model takes.
absl::StatusOr<runtime::Value> LoadValue(const std::string& path, runtime::ValueKind kind,
                                         LazyPlugins& plugins);
absl::Status SaveValue(const runtime::Value& value, const std::string& path, LazyPlugins& plugins);

}  // namespace heddle
