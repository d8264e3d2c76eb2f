// The compile cache, a folder of files that are named by digests:
//
//   KEY.sides      The names of the model's side files, such as ONNX's external data, if it has
//   any. KEY2.heddle    The compiled file. KEY2 covers KEY and the contents of those side files.
//
// Every file is written whole and renamed, and is only ever right for its name, so processes share
// the folder without locks. Nothing here fails: at worst, the model is compiled again.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/program.h"

namespace heddle {

struct CacheOptions {
  std::string folder;  // Empty for no cache.
  int64_t limit_bytes = int64_t{4} << 30;
};

// The place in the cache of one compilation.
class CacheEntry {
 public:
  // `key` is a digest of all that the program depends on, but for the side files, which are named
  // relative to `model_folder`.
  CacheEntry(CacheOptions options, std::string key, std::filesystem::path model_folder);

  // Returns nothing if the entry is missing or damaged.
  std::optional<runtime::Program> Find() const;

  // After a miss, report each side file that the importer reads, and then store the program. That
  // removes the least recently used files until the folder is within its limit.
  void AddSideFile(const std::string& name, std::string_view contents);
  void Store(const runtime::Program& program) const;

 private:
  using SideFiles = std::map<std::string, std::string>;  // Digests by name.

  std::filesystem::path NamesPath() const;
  std::filesystem::path ProgramPath(const SideFiles& side_files) const;
  absl::StatusOr<runtime::Program> Read() const;
  absl::Status Write(const runtime::Program& program) const;

  CacheOptions options_;
  std::string key_;
  std::filesystem::path model_folder_;
  SideFiles side_files_;
};

}  // namespace heddle
