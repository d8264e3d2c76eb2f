#include "passes/autodiff/simplify_sums.h"

#include <array>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "ir/analysis/evaluate.h"
#include "ir/expr_walk.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::autodiff {
namespace {

using ir::Axis;
using ir::Expr;

// A sum of whole numbers, so that any order of adding gives the same bits, under random tests.
class RandomSum {
 public:
  explicit RandomSum(int seed) : random_(seed) {
    for (int i = Between(1, 2); i > 0; --i) outer_.push_back(ir::MakeAxis("p", Extent(12)));
    for (int i = Between(1, 3); i > 0; --i) {
      Axis axis = ir::MakeAxis("k", Extent(5));
      if (OneIn(8)) axis.min = Between(-2, 2);
      summed_.push_back(axis);
    }
    std::vector<Expr> offsets;
    for (const Axis& axis : summed_) offsets.push_back(axis.var - axis.min);
    const te::Tensor a = Numbers(ir::Extents(summed_));
    const te::Tensor b = Numbers({summed_[0].extent});
    const Expr value = OneIn(2) ? a(offsets) : a(offsets) * b({offsets[0]});
    if (summed_.size() > 1 && OneIn(6))
      summed_[1].extent = Min(summed_[1].extent, offsets[0] + Between(0, 1));

    Expr condition = ir::Bool(true);
    for (const Axis& axis : outer_) {
      if (!OneIn(6)) condition = And(condition, Eq(Index(), axis.var * (OneIn(6) ? 2 : 1)));
    }
    if (OneIn(3)) condition = And(condition, Le(Index(), outer_[0].var));
    body_ = te::Sum(If(condition, value, ir::Float(DType::kF64, 0)), summed_);
  }

  te::Tensor AsWritten() const { return te::BuildTensor("sum", outer_, body_).value(); }
  te::Tensor Simplified() const { return SimplifySums("sum", outer_, body_); }

 private:
  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool OneIn(int n) { return Between(1, n) == 1; }
  Expr Extent(int most) { return OneIn(5) ? ir::Symbol("n") : Expr(Between(1, most)); }

  static te::Tensor Numbers(const ir::Shape& shape) {
    return te::Compute("numbers", shape, [&](te::Indices i) {
      return Cast(DType::kF64, FloorMod(ir::FlattenIndex(i, shape) * 37, 101) + 1);
    });
  }

  Expr Index() {
    Expr index = Between(-3, 3);
    for (const Axis& axis : summed_) {
      if (!OneIn(3)) index = index + axis.var * (OneIn(8) ? summed_.back().extent : Between(-3, 4));
    }
    switch (Between(0, 9)) {  // clang-format off
      case 0: return FloorDiv(index, Between(2, 4));
      case 1: return FloorMod(index, Between(2, 4));
      case 2: return Min(index, Between(0, 5));
      case 3: return summed_[0].var * Select(Eq(ir::Symbol("n"), 1), 0, 1);
      case 4: return Cast(DType::kI64, Numbers({summed_[0].extent})({summed_[0].var - summed_[0].min})) / 16 + index;
      default: return index;
    }  // clang-format on
  }

  std::mt19937 random_;
  std::vector<Axis> outer_;
  std::vector<Axis> summed_;
  Expr body_;
};

std::vector<double> Evaluate(const te::Tensor& tensor, int64_t n) {
  const Expr symbol = ir::Symbol("n");
  std::vector<double> result(*Substitute(ir::Product(tensor.shape()), {{symbol, n}}).AsInt());
  const absl::Status status =
      te::Evaluate({{}, {tensor}}, {}, std::array<void*, 1>{result.data()}, {{symbol, n}});
  EXPECT_TRUE(status.ok()) << status;
  return result;
}

TEST(SimplifySumsTest, AgreesWithBruteForce) {
  int cheaper = 0;
  constexpr int kSeeds = 600;
  for (int seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    const RandomSum sum(seed);
    const te::Tensor before = sum.AsWritten();
    const te::Tensor after = sum.Simplified();
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << te::ToString({{}, {before}})
                                    << " became " << te::ToString({{}, {after}}));
    for (const int64_t n : {0, 1, 4}) EXPECT_EQ(Evaluate(after, n), Evaluate(before, n)) << n;
    int64_t iterations = 0;
    for (const te::Tensor& compute : te::Computes({&after, 1})) {
      if (compute.name() != "numbers") iterations += ir::Estimate(te::Iterations(compute));
    }
    cheaper += iterations < ir::Estimate(te::Iterations(before));
  }
  EXPECT_GT(cheaper, kSeeds / 2);
}

}  // namespace
}  // namespace heddle::autodiff
