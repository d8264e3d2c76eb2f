// Finds the pairs of steps that passes/cpu/pairing.h describes, for one panel of weights.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace heddle::cpu {

struct Step {
  static constexpr int kChannels = 4;
  static constexpr int kColumns = 8;

  int32_t first = 0;     // The place of its first channel along the sum.
  bool flipped = false;  // Whether it reads 255 - a for each odd channel, with a negated weight.
  std::array<int8_t, size_t{kColumns} * kChannels> weights = {};  // Column by column.
};
using StepPair = std::array<Step, 2>;

// `panel` has the weights of one column after another, and each has a multiple of 4. Every weight
// is the sum of its shares in the result. A step that has no partner is given one of zeros.
std::vector<StepPair> MatchSteps(std::span<const int8_t> panel);

}  // namespace heddle::cpu
