// Side files hold parts of a model, as ONNX's external data does.

#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "base/invalid.h"

namespace heddle {

// Returns the path of the file that `model` calls `name`, which must be in `folder` or below. Links
// are resolved first, so that a downloaded model cannot pass off a private file as weights.
inline absl::StatusOr<std::filesystem::path> FindSideFile(const std::filesystem::path& model,
                                                          const std::filesystem::path& folder,
                                                          const std::string& name) {
  namespace fs = std::filesystem;
  const auto is_within = [](const fs::path& path, const fs::path& top) {
    return std::ranges::mismatch(top, path).in1 == top.end();
  };
  const absl::Status outside =
      Invalid("its external data \"", name,
              "\" lies outside the model's folder. Copy the data beside the model");
  const fs::path relative = fs::path(name).lexically_normal();
  if (name.find('\0') != std::string::npos || relative.is_absolute() || is_within(relative, "..")) {
    return outside;
  }
  std::error_code error;
  const fs::path top = fs::canonical(folder / ".", error);
  const fs::path path = error ? fs::path() : fs::canonical(top / relative, error);
  if (error) {
    return absl::ErrnoToStatus(
        error.value(), absl::StrCat("its external data \"", name, "\" must be beside the model"));
  }
  // In Hugging Face's cache, the model and its data are both links into one other folder.
  if (is_within(path, top) || path.parent_path() == fs::canonical(model, error).parent_path())
    return path;
  return outside;
}

}  // namespace heddle
