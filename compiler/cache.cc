#include "compiler/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "compiler/fingerprint.h"
#include "glog/logging.h"
#include "runtime/format/program_file.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNamesExtension = ".sides";
constexpr std::string_view kProgramExtension = ".heddle";
constexpr std::string_view kEndOfName("\0", 1);

// The user may have named a folder that holds other files too. A killed writer's temporary counts.
bool IsOurs(std::string_view name) {
  if (name.find_first_not_of("0123456789abcdef") != kDigestLength) return false;
  name.remove_prefix(kDigestLength);
  return name.starts_with(kNamesExtension) || name.starts_with(kProgramExtension);
}

void MarkUsed(const fs::path& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

// Other processes may be adding and removing files meanwhile. One that has a file mapped keeps it.
void Trim(const fs::path& folder, int64_t limit_bytes) {
  struct File {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) {
    if (!IsOurs(it->path().filename().native())) continue;
    File file = {it->last_write_time(error), static_cast<int64_t>(it->file_size(error)), *it};
    if (!error) files.push_back(std::move(file));
  }
  std::ranges::sort(files, std::ranges::greater(), &File::used);
  for (int64_t total = 0; const File& file : files) {
    total += file.bytes;
    if (total > limit_bytes) fs::remove(file.path, error);
  }
}

// It holds native code, so only its owner may write to it.
absl::Status MakeFolder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  return absl::ErrnoToStatus(error.value(), folder.native());
}

}  // namespace

CacheEntry::CacheEntry(CacheOptions options, std::string key, Source& source)
    : options_(std::move(options)), key_(std::move(key)), source_(source) {}

std::optional<runtime::Program> CacheEntry::Find() const {
  absl::StatusOr<runtime::Program> program = Read();
  VLOG(1) << (program.ok() ? "found in the cache" : "not in the cache: ")
          << program.status().message();
  return program.ok() ? std::optional(*std::move(program)) : std::nullopt;
}

void CacheEntry::Store(const runtime::Program& program, const Names& side_files) const {
  const absl::Status written = Write(program, side_files);
  VLOG_IF(1, !written.ok()) << "not added to the cache: " << written.message();
  Trim(options_.folder, options_.limit_bytes);
}

fs::path CacheEntry::NamesPath() const {
  return fs::path(options_.folder) / absl::StrCat(key_, kNamesExtension);
}

absl::StatusOr<fs::path> CacheEntry::ProgramPath(const Names& side_files) const {
  std::vector<std::string> parts = {key_};
  for (const std::string& name : side_files) {
    parts.push_back(name);
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), source_.DigestOf(name));
  }
  return fs::path(options_.folder) / absl::StrCat(DigestList(parts), kProgramExtension);
}

// If the names are missing or damaged, they lead to a program that was never stored.
absl::StatusOr<runtime::Program> CacheEntry::Read() const {
  Names side_files;
  if (const absl::StatusOr<MappedFile> names = ReadFile(NamesPath()); names.ok()) {
    side_files = absl::StrSplit(names->view(), '\0', absl::SkipEmpty());
  }
  ABSL_ASSIGN_OR_RETURN(const fs::path path, ProgramPath(side_files));
  // Nothing writes to an entry, so processes can share a mapping of it.
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  ABSL_ASSIGN_OR_RETURN(runtime::Programs programs, runtime::ReadPrograms(file),
                        _.SetPrepend() << path.string() << ": ");
  MarkUsed(path);
  MarkUsed(NamesPath());
  return std::move(programs.front());
}

absl::Status CacheEntry::Write(const runtime::Program& program, const Names& side_files) const {
  ABSL_ASSIGN_OR_RETURN(const fs::path path, ProgramPath(side_files));
  ABSL_RETURN_IF_ERROR(
      runtime::WritePrograms({&program, 1}, [&](runtime::Pieces pieces) -> absl::Status {
        int64_t bytes = 0;
        for (const std::string_view piece : pieces) bytes += std::ssize(piece);
        if (bytes > options_.limit_bytes)
          return absl::ResourceExhaustedError("it is over the limit");
        ABSL_RETURN_IF_ERROR(MakeFolder(options_.folder));
        return WriteFileAtomically(path, pieces);
      }));
  if (side_files.empty()) return absl::OkStatus();
  std::vector<std::string_view> names;
  for (const std::string& name : side_files) names.insert(names.end(), {name, kEndOfName});
  return WriteFileAtomically(NamesPath(), names);
}

}  // namespace heddle
