// The importer's entry points (plugins/importer.h). Every error starts with the path, and no
// exception leaves them.

#pragma once

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "plugins/importer.h"

namespace heddle::onnx_import {

bool LooksLikeModel(std::string_view contents);

absl::StatusOr<ir::Module> ImportModel(const std::filesystem::path& path, std::string_view contents,
                                       const ImportOptions& options);

absl::StatusOr<runtime::Value> ImportValue(const std::filesystem::path& path,
                                           runtime::ValueKind kind);
absl::Status ExportValue(const runtime::Value& value, const std::filesystem::path& path);

}  // namespace heddle::onnx_import
