// What the compiler and its built-in passes tell one another. It is not part of the SDK.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/device.h"
#include "ir/devices/config.h"
#include "plugins/pass.h"
#include "plugins/target.h"

namespace heddle {

// Where the nodes go that the user has not pinned. A pin is the device of a node's results.
enum class Placement : uint8_t {
  kDefaultDevice,
  kAuto,  // Wherever the targets' estimates add up to the least time.
};

// A device that nodes may be placed on.
struct AvailableDevice {
  ir::VirtualDevice device;  // It has a type, an ordinal and a target.
  const TargetDef* backend = nullptr;
  std::optional<int64_t> memory_bytes;
  // Whether it is there only for the nodes that no other device can run.
  bool fallback_only = false;
};

// Where a source node runs, and why, in words for the user.
struct Decision {
  ir::VirtualDevice device;
  std::string reason;
};

// What the user asked of one compilation, and what its passes have to tell the user.
struct PassContext {
  PassOptions options;  // Those of all the passes.
  const ir::CompilationConfig* config = nullptr;
  Placement placement = Placement::kDefaultDevice;
  // The default device comes first, and ahead of the others of a type comes that type's default.
  std::vector<AvailableDevice> devices;

  std::map<std::string, Decision> decisions;  // By the name of the source node.
  std::vector<std::string> warnings;
  // This many of the entry function's last parameters and results are pairs of state.
  int state_count = 0;
  std::vector<int> growing_axes;  // As in runtime::State, once they are known.
};

// Returns whether the module changed.
inline absl::StatusOr<bool> RunPass(const PassDef& pass, ir::Module& module, PassContext& context) {
  if (const auto* run = std::get_if<PassDef::Plain>(&pass.run)) return (*run)(module);
  if (const auto* run = std::get_if<PassDef::WithContext>(&pass.run))
    return (*run)(module, context);
  PassOptions own;
  for (const PassOption& option : pass.options) own[option.name] = context.options[option.name];
  return std::get<PassDef::WithOptions>(pass.run)(module, own);
}

}  // namespace heddle
