#include "bindings/cli/output_folder.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/npy.h"
#include "compiler/value_file.h"

namespace heddle::cli {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path, std::string_view cause) {
  return absl::FailedPreconditionError(absl::StrCat(path.string(), ": cannot write: ", cause));
}

bool IsOutput(const fs::path& file) {
  const std::string stem = file.stem();
  size_t position = 0;
  return (file.extension() == ".npy" || file.extension() == ".pb") &&
         absl::SimpleAtoi(absl::StripPrefix(stem, "output_"), &position) &&
         stem == absl::StrCat("output_", position);
}

// The outputs of an earlier run that none of `names` will replace.
absl::StatusOr<std::vector<fs::path>> FindStale(const fs::path& folder,
                                                const std::vector<std::string>& names) {
  std::vector<fs::path> stale;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const fs::path& file = it->path();
    if (IsOutput(file) && !it->is_directory(error) &&
        std::ranges::count(names, file.filename().string()) == 0) {
      stale.push_back(file);
    }
  }
  if (error) return CannotWrite(folder, error.message());
  if (!stale.empty() &&
      fs::canonical(folder, error).filename().string().starts_with("test_data_set_")) {
    return CannotWrite(folder, absl::StrCat("that would remove the expected output ",
                                            stale.front().filename().string()));
  }
  return stale;
}

absl::Status Stage(const HostValue& output, const fs::path& staged, const fs::path& final,
                   Session& session) {
  if (std::error_code error; fs::is_directory(final, error))
    return CannotWrite(final, "it is a folder");
  ABSL_RETURN_IF_ERROR(session.CheckMayWrite(final));
  ABSL_RETURN_IF_ERROR(SaveValue(output, staged, session.plugins()));
  const int fd = open(staged.c_str(), O_RDONLY | O_CLOEXEC);
  const absl::Cleanup close_file = [fd] { close(fd); };
  if (fd < 0 || !CopyAccess(final, fd)) return absl::ErrnoToStatus(errno, final.string());

  if (output.kind != ValueKind()) return absl::OkStatus();
  if (const DType dtype = output.tensors[0].dtype(); NpyType(dtype) != dtype) {
    std::cerr << "heddle: note: NumPy has no " << Name(dtype) << ", so "
              << final.filename().string() << " holds " << Name(NpyType(dtype)) << ".\n";
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SaveOutputs(std::span<const HostValue> outputs, const fs::path& folder,
                         Session& session) {
  std::vector<std::string> names;
  for (const HostValue& output : outputs) {
    names.push_back(
        absl::StrCat("output_", names.size(), output.kind == ValueKind() ? ".npy" : ".pb"));
  }

  // All are written aside first, so that a failure does not mix one run's outputs with another's.
  const fs::path staging = folder / absl::StrCat(".heddle-", getpid());
  std::error_code error;
  if (fs::create_directories(staging, error))
    fs::permissions(staging, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                    error);
  if (error) return CannotWrite(folder, error.message());
  const absl::Cleanup remove_staging = [&] { fs::remove_all(staging, error); };

  ABSL_ASSIGN_OR_RETURN(const std::vector<fs::path> stale, FindStale(folder, names));
  for (const fs::path& file : stale) ABSL_RETURN_IF_ERROR(session.CheckMayWrite(file));
  for (size_t i = 0; i < outputs.size(); ++i) {
    ABSL_RETURN_IF_ERROR(Stage(outputs[i], staging / names[i], folder / names[i], session));
  }

  for (const std::string& name : names) {
    fs::rename(staging / name, folder / name, error);
    if (error) return CannotWrite(folder / name, error.message());
  }
  for (const fs::path& file : stale) {
    if (!fs::remove(file, error) && error) return CannotWrite(file, error.message());
  }
  return absl::OkStatus();
}

}  // namespace heddle::cli
