// Tells the formats of files.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/invalid.h"
#include "compiler/plugin_set.h"

namespace heddle {

inline std::string Extension(const std::string& path) {
  return absl::AsciiStrToLower(std::filesystem::path(path).extension().string());
}

// `known` are the extensions that need no plugin.
inline absl::Status UnknownFormat(const std::string& path, std::string_view what,
                                  std::vector<std::string> known, const PluginSet& plugins,
                                  std::vector<std::string> ImporterDef::* extensions) {
  for (const ImporterDef* importer : plugins.importers()) {
    known.insert(known.end(), (importer->*extensions).begin(), (importer->*extensions).end());
  }
  return Invalid(path, ": no plugin reads a ", what, " in this format. The known ones are ",
                 absl::StrJoin(known, ", "),
                 "; `heddle plugins` lists the importers that are installed.");
}

}  // namespace heddle
