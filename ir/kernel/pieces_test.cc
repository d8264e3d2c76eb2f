#include "ir/kernel/pieces.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::te {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Tensor TensorOf(std::string_view definition) {
  return ir::ParseTe("a: f32[n,4], b: f32[m,4]", absl::StrCat(definition, " yield y")).outputs[0];
}

std::vector<std::string> Pieces(std::string_view definition) {
  std::vector<std::string> texts;
  for (const auto& [tensor, origin] : PiecesOf(TensorOf(definition))) {
    texts.push_back(absl::StrCat(ToString(tensor.shape()), " at ", ToString(origin),
                                 ReshapedBy(tensor) ? ", a copy" : ""));
  }
  return texts;
}

TEST(PiecesTest, AConcatenationComesApartWhateverIsFusedWithIt) {
  EXPECT_THAT(Pieces("y[i: n + m, j: 4] = if(i < n, a[i, j], exp(b[i - n, j]))"),
              ElementsAre("[n,4] at [0,0], a copy", "[m,4] at [n,0]"));
  EXPECT_THAT(Pieces("y[i: n, j: 8] = -if(j < 4, a[i, j], a[i, j - 4])"),
              ElementsAre("[n,4] at [0,0]", "[n,4] at [0,4]"));
}

TEST(PiecesTest, OtherChoicesLeaveATensorWhole) {
  EXPECT_THAT(Pieces("y[i: n, j: 4] = if(j < i, a[i, j], f32(0))"), IsEmpty());
  EXPECT_THAT(Pieces("y[i: n, j: 4] = if(a[i, j] < f32(0), f32(0), a[i, j])"), IsEmpty());
}

TEST(PiecesTest, AReshapeHasAllTheElementsInTheirOrder) {
  EXPECT_TRUE(ReshapedBy(TensorOf("y[i: 4 * n] = a[i // 4, i % 4]")));
  EXPECT_FALSE(ReshapedBy(TensorOf("y[i: 4, j: n] = a[j, i]")));
  EXPECT_FALSE(ReshapedBy(TensorOf("y[j: 4] = a[0, j]")));
}

}  // namespace
}  // namespace heddle::te
