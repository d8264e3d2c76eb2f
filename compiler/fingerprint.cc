#include "compiler/fingerprint.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <mutex>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/file.h"
#include "ir/ops.h"
#include "plugins/loader.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace heddle {
namespace {

// The lines of /proc/cpuinfo, on x86-64 and then on AArch64, that say what the first CPU is.
absl::StatusOr<std::string> DescribeCpu() {
  constexpr std::string_view kFields[] = {
      "vendor_id", "cpu family", "model",           "model name", "stepping",   "cache size",
      "flags",     "Features",   "CPU implementer", "CPU part",   "CPU variant"};
  std::string description;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    const std::string_view field = std::string_view(line).substr(0, line.find(':'));
    if (std::ranges::count(kFields, absl::StripAsciiWhitespace(field)) > 0) description += line;
  }
  if (description.empty()) return absl::UnavailableError("/proc/cpuinfo describes no CPU");
  return description;
}

// A process keeps the libraries that it has loaded, even if an upgrade replaces their files. So the
// first digest of each is the one that lasts.
absl::StatusOr<std::string> DigestLibrary(const std::string& path) {
  static std::mutex mutex;
  static absl::NoDestructor<std::map<std::string, std::string>> known;
  if (const std::scoped_lock lock(mutex); known->contains(path)) return known->at(path);
  ABSL_ASSIGN_OR_RETURN(const MappedFile file, MapFile(path));
  const std::string digest = Digest(file.view());
  const std::scoped_lock lock(mutex);
  return known->emplace(path, digest).first->second;
}

}  // namespace

std::string Digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return absl::StrFormat("%016x%016x", hash.high64, hash.low64);
}

std::string DigestList(std::span<const std::string> parts) {
  std::string joined;
  for (const std::string& part : parts) absl::StrAppend(&joined, part.size(), ":", part);
  return Digest(joined);
}

absl::StatusOr<std::string> DigestMachineAndBuild(std::span<const std::string> plugin_folders) {
  // The runtime, the core and the compiler.
  std::vector<std::string> libraries = {LibraryOf(reinterpret_cast<const void*>(&LibraryOf)),
                                        LibraryOf(&ir::ops::kOnDevice),
                                        LibraryOf(reinterpret_cast<const void*>(&DescribeCpu))};
  for (const std::string& folder : plugin_folders) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> files, PluginFiles(folder));
    libraries.insert(libraries.end(), files.begin(), files.end());
  }
  std::vector<std::string> parts;
  ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), DescribeCpu());
  for (const std::string& library : libraries) {
    ABSL_ASSIGN_OR_RETURN(parts.emplace_back(), DigestLibrary(library));
  }
  return DigestList(parts);
}

}  // namespace heddle
