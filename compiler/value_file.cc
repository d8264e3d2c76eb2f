#include "compiler/value_file.h"

#include "absl/status/status_macros.h"
#include "base/file.h"
#include "base/npy.h"
#include "compiler/formats.h"

namespace heddle {

absl::StatusOr<HostValue> LoadValue(const std::string& path, ValueKind kind, LazyPlugins& plugins) {
  const std::string extension = Extension(path);
  if (extension == ".npy") {
    HostValue value;
    ABSL_ASSIGN_OR_RETURN(value.tensors.emplace_back(), ReadNpy(path, &value.strings));
    return value;
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  if (const ImporterDef* importer = loaded->FindTensorImporter(extension)) {
    return importer->import_value(path, kind);
  }
  // That the file is missing is the more useful thing to say.
  ABSL_RETURN_IF_ERROR(MapFile(path).status());
  return UnknownFormat(path, "tensor", {".npy"}, *loaded, &ImporterDef::tensor_extensions);
}

absl::Status SaveValue(const HostValue& value, const std::string& path, LazyPlugins& plugins) {
  const std::string extension = Extension(path);
  if (extension == ".npy" && value.kind == ValueKind()) {
    return WriteNpy(value.tensors.front(), path, &value.strings);
  }
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  const ImporterDef* importer = loaded->FindTensorImporter(extension);
  if (importer != nullptr && importer->export_value != nullptr) {
    return importer->export_value(value, path);
  }
  return Invalid(path, ": no plugin writes such a value to a file with this extension.");
}

}  // namespace heddle
