#include "compiler/test_folder.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/invalid.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

struct Numbered {
  size_t number = 0;
  std::string path;

  friend auto operator<=>(const Numbered&, const Numbered&) = default;
};

// The entries of `folder` whose stem is `prefix` and a number, in order.
absl::StatusOr<std::vector<Numbered>> ListNumbered(const std::string& folder,
                                                   std::string_view prefix) {
  std::vector<Numbered> found;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    const std::string stem = it->path().stem();
    std::string_view digits = stem;
    size_t number = 0;
    if (absl::ConsumePrefix(&digits, prefix) && absl::SimpleAtoi(digits, &number)) {
      found.push_back({number, it->path()});
    }
  }
  if (error) return absl::NotFoundError(absl::StrCat(folder, ": ", error.message()));
  std::ranges::sort(found);
  return found;
}

}  // namespace

bool IsFolder(const std::string& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

absl::StatusOr<std::string> FindModel(const std::string& folder) {
  for (const char* name : {"model.onnx", "model.hir"}) {
    const fs::path model = fs::path(folder) / name;
    if (std::error_code error; fs::exists(model, error)) return model.string();
  }
  return absl::NotFoundError(absl::StrCat(folder, ": the folder has no model.onnx or model.hir"));
}

absl::StatusOr<std::vector<std::string>> FindDataSets(const std::string& folder) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Numbered> entries, ListNumbered(folder, "test_data_set_"));
  std::vector<std::string> data_sets;
  for (Numbered& entry : entries) {
    if (IsFolder(entry.path)) data_sets.push_back(std::move(entry.path));
  }
  return data_sets;
}

absl::StatusOr<std::vector<std::string>> FindValues(const std::string& data_set,
                                                    std::string_view role,
                                                    std::span<const runtime::ValuePorts> values,
                                                    size_t required) {
  ABSL_ASSIGN_OR_RETURN(std::vector<Numbered> entries,
                        ListNumbered(data_set, absl::StrCat(role, "_")));
  std::vector<std::string> files(values.size());
  for (auto& [number, path] : entries) {
    if (number >= values.size()) {
      return Invalid(path, ": a surplus file; the model has ", values.size(), " ", role, "(s)");
    }
    if (!files[number].empty()) {
      return Invalid(path, ": a surplus file; ", files[number], " is the same ", role);
    }
    files[number] = std::move(path);
  }
  for (size_t i = 0; i < required; ++i) {
    if (!files[i].empty()) continue;
    return absl::NotFoundError(absl::StrCat(data_set, ": ", role, "_", i, ".pb is missing, for ",
                                            role, " \"", values[i].name(), "\""));
  }
  return files;
}

}  // namespace heddle
