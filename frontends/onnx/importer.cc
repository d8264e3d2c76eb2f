#include "frontends/onnx/importer.h"

#include <exception>
#include <new>

#include "absl/status/status_macros.h"
#include "base/float_mode.h"
#include "frontends/common/error.h"
#include "frontends/onnx/reader.h"
#include "frontends/onnx/speculation.h"
#include "frontends/onnx/value_file.h"

namespace heddle::frontend::onnx_import {
namespace {

// The exception that is being handled. Protobuf and the standard library throw for lack of memory.
absl::Status Thrown(const std::filesystem::path& path) try {
  throw;
} catch (const std::bad_alloc&) {
  return Within(path.string(), absl::ResourceExhaustedError("out of memory"));
} catch (const std::exception& error) {
  return Invalid(path.string(), ": ", error.what());
}

}  // namespace

bool LooksLikeModel(std::string_view contents) {
  // Protobuf writes fields in order, and the first is the number ir_version.
  return contents.starts_with('\x08') || IsOrtFormat(contents);
}

absl::StatusOr<ir::Module> ImportModel(const std::filesystem::path& path, std::string_view contents,
                                       const ImportOptions& options) try {
  const DefaultFloatMode mode;
  ir::Module module;
  ABSL_ASSIGN_OR_RETURN(const Graph graph,
                        ReadModel(path, contents, options.read_side_file, module.strings));
  ABSL_RETURN_IF_ERROR(Within(path.string(), ConvertSpeculatively(graph, options, module)));
  return module;
} catch (const std::exception&) {
  return Thrown(path);
}

absl::StatusOr<HostValue> ImportValue(const std::filesystem::path& path, ValueKind kind) try {
  return ReadValue(path, kind);
} catch (const std::exception&) {
  return Thrown(path);
}

absl::Status ExportValue(const HostValue& value, const std::filesystem::path& path) try {
  return WriteValue(value, path);
} catch (const std::exception&) {
  return Thrown(path);
}

}  // namespace heddle::frontend::onnx_import
