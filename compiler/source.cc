#include "compiler/source.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "compiler/fingerprint.h"
#include "compiler/test_folder.h"
#include "plugins/side_files.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

// A copy of a larger file might not fit in memory beside the weights that are packed from it.
constexpr int64_t kMostCopiedBytes = int64_t{2} << 30;
// A source up to this size stays in memory, so that its files may be temporary ones.
constexpr int64_t kMostKeptBytes = int64_t{32} << 20;

absl::Status Changed(const std::string& path) {
  return absl::UnavailableError(absl::StrCat(
      path, ": the file has changed since the model was opened. Open the model again."));
}

}  // namespace

absl::StatusOr<Source> Source::Open(const std::string& name) {
  Source source;
  source.name_ = source.path_ = name;
  if (IsFolder(name)) {
    ABSL_ASSIGN_OR_RETURN(source.path_, FindModel(name));
  }
  File& file = source.files_[kModel];
  ABSL_RETURN_IF_ERROR(Load(source.path_, file));
  file.path = fs::absolute(source.path_);
  source.side_folder_ = fs::path(file.path).parent_path();
  return source;
}

Source Source::InMemory(const std::string& name, MappedFile contents) {
  Source source;
  source.name_ = source.path_ = name;
  source.files_[kModel].contents = std::move(contents);
  if (fs::path(name).has_parent_path()) source.set_side_folder(fs::path(name).parent_path());
  return source;
}

void Source::set_side_folder(const std::string& folder) { side_folder_ = fs::absolute(folder); }

absl::Status Source::Load(const std::string& path, File& file) {
  ABSL_ASSIGN_OR_RETURN(file.stamp, StampOf(path));
  ABSL_ASSIGN_OR_RETURN(MappedFile contents,
                        file.stamp.bytes > kMostCopiedBytes ? MapFile(path) : ReadFile(path));
  if (file.digest && file.digest != Digest(contents.view())) return Changed(path);
  file.contents = std::move(contents);
  return absl::OkStatus();
}

absl::StatusOr<MappedFile> Source::Read(const std::string& name) {
  File& file = files_.at(name);
  if (!file.contents) ABSL_RETURN_IF_ERROR(Load(file.path, file));
  return *file.contents;
}

absl::StatusOr<MappedFile> Source::ReadSideFile(const std::string& name) {
  if (name == kModel) return Invalid("its external data has no location");
  if (files_.contains(name)) return Read(name);
  if (!side_folder_) {
    return Invalid("its data is in the file \"", name,
                   "\", but the model was given as bytes, and so has no folder. Name one with the "
                   "option external-data");
  }
  File file;
  ABSL_ASSIGN_OR_RETURN(file.path, FindSideFile(files_.at(kModel).path, *side_folder_, name));
  // A model may spell one file's name in many ways.
  const auto same =
      std::ranges::find(files_, file.path, [](const auto& entry) { return entry.second.path; });
  if (same != files_.end()) file = same->second;
  if (!file.contents)
    ABSL_RETURN_IF_ERROR(Load(file.path, file)).SetPrepend() << "its external data: ";
  return *files_.emplace(name, std::move(file)).first->second.contents;
}

absl::StatusOr<std::string> Source::DigestOf(const std::string& name) {
  if (const auto known = files_.find(name); known != files_.end() && known->second.digest) {
    return *known->second.digest;
  }
  ABSL_ASSIGN_OR_RETURN(const MappedFile contents, name == kModel ? Read() : ReadSideFile(name));
  return files_.at(name).digest.emplace(Digest(contents.view()));
}

std::vector<std::string> Source::paths() const {
  std::vector<std::string> paths;
  for (const auto& [name, file] : files_) {
    if (!file.path.empty()) paths.push_back(file.path);
  }
  return paths;
}

absl::Status Source::CheckUnchanged() const {
  for (const auto& [name, file] : files_) {
    if (!file.contents || !file.contents->is_paged_in_on_demand) continue;
    // A mapping keeps a file that has been removed, or that another has replaced.
    const FileStamp now = StampOf(file.path).value_or(file.stamp);
    if (now.inode == file.stamp.inode && now != file.stamp) return Changed(file.path);
  }
  return absl::OkStatus();
}

absl::Status Source::Release() {
  int64_t bytes = 0;
  for (const auto& [name, file] : files_) bytes += file.stamp.bytes;
  for (auto& [name, file] : files_) {
    if (file.path.empty()) {
      ABSL_ASSIGN_OR_RETURN(file.contents, Owned(*file.contents));
    } else if (bytes > kMostKeptBytes) {
      ABSL_RETURN_IF_ERROR(DigestOf(name).status());
      file.contents.reset();
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSpares(const std::vector<std::string>& read, const std::string& output) {
  for (const std::string& path : read) {
    if (std::error_code error; !fs::equivalent(path, output, error)) continue;
    return Invalid(output,
                   ": the output would replace the model or an input. Choose another name.");
  }
  return absl::OkStatus();
}

}  // namespace heddle
