// Reads and writes the values that users name: a `.npy` file, which needs no plugins and holds one
// tensor, or a file of an importer's. Every error starts with the path of the file.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/value.h"
#include "compiler/plugin_set.h"

namespace heddle {

// `kind` is what the model takes.
absl::StatusOr<HostValue> LoadValue(const std::string& path, ValueKind kind, LazyPlugins& plugins);
absl::Status SaveValue(const HostValue& value, const std::string& path, LazyPlugins& plugins);

}  // namespace heddle
