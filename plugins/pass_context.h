// What the compiler and its built-in passes tell one another. It is not part of the SDK.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/config.h"
#include "ir/device.h"
#include "plugins/pass.h"
#include "plugins/target.h"

namespace heddle {

// Which gradients to add to the entry function.
struct GradientRequest {
  std::vector<std::string> wrt;  // Names of inputs and replaceable weights.
  std::vector<std::string> of;   // Names of outputs. If empty, every float output.
};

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
  GradientRequest gradients;
  DType precision = DType::kF32;  // What the f32 operands of contractions are rounded to.
  const ir::CompilationConfig* config = nullptr;
  Placement placement = Placement::kDefaultDevice;
  // The default device comes first, and ahead of the others of a type comes that type's default.
  std::vector<AvailableDevice> devices;

  std::map<std::string, Decision> decisions;  // By the name of the source node.
  std::vector<std::string> warnings;
};

}  // namespace heddle
