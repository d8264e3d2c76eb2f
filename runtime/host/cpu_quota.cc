#include "runtime/host/cpu_quota.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace heddle::runtime {
namespace {

using std::filesystem::path;

// No limit is spelled "max" in version 2 and -1 in version 1.
std::optional<int> QuotaOfGroup(const path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream version2(group / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::ceil(quota / period));
}

bool ListsCpu(std::string_view controllers) {
  return absl::StrContains(absl::StrCat(",", controllers, ","), ",cpu,");
}

// Version 1 names a mount after its controllers, but in an order of its own.
path FindCpuMount(const path& top) {
  std::error_code error;
  for (std::filesystem::directory_iterator it(top, error), end; it != end; it.increment(error)) {
    if (ListsCpu(it->path().filename().native())) return *it;
  }
  return top;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream memberships(path(root) / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // Each line is "id:controllers:group". Version 2 lists no controllers.
    const std::vector<std::string_view> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::string_view controllers = fields[1];
    if (!controllers.empty() && !ListsCpu(controllers)) continue;
    // Every ancestor's limit applies. In a container, the mount itself may be the only one visible.
    const path top = path(root) / "sys/fs/cgroup";
    const path mount = controllers.empty() ? top : FindCpuMount(top);
    for (path group = path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const std::optional<int> quota = QuotaOfGroup(mount / group)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace heddle::runtime
