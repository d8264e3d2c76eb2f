#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "compiler/emit/buffer_assignment.h"
#include "compiler/plugin_set.h"
#include "ir/expr_walk.h"
#include "ir/graph.h"
#include "plugins/target.h"

namespace heddle {

// The code for a module's distinct computations, and which of them each node is.
struct Kernels {
  struct Use {
    int target = 0;  // An index into `generated`.
    int plan = -1;   // An index into that target's plans, unless there is nothing to compute.
    std::vector<te::Requirement> requirements;
    std::vector<ir::Value*> inputs;
    std::vector<const ir::Value*> outputs;  // The result that each output of the plan is part of.
    ir::ExprMap offsets;                    // The symbols that say where its views start.
    bool scatters = false;                  // Whether its result starts as its first operand.
    std::vector<std::pair<ir::Expr, ir::Expr>> heights;  // Each of a loop's symbols, and its value.
  };

  std::vector<GeneratedCode> generated;  // One for each target that has a kernel.
  absl::flat_hash_map<const ir::Node*, Use> uses;
  BufferAssignment assignment;
};

// Compiles each node that needs a kernel for the target of its results' device, or for
// `default_target` if that has none. Nodes that compute the same for one target share a plan,
// whatever their devices. Unless `share_buffers`, each value is computed into a buffer of its own.
absl::StatusOr<Kernels> CompileKernels(const ir::Module& module, const ir::Target& default_target,
                                       const PluginSet& plugins, int threads,
                                       bool share_buffers = true);

}  // namespace heddle
