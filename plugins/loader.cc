#include "plugins/loader.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

constexpr char kCoreSoname[] = "libheddle_core.so";
constexpr std::string_view kRebuild = "Rebuild the plugin against this Heddle.";

template <typename... Parts>
absl::Status Broken(const Parts&... parts) {
  return absl::FailedPreconditionError(absl::StrCat(parts...));
}

template <typename T>
bool ReadAt(std::ifstream& file, uint64_t offset, T& value) {
  file.seekg(static_cast<std::streamoff>(offset));
  return file.read(reinterpret_cast<char*>(&value), sizeof(value)).good();
}

// dlopen maps segments without looking at the file's size, and then dies of SIGBUS.
absl::Status CheckLibraryIsWhole(const fs::path& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  if (error) return Broken("cannot open the file: ", error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot open the file");

  const absl::Status truncated = Broken("the library is truncated. Reinstall or remove it.");
  Elf64_Ehdr header = {};
  const bool has_header = ReadAt(file, 0, header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return Broken("not a shared library. Remove it from the plugin folder.");
  }
  if (!has_header) return truncated;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Broken("not a 64-bit library. ", kRebuild);

  const auto fits = [size](uint64_t offset, uint64_t bytes) {
    return offset <= size && bytes <= size - offset;
  };
  if (!fits(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize)) return truncated;
  for (uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment;
    if (!ReadAt(file, header.e_phoff + i * sizeof(segment), segment) ||
        !fits(segment.p_offset, segment.p_filesz)) {
      return truncated;
    }
  }
  return absl::OkStatus();
}

// Whether the library's dynamic section names the core. A damaged one names nothing.
bool LinksTheCore(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header;
  if (!ReadAt(file, 0, header)) return false;
  const auto read_section = [&](uint64_t index, Elf64_Shdr& section) {
    return index < header.e_shnum &&
           ReadAt(file, header.e_shoff + index * sizeof(section), section);
  };
  Elf64_Shdr dynamic;
  for (uint64_t i = 0;; ++i) {
    if (!read_section(i, dynamic)) return false;
    if (dynamic.sh_type == SHT_DYNAMIC) break;
  }
  Elf64_Shdr strings;
  if (!read_section(dynamic.sh_link, strings)) return false;
  Elf64_Dyn entry;
  for (uint64_t at = dynamic.sh_offset; ReadAt(file, at, entry) && entry.d_tag != DT_NULL;
       at += sizeof(entry)) {
    char name[sizeof(kCoreSoname)];
    if (entry.d_tag == DT_NEEDED && ReadAt(file, strings.sh_offset + entry.d_un.d_val, name) &&
        std::ranges::equal(name, kCoreSoname)) {
      return true;
    }
  }
  return false;
}

absl::StatusOr<const HeddlePluginTable*> OpenTable(const fs::path& path) {
  ABSL_RETURN_IF_ERROR(CheckLibraryIsWhole(path));
  // Binding now turns a missing function into a load error instead of a crash at its first call.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Broken("cannot load the library: ", dlerror(), ". ", kRebuild);
  auto* get_table =
      reinterpret_cast<decltype(&heddle_plugin_table)>(dlsym(library, "heddle_plugin_table"));
  if (get_table == nullptr) {
    return Broken(
        "not a Heddle plugin: it lacks the symbol heddle_plugin_table. Export that "
        "function, or remove the file from the plugin folder.");
  }
  const HeddlePluginTable* table = get_table();
  if (table == nullptr) return Broken("heddle_plugin_table returned no table. ", kRebuild);
  return table;
}

bool IsCppEntry(const HeddlePluginEntry& entry) {
  return entry.kind >= kHeddleEntryOp && entry.kind <= kHeddleEntryTarget;
}

absl::Status CheckTable(const HeddlePluginTable& table, std::optional<std::string_view> sdk_stamp) {
  if (table.abi_version != kHeddlePluginAbiVersion) {
    return Broken("the plugin has ABI version ", table.abi_version, ", but this Heddle needs ",
                  int{kHeddlePluginAbiVersion}, ". ", kRebuild);
  }
  constexpr size_t kRequiredBytes = offsetof(HeddlePluginTable, entries) + sizeof(void*);
  if (table.size < kRequiredBytes || table.name == nullptr ||
      (table.entries == nullptr && table.entry_count > 0)) {
    return Broken("the plugin's registration table is incomplete. ", kRebuild);
  }
  const std::span entries(table.entries, table.entry_count);
  for (const HeddlePluginEntry& entry : entries) {
    if (entry.name == nullptr || entry.definition == nullptr) {
      return Broken("an entry of the plugin has no name or no definition. ", kRebuild);
    }
  }
  const std::string_view stamp = table.sdk_stamp == nullptr ? "none" : table.sdk_stamp;
  if (sdk_stamp && stamp != sdk_stamp && std::ranges::any_of(entries, IsCppEntry)) {
    return Broken("the plugin was built with another SDK or toolchain (stamp ", stamp,
                  ", but this Heddle has ", *sdk_stamp, "). ", kRebuild);
  }
  return absl::OkStatus();
}

class Loader {
 public:
  // Without a stamp, it loads for the runtime, which uses no C++ entries.
  explicit Loader(std::optional<std::string_view> sdk_stamp) : sdk_stamp_(sdk_stamp) {}

  LoadedPlugins Load(std::span<const std::string> folders) && {
    for (const std::string& folder : folders) {
      const absl::StatusOr<std::vector<std::string>> files = PluginFiles(folder);
      Record(folder, files.status());
      if (!files.ok()) continue;
      for (const std::string& file : *files) {
        if (IsFirstVisit(file) && (sdk_stamp_ || !LinksTheCore(file))) Record(file, LoadFile(file));
      }
    }
    return std::move(result_);
  }

 private:
  void Record(const std::string& file, const absl::Status& status) {
    if (!status.ok()) result_.errors.push_back({file, absl::StrCat(file, ": ", status.message())});
  }

  // A file may be reached again through a repeated folder or a link.
  bool IsFirstVisit(const fs::path& file) {
    for (const fs::path& earlier : visited_) {
      std::error_code ignored;
      if (file == earlier || fs::equivalent(file, earlier, ignored)) return false;
    }
    visited_.push_back(file);
    return true;
  }

  absl::Status LoadFile(const fs::path& file) {
    ABSL_ASSIGN_OR_RETURN(const HeddlePluginTable* table, OpenTable(file));
    ABSL_RETURN_IF_ERROR(CheckTable(*table, sdk_stamp_));
    LoadedPlugin plugin = {table->name, file, {table->entries, table->entry_count}};
    ABSL_RETURN_IF_ERROR(ClaimNames(plugin));
    result_.plugins.push_back(std::move(plugin));
    return absl::OkStatus();
  }

  // Claims all of the plugin's names or none.
  absl::Status ClaimNames(const LoadedPlugin& plugin) {
    std::vector<Name> names = {{kPluginItself, plugin.name}};
    for (const HeddlePluginEntry& entry : plugin.entries)
      names.emplace_back(entry.kind, entry.name);

    std::map<Name, std::string> claims;
    for (const Name& name : names) {
      const auto owner = owners_.find(name);
      if (owner == owners_.end() && claims.emplace(name, plugin.file).second) continue;
      return Broken("duplicate ",
                    name.first == kPluginItself ? "plugin" : EntryKindName(name.first), " name \"",
                    name.second, "\": it is already registered by ",
                    owner == owners_.end() ? plugin.file : owner->second,
                    ". Remove or rename one of the two.");
    }
    owners_.merge(claims);
    return absl::OkStatus();
  }

  using Name = std::pair<int64_t, std::string>;  // An entry's kind and name.
  static constexpr int64_t kPluginItself = -1;

  std::optional<std::string_view> sdk_stamp_;
  std::vector<fs::path> visited_;
  std::map<Name, std::string> owners_;  // The file that registered each name.
  LoadedPlugins result_;
};

}  // namespace

std::string LibraryOf(const void* address) {
  Dl_info library;
  CHECK(dladdr(address, &library) != 0);
  std::error_code error;
  const fs::path resolved = fs::canonical(library.dli_fname, error);
  return error ? library.dli_fname : resolved.string();
}

std::string InstalledPluginFolder() {
  // Bazel reaches the runtime through symbolic links, but the plugins are beside the file itself.
  return fs::path(LibraryOf(kCoreSoname)).replace_filename("heddle_plugins");
}

absl::StatusOr<std::vector<std::string>> PluginSearchPath(std::span<const std::string> folders) {
  std::vector<std::string> path;
  for (const std::string& folder : folders) {
    if (folder.empty()) continue;
    if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
      return absl::NotFoundError(
          absl::StrCat(folder, ": no such plugin folder. Give a folder that holds .so files."));
    }
    path.push_back(folder);
  }
  if (const char* variable = std::getenv("HEDDLE_PLUGIN_PATH")) {
    for (std::string_view folder : absl::StrSplit(variable, ':', absl::SkipEmpty())) {
      path.emplace_back(folder);
    }
  }
  path.push_back(InstalledPluginFolder());
  return path;
}

absl::StatusOr<std::vector<std::string>> PluginFiles(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) {
    if (it->path().extension() == ".so") files.push_back(it->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return Broken("cannot list the plugin folder: ", error.message());
  }
  std::ranges::sort(files);
  return files;
}

LoadedPlugins LoadPlugins(std::span<const std::string> folders, std::string_view sdk_stamp) {
  return Loader(sdk_stamp).Load(folders);
}

LoadedPlugins LoadRuntimePlugins(std::span<const std::string> folders) {
  return Loader(std::nullopt).Load(folders);
}

absl::Status ToStatus(std::span<const PluginLoadError> errors) {
  if (errors.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrJoin(
      errors, "\n", [](std::string* out, const PluginLoadError& e) { *out += e.message; }));
}

const void* FindEntry(std::span<const LoadedPlugin> plugins, HeddleEntryKind kind,
                      std::string_view name) {
  for (const LoadedPlugin& plugin : plugins) {
    for (const HeddlePluginEntry& entry : plugin.entries) {
      if (entry.kind == kind && entry.name == name) return entry.definition;
    }
  }
  return nullptr;
}

std::string_view EntryKindName(uint32_t kind) {
  switch (kind) {
    case kHeddleEntryOp:
      return "op";
    case kHeddleEntryImporter:
      return "importer";
    case kHeddleEntryPass:
      return "pass";
    case kHeddleEntryTarget:
      return "target";
    case kHeddleEntryDriver:
      return "driver";
    case kHeddleEntryHostFunction:
      return "host function";
    default:
      return "unknown";
  }
}

}  // namespace heddle
