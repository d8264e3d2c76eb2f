// The interface of a target: it turns tensor expressions into kernels that the runtime can launch.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/device.h"
#include "ir/te.h"
#include "runtime/kernel.h"

namespace heddle {

// One computation to compile. Nodes that compute the same share one.
struct KernelRequest {
  te::Program program;  // The driver checks its requirements ahead of the launch.
  // For each input, whether its elements are known when compiling, so that it may be packed.
  std::vector<bool> constant;
};

// How a target computes one request. Its buffers are numbered through the program's inputs, then
// the program's outputs, then `packed` and then `temporaries`.
struct KernelPlan {
  // A constant input, rearranged. The driver evaluates `program` on it while compiling.
  struct Packed {
    int input = 0;
    te::Program program;
  };
  struct Step {
    runtime::Kernel kernel;
    std::vector<int> buffers;
    // The rest are expressions over the program's symbols.
    std::vector<ir::Expr> sizes;
    ir::Expr tasks = 1;
    ir::Expr scratch_bytes = 0;
    ir::Expr flops = 0;
  };

  std::vector<Packed> packed;
  std::vector<ir::Expr> temporaries;  // Their sizes in bytes.
  std::vector<Step> steps;
};

struct GeneratedCode {
  std::vector<KernelPlan> plans;  // One per request.
  runtime::Code code;
};

struct TargetDef {
  const char* name;  // The KIND of `--target`.
  std::string description;
  // Compiles all of a model's kernels, on up to `threads` threads. An option of `target` that it
  // does not know is an error.
  absl::StatusOr<GeneratedCode> (*generate)(const ir::Target& target,
                                            std::span<const KernelRequest> requests, int threads);
  // The driver that runs its code, which is also the type of its devices. Empty for the host. The
  // compiler takes the option `device`, an ordinal, out of the target.
  std::string driver;
  // Whether its code suits only one architecture of device. If so and the target has no option
  // `arch`, the compiler puts in the one that the driver reports.
  bool needs_arch = false;
};

}  // namespace heddle
