// The interface of a target: it turns tensor expressions into kernels that the runtime can launch.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/kernel.h"
#include "ir/device.h"
#include "ir/te.h"

namespace heddle {

// Internal. Where a tensor's elements lie in its buffer, which may be that of a larger tensor.
struct View {
  static View RowMajor(const ir::Shape& shape) {
    View view;
    for (size_t dim = 1; dim <= shape.size(); ++dim)
      view.strides.push_back(ir::Product(std::span(shape).subspan(dim)));
    return view;
  }

  ir::Expr Position(std::span<const ir::Expr> indices) const {
    ir::Expr position = offset;
    for (size_t dim = 0; dim < indices.size(); ++dim)
      position = position + indices[dim] * strides[dim];
    return position;
  }

  std::vector<ir::Expr> strides;
  ir::Expr offset = 0;
};

// Internal. Says that a program is the op `scatter`, and that its output holds its first input
// already. So only the updates are left to apply.
struct InPlaceScatter {
  std::optional<ir::ExprKind> combiner;  // If there is none, an update replaces its row.
};

// Internal. Says that a program is one iteration of a loop. Its first inputs and outputs are
// states, whose inputs hold their initial values. The views of its other outputs move with `step`.
struct Recurrence {
  int states = 0;
  ir::Expr step;  // A symbol, which goes from zero to `count`.
  ir::Expr count;
  // If set, every compute has this symbol as one dimension, and its points are independent.
  ir::Expr rows;

  int RowDimOf(const te::Tensor& tensor) const {
    return static_cast<int>(std::ranges::find(tensor.shape(), rows) - tensor.shape().begin());
  }
};

// What is known of a tensor's elements when compiling.
struct Facts {
  // None is an infinity or NaN, so their products with padding may be left out.
  bool finite = false;
  // They are i8, and the products of each four with any unsigned bytes have all their partial sums
  // within i16.
  bool light = false;
};

// One computation to compile. Nodes that compute the same share one.
struct KernelRequest {
  te::Program program;  // The driver checks its requirements ahead of the launch.
  // For each input, whether its elements are known when compiling, so that it may be packed.
  std::vector<bool> constant;
  std::vector<Facts> facts;  // By input, or there are none.

  // Internal, and only for a target that `shares_buffers`. The views are by input and then by
  // output, or there are none. Several may lie in one buffer, but an output's overlaps no other.
  std::vector<std::optional<View>> views;
  std::optional<InPlaceScatter> scatter;
  std::optional<Recurrence> recurrence;  // Internal, and only for a target that `runs_loops`.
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
  std::function<std::string()> print;  // Internal, and optional. Gives the steps' kernel IR.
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
  // compiler takes two options out of the target: `device`, an ordinal, and `memory`, the capacity
  // of each device if that is not what the driver reports.
  std::string driver;
  // Whether its code suits only one architecture of device. If so and the target has no option
  // `arch`, the compiler puts in the one that the driver reports.
  bool needs_arch = false;
  // Whether it handles narrow types and strings itself. If not, its requests have plain integers
  // in their place.
  bool has_all_types = false;
  // Internal. Whether it heeds a request's `views` and `scatter`.
  bool shares_buffers = false;

  // The rest guides placement, and is optional. Without it, a target is taken to compile anything
  // and to run at a modest speed.
  //
  // The seconds that `program` takes as one kernel, at the sizes that ir::Estimate gives. The
  // status kUnimplemented says why the target cannot compile it, as in "it has no f64".
  absl::StatusOr<double> (*estimate_kernel)(const ir::Target& target,
                                            const te::Program& program) = nullptr;
  // The seconds that moving `bytes` between the host and one of its devices takes.
  double (*estimate_copy)(const ir::Target& target, int64_t bytes) = nullptr;

  // Optional. Describes all that its code depends on beyond the plugin and the target's options,
  // such as a vendor's compiler. A device's code is kept in the compile cache only if it has this.
  absl::StatusOr<std::string> (*describe_toolchain)(const ir::Target& target) = nullptr;

  // Internal. Whether it heeds a request's `recurrence`.
  bool runs_loops = false;
};

}  // namespace heddle
