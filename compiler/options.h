// The options that say what to make of a model. The command line and the C API both read them here,
// so a new one is one more entry in options.cc.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cache.h"
#include "compiler/compiler.h"
#include "plugins/importer.h"

namespace heddle {

// As the user spells it, without the dashes.
struct Option {
  std::string name;
  std::string value;
};

struct ModelOptions {
  ImportOptions import;
  CompileOptions compile;
  std::set<std::string> weights;  // Those of `import.replaceable` that the model must have.
  std::optional<std::string> side_folder;  // In place of the model's own.
  std::optional<std::string> calibration;  // A folder of data sets.
  std::vector<std::string> plugin_path;
  CacheOptions cache;
  std::vector<Option> of_program;  // Those that the program depends on, in a canonical order.

  bool quantizes() const;
  // Gives a pass an option that no user did.
  void Tell(const std::string& name, const std::string& value);
};

struct OptionDef {
  enum class Affects : uint8_t { kProgram, kPlugins, kThreads, kCache };

  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  Affects affects;
  bool repeats;
  absl::Status (*apply)(const std::string& value, ModelOptions& options);
};

std::span<const OptionDef> OptionDefs();

// Fills in the defaults too, some of which come from the environment.
absl::StatusOr<ModelOptions> ParseOptions(std::span<const Option> given);

}  // namespace heddle
