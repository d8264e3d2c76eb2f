#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace heddle::cli {

// The value of `--input`.
struct InputFile {
  std::string name;
  std::string path;

  // Reads NAME=FILE. The file's path may hold further equals signs.
  static absl::StatusOr<InputFile> Parse(std::string_view text) {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos || equals + 1 == text.size()) {
      return absl::InvalidArgumentError("write NAME=FILE");
    }
    return InputFile{std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
  }
};

}  // namespace heddle::cli
