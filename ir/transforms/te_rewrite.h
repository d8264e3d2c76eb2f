// Rewriting tensor expressions. Tensors are immutable, so each of these builds new ones.

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "ir/expr_walk.h"
#include "ir/te.h"

namespace heddle::te {

struct ClonedAxes {
  std::vector<Axis> axes;
  ir::ExprMap old_to_new;
};

// Returns axes with the same names, ranges, kinds and thread tags, on fresh variables. A range that
// depends on a sibling axis depends on its clone.
ClonedAxes CloneAxes(std::span<const Axis> axes);

// Puts a reduction on fresh axes. Any other expression is returned as it is.
Expr CloneReduction(const Expr& e);

struct BuildOptions {
  // Whether the compute gets clones of the axes and of its reduction's, so that it shares none.
  bool clone_axes = true;
};

// Builds a compute on `axes`, with an output per expression. A single reduction expands
// to an output per component. It is an error for the list to be empty, to mix a reduction with
// anything but its own components in order, or to hold a reduction inside a larger expression.
absl::StatusOr<std::vector<Tensor>> BuildTensors(Label label, std::span<const Axis> axes,
                                                 std::vector<Expr> bodies,
                                                 const BuildOptions& options = {});
// The same for one body. If that is a component of a reduction, returns that component's output.
absl::StatusOr<Tensor> BuildTensor(Label label, std::span<const Axis> axes, const Expr& body,
                                   const BuildOptions& options = {});

// Returns `tensor` with the body that `transform` makes of its own, on fresh axes and with the same
// label. A placeholder, or a body that comes back unchanged, gives the very same tensor.
Tensor TransformBody(const Tensor& tensor,
                     absl::FunctionRef<Expr(const Expr& body, std::span<const Axis>)> transform);

// What a read of a compute equals: its body at the read's indices.
Expr ExpandRead(const Expr& read);

struct InlineOptions {
  // The tensors that may be inlined. If absent, all may.
  std::optional<absl::flat_hash_set<Tensor>> allowed;
  // Whether a reduction is inlined where its read is the whole body. Nowhere else can it be.
  bool reductions = false;
};

// Replaces reads of computes by their bodies, again and again, reads inside indices too. Tensors
// that stay are not entered.
Tensor Inline(const Tensor& tensor, const InlineOptions& options = {});

// If the whole body is one read of a compute, reduction or not, inlines that read once.
Tensor InlineTail(const Tensor& tensor);

// How many times computing a tensor evaluates its body, or its reduction's sources.
Expr Iterations(const Tensor& compute);

// Returns `tensors` as a program's outputs must be: a placeholder or a repeat becomes a copy.
std::vector<Tensor> DistinctComputes(std::vector<Tensor> tensors);

using TensorMap = absl::flat_hash_map<Tensor, Tensor>;

// Returns `tensor` with its own reads of each key turned into reads of that key's value.
Tensor Redirect(const Tensor& tensor, const TensorMap& replacements);

// Rebuilds the computes behind `outputs`, producers first, with reads redirected to `replacements`
// and to what has been rebuilt. `rewrite` gets each compute's original and its redirected form, and
// returns the tensor, of the same type, that takes its place. Returns the new outputs.
std::vector<Tensor> Rebuild(
    std::span<const Tensor> outputs, TensorMap replacements,
    absl::FunctionRef<Tensor(const Tensor& original, const Tensor& redirected)> rewrite =
        [](const Tensor&, const Tensor& redirected) { return redirected; });

}  // namespace heddle::te
