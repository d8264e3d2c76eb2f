#pragma once

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/analysis/contraction.h"
#include "ir/expr_walk.h"
#include "ir/te.h"

namespace heddle::schedule {

using ir::Axis;
using ir::EstimatePoints;
using ir::Expr;
using ir::ExprKind;
using ir::ExprMap;

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The size of the fewest, most nearly equal blocks of at most `most` that cover `extent`.
inline int64_t EvenBlockSize(int64_t extent, int64_t most) {
  return CeilDiv(extent, CeilDiv(extent, most));
}

// One loop nest's worth of work, over flat buffers: for each point of `axes`,
//
//   buffer[index] = value
//
// where `value` may use `reduced`, the result of a reduction at that point. So `value` is that
// reduction's epilogue. Its loads are scalar and still guarded by If. Every axis starts at zero.
struct Stage {
  std::vector<Axis> axes;
  Expr buffer;
  Expr index;
  Expr value;
  std::optional<te::Reduction> reduction;
  Expr reduced;                  // A variable.
  int component = 0;             // Which of the reduction's results `reduced` is.
  Expr exists = ir::Bool(true);  // Where this fails, `value` is neither computed nor stored.

  std::vector<Axis> reduction_axes() const {
    return reduction ? reduction->axes : std::vector<Axis>{};
  }
  // Whether the range of some reduction axis depends on `var`.
  bool RangesDependOn(const Expr& var) const;
  // The expressions that are evaluated most often: the reduction's if there is one.
  std::vector<Expr> HotExpressions() const;
  // How often that is, for each point of `axes`.
  Expr Depth() const { return ir::Product(ir::Extents(reduction_axes())); }

  // Nothing unless it sums the products of two operands over a whole box of axes.
  std::optional<te::Contraction> AsContraction() const;

  // Rewrites every expression in place.
  void Transform(absl::FunctionRef<Expr(const Expr&)> transform);
  // Replaces variables, and simplifies within the current axes.
  void Substitute(const ExprMap& replacements);
};

// Makes a stage of `buffer[index] = body`, where `body` holds at most one reduction.
Stage MakeStage(std::vector<Axis> axes, Expr buffer, Expr index, const Expr& body);

// Chooses the stage's axes afresh, by the memory that they walk rather than by the shapes that they
// came from. An axis that is divided in an index is split, axes that walk memory as one are merged,
// and the axis with the smallest stride comes last. This is what makes views free.
void Normalize(Stage& stage);

// Returns one axis over all the points of `axes` in row-major order, and adds to `renamed` what
// each of their variables is in terms of it.
Axis Flatten(std::string name, std::span<const Axis> axes, ExprMap& renamed);

// Restricts `stage.axes[axis]` to one block of up to `size` points. `blocks` counts the blocks.
void Restrict(Stage& stage, int axis, const Axis& blocks, int64_t size);
// The axis that counts the blocks of `size` points in `extent`.
Axis BlocksOf(const Expr& extent, int64_t size);

// Those of `axes` that `e` depends on.
std::vector<Axis> AxesIn(const Expr& e, std::span<const Axis> axes);

// Whether `part` of `body` is anywhere evaluated only if some test holds.
bool IsGuarded(const Expr& part, const Expr& body);

// The distinct loads within `exprs`.
std::vector<Expr> LoadsOf(std::span<const Expr> exprs);
inline const Expr& BufferOf(const Expr& load) { return load.operand(0); }
inline const Expr& IndexOf(const Expr& load) { return load.operand(1); }

}  // namespace heddle::schedule
