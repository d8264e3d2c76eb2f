#include "runtime/exec/inputs.h"

#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor Shaped(std::vector<int64_t> shape, DType dtype = DType::kF32) {
  return {dtype, std::move(shape), nullptr};
}

class InputsTest : public testing::Test {
 protected:
  InputsTest() {
    const SizeId n = AddSize(program_, Size::Kind::kVariable);
    const SizeId two = AddConstantSize(program_, 2);
    const SizeId twice = AddSize(program_, Size::Kind::kMul, two, n);
    AddInput(program_, "a", DType::kF32, {{"2*n", twice}});
    AddInput(program_, "b", DType::kF32, {{"n", n}, {"2", two}});
    AddInput(program_, "c", DType::kF32, {{"n", n}});
  }

  std::string ShapeError(const std::vector<Tensor>& inputs) {
    return std::string(SizesForInputs(program_, inputs).status().message());
  }

  std::string NameError(const std::vector<NamedTensor>& inputs) {
    return std::string(OrderInputs(program_.inputs, inputs).status().message());
  }

  Program program_;
};

TEST_F(InputsTest, ALaterInputMaySetTheVariableOfAnEarlierOne) {
  const std::vector<Tensor> inputs = {Shaped({6}), Shaped({3, 2}), Shaped({3})};
  EXPECT_THAT(SizesForInputs(program_, inputs).value(), ElementsAre(3, 2, 6));
}

TEST_F(InputsTest, AMismatchSaysWhatWasNeededAndWhatCame) {
  EXPECT_EQ(ShapeError({Shaped({6}), Shaped({3, 2}, DType::kF64), Shaped({3})}),
            "input \"b\" must be f32[n,2], but is f64[3,2]: the element type differs. Convert it "
            "to f32.");
  EXPECT_EQ(ShapeError({Shaped({6}), Shaped({3}), Shaped({3})}),
            "input \"b\" must be f32[n,2], but is f32[3]: the shape has rank 1 instead of 2.");
  EXPECT_EQ(ShapeError({Shaped({7}), Shaped({3, 2}), Shaped({3})}),
            "input \"a\" must be f32[2*n], but is f32[7]: dimension 0 of the shape is 7 instead "
            "of 6.");
  EXPECT_THAT(ShapeError({Shaped({6})}), HasSubstr("needed 3, but got 1"));
}

TEST_F(InputsTest, AClashNamesBothInputs) {
  EXPECT_EQ(ShapeError({Shaped({6}), Shaped({3, 2}), Shaped({4})}),
            "input \"c\" must be f32[n], but is f32[4]: n is 4 here, but 3 in input \"b\", which "
            "is f32[3,2].");
}

TEST_F(InputsTest, OrdersByName) {
  const std::vector<NamedTensor> named = {
      {"c", Shaped({3})}, {"a", Shaped({1})}, {"b", Shaped({2})}};
  const std::vector<Tensor> ordered = OrderInputs(program_.inputs, named).value();
  ASSERT_EQ(ordered.size(), 3);
  for (int i = 0; i < 3; ++i) EXPECT_THAT(ordered[i].shape(), ElementsAre(i + 1));
}

TEST_F(InputsTest, AWrongNameListsTheInputs) {
  const std::string list =
      R"(The model's inputs are "a" (f32[2*n]), "b" (f32[n,2]), "c" (f32[n]).)";
  EXPECT_EQ(NameError({{"z"}}), "there is no input \"z\". " + list);
  EXPECT_EQ(NameError({{"b"}}), "missing inputs \"a\", \"c\". " + list);
  EXPECT_EQ(NameError({{"b"}, {"b"}}), "input \"b\" is given twice.");
}

}  // namespace
}  // namespace heddle::runtime
