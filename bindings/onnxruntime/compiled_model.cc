#include "bindings/onnxruntime/compiled_model.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>

namespace heddle::ort {
namespace {

// Heddle would keep a file of up to this size in memory too.
constexpr size_t kMostKeptBytes = size_t{32} << 20;

// Returns null if there is no room for it.
FILE* WriteTemporary(const Message& source) {
  const char* const folder = std::getenv("TMPDIR");
  // /tmp is often in memory.
  const int descriptor =
      open(folder && *folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  FILE* const file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (file == nullptr) return nullptr;
  source.ForEachPiece([&](std::string_view piece) { fwrite(piece.data(), 1, piece.size(), file); });
  if (fflush(file) == 0 && !ferror(file)) return file;
  fclose(file);
  return nullptr;
}

}  // namespace

CompiledModel::CompiledModel(const Message& source, Options options, bool may_use_disk)
    : model_(Compile(source, std::move(options), may_use_disk)) {}

Model CompiledModel::Compile(const Message& source, Options options, bool may_use_disk) {
  if (may_use_disk && std::ranges::count(options, "cache", &Options::value_type::first) == 0)
    options.emplace_back("cache", "on");
  if (may_use_disk && source.size() > kMostKeptBytes) file_.reset(WriteTemporary(source));
  if (file_) {
    const std::string path = "/proc/self/fd/" + std::to_string(fileno(file_.get()));
    if (access(path.c_str(), R_OK) == 0) return Model::Compile(path, options);
    file_.reset();
  }
  std::string bytes;
  bytes.reserve(source.size());
  source.ForEachPiece([&](std::string_view piece) { bytes += piece; });
  return Model::CompileMemory(bytes, "subgraph.onnx", options);
}

}  // namespace heddle::ort
