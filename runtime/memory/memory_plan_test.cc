#include "runtime/memory/memory_plan.h"

#include <random>

#include "base/tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle::runtime {
namespace {

using ::testing::ElementsAre;

MemoryPlan Plan(const std::vector<LiveRange>& blocks) { return PlanMemory(blocks).value(); }

TEST(MemoryPlanTest, AChainAlternatesBetweenTwoPlaces) {
  const MemoryPlan plan = Plan({{100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {100, 3, 4}});
  EXPECT_THAT(plan.offsets, ElementsAre(0, 128, 0, 128));
  EXPECT_EQ(plan.bytes, 256);
}

TEST(MemoryPlanTest, ChoosesTheSmallestHoleThatFits) {
  const MemoryPlan plan = Plan({{256, 0, 3}, {64, 1, 9}, {128, 2, 3}, {64, 3, 9}, {128, 4, 4}});
  EXPECT_THAT(plan.offsets, ElementsAre(0, 256, 320, 448, 320));
}

TEST(MemoryPlanTest, JoinsHolesAndGrowsTheLastOne) {
  EXPECT_EQ(Plan({{64, 0, 0}, {64, 0, 1}, {64, 0, 0}, {256, 2, 2}}).bytes, 256);
}

TEST(MemoryPlanTest, EmptyAndNegativeBlocksTakeNoRoom) {
  EXPECT_EQ(Plan({{0, 0, 1}, {-500, 0, 1}}).bytes, 0);
}

TEST(MemoryPlanTest, RejectsSizesThatWouldOverflow) {
  EXPECT_FALSE(PlanMemory(std::vector<LiveRange>{{INT64_MAX, 0, 0}}).ok());
  EXPECT_FALSE(PlanMemory(std::vector<LiveRange>(64, {int64_t{1} << 59, 0, 0})).ok());
}

TEST(MemoryPlanTest, LiveBlocksNeverOverlap) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    std::vector<LiveRange> blocks(60);
    for (LiveRange& block : blocks) {
      block.bytes = 1 + random() % 2000;
      block.first_use = random() % 40;
      block.last_use = block.first_use + random() % 8;
    }
    const auto [offsets, bytes] = Plan(blocks);
    for (size_t a = 0; a < blocks.size(); ++a) {
      ASSERT_EQ(offsets[a] % kCacheLineBytes, 0);
      ASSERT_LE(offsets[a] + blocks[a].bytes, bytes);
      for (size_t b = 0; b < a; ++b) {
        const bool apart_in_time =
            blocks[a].last_use < blocks[b].first_use || blocks[b].last_use < blocks[a].first_use;
        const bool apart_in_space = offsets[a] + blocks[a].bytes <= offsets[b] ||
                                    offsets[b] + blocks[b].bytes <= offsets[a];
        ASSERT_TRUE(apart_in_time || apart_in_space) << "blocks " << a << " and " << b;
      }
    }
  }
}

}  // namespace
}  // namespace heddle::runtime
