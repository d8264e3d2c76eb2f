#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace heddle {

// A model's file and its side files, as they were when they were first read. The cache's key and
// every variant of the model come from those same bytes, whatever happens to the files meanwhile.
class Source {
 public:
  // Reads a file, or the model of a test folder.
  static absl::StatusOr<Source> Open(const std::string& name);
  // Borrows `contents` until Release. It has side files only if `name` starts with a folder.
  static Source InMemory(const std::string& name, MappedFile contents);

  const std::string& name() const { return name_; }  // As the user gave it.
  const std::string& path() const { return path_; }  // Its extension may tell the format.
  bool is_in_memory() const { return files_.at(kModel).path.empty(); }

  void set_side_folder(const std::string& folder);

  // The name under which the functions below know the model's own file.
  static constexpr char kModel[] = "";
  absl::StatusOr<MappedFile> Read(const std::string& name = kModel);
  absl::StatusOr<MappedFile> ReadSideFile(const std::string& name);
  absl::StatusOr<std::string> DigestOf(const std::string& name = kModel);

  // The paths of the files that have been read.
  std::vector<std::string> paths() const;

  // A very large file is mapped. This fails if one has since been written to.
  absl::Status CheckUnchanged() const;

  // Frees most memory. Later reads give the same bytes, or fail if a file no longer has them.
  absl::Status Release();

 private:
  struct File {
    std::string path;  // Absolute, or empty if the bytes are the caller's.
    std::optional<MappedFile> contents;
    std::optional<std::string> digest;
    FileStamp stamp;
  };

  static absl::Status Load(const std::string& path, File& file);

  std::string name_;
  std::string path_;
  std::optional<std::filesystem::path> side_folder_;
  std::map<std::string, File> files_;
};

// Fails if writing the file `output` would replace one of those that were `read`.
absl::Status CheckSpares(const std::vector<std::string>& read, const std::string& output);

}  // namespace heddle
