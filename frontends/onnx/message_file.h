#pragma once

#include <filesystem>
#include <limits>
#include <string_view>

#include "absl/status/status_macros.h"
#include "base/file.h"
#include "frontends/common/error.h"
#include "google/protobuf/message_lite.h"

namespace heddle::frontend::onnx_import {

// These parse a file that should hold an ONNX `what`. Every error starts with the path.
inline absl::Status ParseMessage(const std::filesystem::path& path, std::string_view contents,
                                 std::string_view what, google::protobuf::MessageLite& message) {
  if (contents.starts_with("version https://git-lfs")) {
    return Invalid(path.string(), ": this is a Git LFS pointer, not an ONNX ", what,
                   ". Fetch the real file with `git lfs pull`");
  }
  if (std::ssize(contents) > std::numeric_limits<int>::max()) {
    return Invalid(path.string(), ": an ONNX file cannot exceed 2 GB. Save it with external data");
  }
  if (!message.ParseFromString(contents)) {
    return Invalid(path.string(), ": the file is truncated, or is not an ONNX ", what);
  }
  return absl::OkStatus();
}

inline absl::Status ReadMessage(const std::filesystem::path& path, std::string_view what,
                                google::protobuf::MessageLite& message) {
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  return ParseMessage(path, file.view(), what, message);
}

}  // namespace heddle::frontend::onnx_import
