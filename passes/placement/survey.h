#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/graph.h"
#include "passes/placement/problem.h"
#include "plugins/pass_context.h"

namespace heddle::placement {

// What a task stands for.
struct Site {
  // Why it has the choices that it has. If a source node has several sites, the latest kind here
  // says most about it.
  enum class Kind : uint8_t {
    kBoundary,  // The host gives or reads a value.
    kSlot,      // It computes nothing, but holds what a branch, an iteration or a call passes on.
    kHostArithmetic,
    kDefault,
    kAuto,
    kPinned,
    kFallback,
  };

  Kind kind = Kind::kBoundary;
  const ir::Node* node = nullptr;
  std::vector<ir::Value*> values;  // Those that take its device.
  std::string obstacle;            // Why some device cannot run it, if one cannot.
};

// A module as a placement problem, over the devices of a PassContext.
struct Survey {
  Problem problem;
  std::vector<Site> sites;  // By task.
  std::vector<int> inputs;  // The tensor of each parameter of the entry function.
  int cpu = 0;              // Which device that is.
};

// Asks the targets what each node would cost. Fails if a node is pinned where it cannot run.
absl::StatusOr<Survey> SurveyModule(ir::Module& module, const PassContext& context);

}  // namespace heddle::placement
