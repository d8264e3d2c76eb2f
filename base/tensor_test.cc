#include "base/tensor.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

using ::testing::HasSubstr;

TEST(TensorTest, ConvertsValuesToItsType) {
  const Tensor bytes = Tensor::FromInts(DType::kI8, {2}, {{130, -1}});
  EXPECT_EQ(bytes.IntAt(0), -126);
  EXPECT_EQ(bytes.FloatAt(1), -1.0);
  EXPECT_EQ(Tensor::FromFloats(DType::kBool, {}, {{0.5}}).IntAt(0), 1);
  EXPECT_EQ(Tensor::FromFloats(DType::kU64, {}, {{0x1.8p63}}).FloatAt(0), 0x1.8p63);
  EXPECT_EQ(Tensor::FromInts(DType::kF16, {}, {{2049}}).FloatAt(0), 2048.0);
}

TEST(TensorTest, EqualityComparesTypeShapeAndBits) {
  const Tensor tensor = Tensor::FromFloats(DType::kF32, {2}, {{0.0, 1.0}});
  EXPECT_TRUE(tensor == Tensor::FromFloats(DType::kF32, {2}, {{0.0, 1.0}}));
  EXPECT_FALSE(tensor == Tensor::FromFloats(DType::kF32, {2}, {{-0.0, 1.0}}));
  EXPECT_FALSE(tensor == Tensor(DType::kF32, {1, 2}, tensor.storage()));
  EXPECT_FALSE(tensor == Tensor(DType::kI32, {2}, tensor.storage()));
}

TEST(TensorTest, RejectsImpossibleShapes) {
  EXPECT_EQ(Tensor::Allocate(DType::kF32, {2, -1}).status().message(),
            "f32[2,-1] has a negative dimension");
  EXPECT_THAT(Tensor::Allocate(DType::kF32, {1LL << 40, 1LL << 40}).status().message(),
              HasSubstr("too large"));
  EXPECT_TRUE(Tensor::Allocate(DType::kF32, {1LL << 40, 1LL << 40, 0}).ok());
}

TEST(StorageTest, IsAlignedAndNeverNull) {
  for (int64_t bytes : {0, 1, 100, 5 << 20}) {
    const Storage storage = *AllocateStorage(bytes);
    EXPECT_NE(storage, nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(storage.get()) % kCacheLineBytes, 0);
  }
}

}  // namespace
}  // namespace heddle
