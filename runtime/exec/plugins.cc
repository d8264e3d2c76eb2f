#include "runtime/exec/plugins.h"

#include <string_view>
#include <utility>

namespace heddle::runtime {

bool NeedsPlugins(const Program& program) {
  return !program.devices.empty() || !program.host_functions.empty();
}

absl::StatusOr<std::shared_ptr<const Executable>> LoadWithPlugins(
    Program program, std::span<const LoadedPlugin> plugins) {
  return Executable::Load(
      std::move(program),
      [&](std::string_view name) {
        return static_cast<const HeddleDriver*>(FindEntry(plugins, kHeddleEntryDriver, name));
      },
      [&](std::string_view name) {
        return static_cast<const HeddleHostFunction*>(
            FindEntry(plugins, kHeddleEntryHostFunction, name));
      });
}

}  // namespace heddle::runtime
