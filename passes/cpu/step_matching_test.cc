#include "passes/cpu/step_matching.h"

#include <algorithm>
#include <random>
#include <vector>

#include "gtest/gtest.h"

namespace heddle::cpu {
namespace {

// Returns how many steps are taken for each that `panel` has.
double CheckMatching(const std::vector<int8_t>& panel) {
  const size_t depth = panel.size() / Step::kColumns;
  const std::vector<StepPair> pairs = MatchSteps(panel);
  std::vector<int> sums(panel.size());
  for (const StepPair& pair : pairs) {
    for (size_t half = 0; half < pair[0].weights.size(); half += 2) {
      int least = 0;
      int most = 0;
      for (const Step& step : pair) {
        for (const size_t i : {half, half + 1}) {
          const int weight = step.weights[i];
          (weight < 0 ? least : most) += UINT8_MAX * weight;
          sums[i / Step::kChannels * depth + step.first + i % Step::kChannels] +=
              step.flipped && i % 2 == 1 ? -weight : weight;
        }
      }
      EXPECT_GE(least, INT16_MIN);
      EXPECT_LE(most, INT16_MAX);
    }
  }
  EXPECT_TRUE(std::ranges::equal(sums, panel));
  return 2.0 * Step::kChannels * static_cast<double>(pairs.size()) / static_cast<double>(depth);
}

// Each weight is the sum of four numbers within `spread` of zero.
std::vector<int8_t> RandomPanel(size_t depth, int spread, std::mt19937& random) {
  std::vector<int8_t> panel(depth * Step::kColumns);
  for (int8_t& weight : panel) {
    int sum = 0;
    for (int i = 0; i < 4; ++i) sum += static_cast<int>(random() % (2 * spread + 1)) - spread;
    weight = static_cast<int8_t>(std::clamp(sum, -128, 127));
  }
  return panel;
}

TEST(StepMatchingTest, KeepsEveryWeightAndNeverOverflows) {
  std::mt19937 random;
  for (const size_t depth : {4, 12, 64, 516, 1100}) {
    for (const int spread : {0, 10, 30, 50, 500})
      EXPECT_LE(CheckMatching(RandomPanel(depth, spread, random)), 4);
  }
  for (const int8_t weight : {-128, -127, -65, -64, 64, 65, 127})
    EXPECT_LE(CheckMatching(std::vector(size_t{64} * Step::kColumns, weight)), 4);
}

TEST(StepMatchingTest, WeightsLikeTrainedOnesTakeFewMoreSteps) {
  std::mt19937 random;
  EXPECT_EQ(CheckMatching(RandomPanel(512, 10, random)), 1);
  EXPECT_LT(CheckMatching(RandomPanel(512, 28, random)), 1.1);
}

}  // namespace
}  // namespace heddle::cpu
