#include "api/devices.h"

#include <string_view>
#include <utility>

namespace heddle {

absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(
    runtime::Program program, const PluginSet& plugins) {
  return runtime::Executable::Load(
      std::move(program), [&](std::string_view name) { return plugins.FindDriver(name); },
      [&](std::string_view name) { return plugins.FindHostFunction(name); });
}

}  // namespace heddle
