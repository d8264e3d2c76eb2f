// Loads the models that users name, in any format that a plugin reads. Every error starts with the
// path of the file.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compiler.h"
#include "compiler/options.h"
#include "compiler/plugin_set.h"
#include "compiler/source.h"
#include "ir/graph.h"
#include "runtime/exec/variants.h"

namespace heddle {

struct LoadedModel {
  std::shared_ptr<runtime::Variants> variants;
  // These two are of the first variant.
  std::vector<std::string> warnings;
  std::shared_ptr<const CompilationRecord> record;
  std::vector<std::string> source_paths;  // What saving it must not replace.
  // If the target lists several CPUs, the variants for each, the best first. Those of the best that
  // this machine has are also `variants`.
  std::vector<std::shared_ptr<runtime::Variants>> builds;
};

// Reads text IR, or a file that an importer reads. The model may use the plugins' ops.
absl::StatusOr<ir::Module> LoadModule(Source& source, const PluginSet& plugins,
                                      const ImportOptions& options);

// Compiles either of those, unless the cache has it, or reads a compiled file. Only compiling loads
// the plugins. If other inputs may call for other variants, the model keeps its source.
absl::StatusOr<LoadedModel> LoadModel(Source source, const std::shared_ptr<LazyPlugins>& plugins,
                                      const ModelOptions& options);

}  // namespace heddle
