// The interface of a pass.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"

namespace heddle {

struct PassContext;  // For built-in passes alone (plugins/pass_context.h).

// The phases of the pipeline that run passes, in order.
enum class Phase : uint8_t {
  kInterface,      // Changes the entry function's inputs and outputs.
  kSimplify,       // Rewrites of primitive ops. It runs again on what differentiation adds.
  kDifferentiate,  // Adds gradients. It runs only if some are asked for.
  kExpand,         // Gives nodes faster algorithms, in forms that need not be differentiable.
  kPlan,           // Gives every value a device.
  kFuse,           // Groups the nodes that share a kernel.
  kLower,          // Turns each kernel into one `compute` node.
  kLayout,  // Rewrites of `compute` nodes, such as the order in which their results are stored.
};

// Users give it as `--pass-option NAME=VALUE`. Passes that declare one name share its values.
struct PassOption {
  std::string name;
  std::string description;
  bool repeats = false;
};

// The values of each option, in the order in which the user gave them.
using PassOptions = std::map<std::string, std::vector<std::string>>;

struct PassDef {
  using Plain = absl::StatusOr<bool> (*)(ir::Module&);
  // It gets an entry for each option that it declares, which is empty if that was not given.
  using WithOptions = absl::StatusOr<bool> (*)(ir::Module&, const PassOptions&);
  using WithContext = absl::StatusOr<bool> (*)(ir::Module&, PassContext&);

  const char* name;
  std::string description;
  Phase phase;
  // Passes of the same phase that run first, if they are present.
  std::vector<std::string> after;
  // If set, the pipeline runs this pass only if it has a target of this kind. The pass must leave
  // alone the nodes whose devices have other targets.
  std::string target;
  std::vector<PassOption> options;
  // Returns whether the module changed. It must leave the module valid.
  std::variant<Plain, WithOptions, WithContext> run;
};

}  // namespace heddle
