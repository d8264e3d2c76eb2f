// The interface of a pass.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle {

namespace ir {
class CompilationConfig;
}
struct TargetDef;

// The phases of the pipeline that run passes, in order.
enum class Phase : uint8_t {
  kSimplify,       // Rewrites of primitive ops. It runs again on what differentiation adds.
  kDifferentiate,  // Adds gradients. It runs only if some are asked for.
  kExpand,         // Gives nodes faster algorithms, in forms that need not be differentiable.
  kPlan,           // Gives every value a device.
  kFuse,           // Groups the nodes that share a kernel.
  kLower,          // Turns each kernel into one `compute` node.
  kLayout,  // Rewrites of `compute` nodes, such as the order in which their results are stored.
};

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

struct PassDef {
  using Plain = absl::StatusOr<bool> (*)(ir::Module&);
  using WithContext = absl::StatusOr<bool> (*)(ir::Module&, PassContext&);

  const char* name;
  std::string description;
  Phase phase;
  // Passes of the same phase that run first, if they are present.
  std::vector<std::string> after;
  // If set, the pipeline runs this pass only if it has a target of this kind. The pass must leave
  // alone the nodes whose devices have other targets.
  std::string target;
  // Returns whether the module changed.
  std::variant<Plain, WithContext> run;

  absl::StatusOr<bool> Run(ir::Module& module, PassContext& context) const {
    const Plain* plain = std::get_if<Plain>(&run);
    return plain ? (*plain)(module) : std::get<WithContext>(run)(module, context);
  }
};

}  // namespace heddle
