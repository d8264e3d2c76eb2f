#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace heddle::cli {

// The value of `--input`.
struct InputFile {
  std::string name;  // Empty for the model's only input, or for all of an archive's arrays.
  std::string path;

  bool is_archive() const { return path.ends_with(".npz"); }

  // Reads FILE or NAME=FILE. In the second, the file's path may hold further equals signs.
  static absl::StatusOr<InputFile> Parse(std::string_view text) {
    const size_t equals = text.find('=');
    if (text.empty() || equals + 1 == text.size())
      return absl::InvalidArgumentError("write FILE or NAME=FILE");
    if (equals == std::string_view::npos) return InputFile{.path = std::string(text)};
    return InputFile{std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
  }
};

}  // namespace heddle::cli
