#include "passes/device_planning/device_planning.h"

#include <cstddef>
#include <variant>

#include "absl/hash/hash.h"
#include "absl/status/status_macros.h"
#include "ir/ops.h"
#include "passes/device_planning/copies.h"
#include "passes/device_planning/kernel_scopes.h"
#include "passes/device_planning/solver.h"

namespace heddle::passes {
namespace {

// A hash of all that planning may change. Every copy is made afresh, so only a comparison of the
// outcome shows whether anything did change.
class Fingerprint {
 public:
  explicit Fingerprint(const ir::Module& module) {
    for (const ir::Function& function : module.functions) {
      for (const ir::Output& output : function.outputs) Add(output.device);
      Add(function.body);
    }
  }

  friend bool operator==(const Fingerprint&, const Fingerprint&) = default;

 private:
  void Mix(const auto&... parts) { hash_ = absl::HashOf(hash_, parts...); }

  void Add(const ir::VirtualDevice& device) {
    Mix(device.type, device.ordinal, device.scope);
    if (device.target) Mix(device.target->kind, device.target->options);
  }

  // A copy is known by what it copies and where to, since its address does not last.
  void Add(const std::vector<ir::Value*>& uses) {
    for (const ir::Value* value : uses) {
      const ir::Node* copy = DefinedBy(value, ir::ops::kDeviceCopy);
      Mix(copy ? copy->operands[0] : value);
      if (copy) Add(value->device);
    }
  }

  void Add(const ir::Block& block) {
    Mix(block.nodes.size());
    for (const auto& param : block.params) Add(param->device);
    for (const ir::Node& node : block.nodes) {
      Mix(node.op);
      Add(node.operands);
      for (const auto& result : node.results) Add(result->device);
      for (const auto& [name, attr] : node.attrs) {
        if (const auto* device = std::get_if<ir::VirtualDevice>(&attr)) Add(*device);
      }
      for (const ir::Block& inner : node.blocks) Add(inner);
    }
    Add(block.results);
  }

  size_t hash_ = 0;
};

}  // namespace

absl::StatusOr<bool> PlanDevices(ir::Module& module, const ir::CompilationConfig& config) {
  const Fingerprint before(module);
  for (ir::Function& function : module.functions) AnnotateScopedKernels(function);
  ABSL_RETURN_IF_ERROR(SolveDevices(module, config));
  for (ir::Function& function : module.functions) InsertCopies(function, config.host());
  return Fingerprint(module) != before;
}

}  // namespace heddle::passes
