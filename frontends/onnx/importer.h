// The importer's entry points (plugins/importer.h). Every error starts with the path, and no
// exception leaves them.

#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "plugins/importer.h"

namespace heddle::frontend::onnx_import {

bool LooksLikeModel(std::string_view contents);

absl::StatusOr<ir::Module> ImportModel(const std::filesystem::path& path, std::string_view contents,
                                       const ImportOptions& options);

absl::StatusOr<HostValue> ImportValue(const std::filesystem::path& path, ValueKind kind);
absl::Status ExportValue(const HostValue& value, const std::filesystem::path& path);

}  // namespace heddle::frontend::onnx_import
