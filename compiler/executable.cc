#include "compiler/executable.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "runtime/exec/plugins.h"

namespace heddle {

absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(
    runtime::Program program, const PluginSet& plugins) {
  return LoadWithPlugins(std::move(program), plugins.plugins());
}

absl::StatusOr<std::shared_ptr<const runtime::Executable>> LoadExecutable(runtime::Program program,
                                                                          LazyPlugins& plugins) {
  if (!NeedsPlugins(program)) return runtime::Executable::Load(std::move(program));
  ABSL_ASSIGN_OR_RETURN(const PluginSet* loaded, plugins.Get());
  return LoadExecutable(std::move(program), *loaded);
}

}  // namespace heddle
