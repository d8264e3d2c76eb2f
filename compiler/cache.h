// The compile cache, a folder of files that are named by digests:
//
//   KEY.sides     The names of the model's side files, such as ONNX's external data, if it has any.
//   KEY2.heddle   One variant of the model. KEY2 covers KEY and the contents of those side files.
//
// Every file is written whole and renamed, and is only ever right for its name, so processes share
// the folder without locks. Nothing here fails: at worst, the model is compiled again.

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/source.h"
#include "runtime/format/program.h"

namespace heddle {

struct CacheOptions {
  std::string folder;         // Empty for no cache.
  bool is_asked_for = false;  // By the caller, and not only by default.
  int64_t limit_bytes = int64_t{4} << 30;
};

// The place in the cache of one compilation.
class CacheEntry {
 public:
  // `key` is a digest of all that the program depends on, but for the side files of `source`.
  CacheEntry(CacheOptions options, std::string key, Source& source);

  // Returns nothing if the entry is missing or damaged.
  std::optional<runtime::Program> Find() const;

  // Stores the program that was compiled from these side files, and then removes the least recently
  // used files until the folder is within its limit.
  using Names = std::set<std::string>;
  void Store(const runtime::Program& program, const Names& side_files) const;

 private:
  std::filesystem::path NamesPath() const;
  absl::StatusOr<std::filesystem::path> ProgramPath(const Names& side_files) const;
  absl::StatusOr<runtime::Program> Read() const;
  absl::Status Write(const runtime::Program& program, const Names& side_files) const;

  CacheOptions options_;
  std::string key_;
  Source& source_;
};

}  // namespace heddle
