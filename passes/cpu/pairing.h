// Exact products of bytes on AVX2, by vpmaddubsw. A *step* of that instruction takes four channels
// of a row, and their weights in a panel of eight columns. Each half of a lane gets the sum of two
// products, in 16 bits, where it saturates unless the weights are light.
//
// The weights are known, so each panel gets a list of steps of its own, in *pairs* that are light
// enough to be added up in 16 bits as well. Two things make all steps light:
//
// - Activations are staged twice, the second time with 255 - a in their odd channels. A step that
//   reads those has its odd weights negated, so two that are heavy and of one sign now cancel.
// - The few steps that are heavy either way are taken twice, with half of each weight.

#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/contraction.h"
#include "passes/cpu/kernel_editor.h"
#include "passes/cpu/machine.h"
#include "passes/cpu/step_matching.h"

namespace heddle::cpu {

class PairedSteps {
 public:
  // Returns nothing unless this is faster than products of i16. `c.b` reads only constants, and is
  // `weights` less a zero point. `channel` is the one of `c.summed` that activations lie along.
  static std::optional<PairedSteps> Of(const te::Contraction& c, const ir::Expr& weights,
                                       const ir::Axis& channel, const KernelEditor& kernel,
                                       const Machine& machine);

  // How many channels the activations must be staged with.
  const ir::Expr& length() const { return summed_.back().extent; }

  // The sum of the weights times `staged`, which is a read of u8 from StageOperand. It runs over a
  // panel's pairs, the halves of a lane, the two steps, and the two bytes of a half.
  te::Reduction Sum(const ir::Expr& staged, const ir::Expr& initial, KernelEditor& kernel) const;

 private:
  // The constants have room for this many pairs in each panel.
  int64_t MostPairs() const;
  // Calls `visit` with the number of each step, in that layout.
  void ForEachStep(absl::FunctionRef<void(int64_t number, const Step&)> visit) const;
  // [panel, pair, column, half, step, byte]
  Tensor Weights() const;
  // What the 255 in flipped channels adds to each column of each panel.
  Tensor Excess() const;
  // Moves `position`, which is in terms of the old axes of the sum, to the first channel of a step.
  // `step` is its panel, pair and place in that.
  std::vector<ir::Expr> PositionOf(const std::vector<ir::Expr>& step,
                                   std::vector<ir::Expr> position, const ir::Shape& shape,
                                   KernelEditor& kernel) const;

  std::vector<ir::Axis> own_;     // The weights' axes in the result. The last is the column.
  std::vector<ir::Axis> summed_;  // The last is the channel.
  std::vector<std::vector<StepPair>> panels_;
};

}  // namespace heddle::cpu
