#include "ir/kernel/matrix_unit.h"

#include <algorithm>
#include <set>
#include <utility>

#include "gtest/gtest.h"
#include "ir/index.h"

namespace heddle::loop {
namespace {

using Position = std::pair<int64_t, int64_t>;

int64_t ValueOf(const ir::Expr& e) { return ir::Simplify(e).AsInt().value(); }

Position At(const Fragment& fragment, int thread, int place) {
  const auto [row, column] = fragment.layout.PositionOf(thread, place);
  return {ValueOf(row), ValueOf(column)};
}

void ExpectToCover(const Fragment& fragment, int rows, int columns) {
  std::set<Position> seen;
  // Any further threads repeat these.
  const int threads = rows * columns / fragment.size();
  for (int thread = 0; thread < threads; ++thread) {
    for (int place = 0; place < fragment.size(); ++place) {
      const auto [row, column] = At(fragment, thread, place);
      EXPECT_TRUE(row < rows && column < columns && seen.emplace(row, column).second);
      EXPECT_EQ(ValueOf(FragmentLayout::Number(fragment.layout.threads, {row, column})), thread);
      EXPECT_EQ(ValueOf(FragmentLayout::Number(fragment.layout.places, {row, column})), place);
    }
  }
  EXPECT_EQ(seen.size(), rows * columns);
}

TEST(MatrixUnitTest, EachElementHasOnePlaceInOneThread) {
  for (const MatrixUnit& unit : MatrixUnits()) {
    SCOPED_TRACE(unit.name);
    Fragment sums = unit.sums;
    if (unit.slices() > 1) sums.layout.places.erase(sums.layout.places.begin());
    ExpectToCover(sums, unit.m, unit.n);
    ExpectToCover(unit.a, unit.m, unit.k);
    ExpectToCover(unit.b, unit.k, unit.n);
  }
}

// The formulas are those of the PTX manual, for mma.m16n8k16.
TEST(MatrixUnitTest, TensorCoresHaveNvidiasFragments) {
  for (const char* name : {"warp_product_f16", "warp_product_bf16"}) {
    const MatrixUnit& unit = *std::ranges::find(MatrixUnits(), name, &MatrixUnit::name);
    for (int lane = 0; lane < 32; ++lane) {
      const int group = lane >> 2;
      const int pair = lane % 4 * 2;
      for (int i = 0; i < 8; ++i) {
        EXPECT_EQ(At(unit.a, lane, i), Position(i < 2 || (4 <= i && i < 6) ? group : group + 8,
                                                pair + (i & 1) + (i < 4 ? 0 : 8)));
      }
      for (int i = 0; i < 4; ++i) {
        EXPECT_EQ(At(unit.b, lane, i), Position(pair + (i & 1) + (i < 2 ? 0 : 8), group));
        EXPECT_EQ(At(unit.sums, lane, i), Position(i < 2 ? group : group + 8, pair + (i & 1)));
      }
    }
  }
}

}  // namespace
}  // namespace heddle::loop
