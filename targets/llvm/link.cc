#include "targets/llvm/link.h"

#include <filesystem>
#include <mutex>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Signals.h"
#include "runtime/file.h"

LLD_HAS_DRIVER(elf)

namespace heddle::cpu {

absl::StatusOr<std::string> LinkSharedObject(std::span<const std::string> objects) {
  llvm::SmallString<128> created;
  if (const std::error_code error = llvm::sys::fs::createUniqueDirectory("heddle", created)) {
    return absl::UnavailableError(
        absl::StrCat("cannot make a temporary folder to link in: ", error.message(),
                     ". Set TMPDIR to a folder that can be written."));
  }
  const std::filesystem::path folder = std::string(created);
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  };

  const std::filesystem::path output = folder / "kernels.so";
  std::vector<std::string> arguments = {"ld.lld", "--shared", "--threads=1", "-z",
                                        "now",    "-o",       output};
  for (size_t i = 0; i < objects.size(); ++i) {
    const std::string_view object = objects[i];
    arguments.push_back(folder / absl::StrCat(i, ".o"));
    ABSL_RETURN_IF_ERROR(runtime::WriteFileAtomically(arguments.back(), {&object, 1}));
  }
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());

  static std::mutex mutex;  // LLD keeps its state in globals.
  const std::scoped_lock lock(mutex);
  // LLD takes over the process's signal handlers, to clean up its output.
  const absl::Cleanup restore_handlers = [] { llvm::sys::unregisterHandlers(); };
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  if (lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    return absl::InternalError(absl::StrCat("linking the kernels failed: ", messages));
  }
  ABSL_ASSIGN_OR_RETURN(const runtime::MappedFile linked, runtime::MapFile(output));
  return std::string(linked.view());
}

}  // namespace heddle::cpu
