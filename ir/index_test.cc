#include "ir/index.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"
#include "ir/expr_walk.h"
#include "ir/te.h"

namespace heddle::ir {
namespace {

class SimplifierTest : public testing::Test {
 protected:
  std::string Simplified(const Expr& e) { return ToString(simplifier_.Simplify(e)); }

  const Expr n_ = Symbol("n");
  const Expr m_ = Symbol("m");
  const Expr i_ = Var("i");  // Below n.
  const Expr j_ = Var("j");  // Below 8.
  const Expr k_ = Var("k");  // Below m.
  Simplifier simplifier_{std::vector<Axis>{{i_, n_}, {j_, 8}, {k_, m_}}};
};

TEST_F(SimplifierTest, PolynomialsHaveOneForm) {
  EXPECT_EQ(Simplify((n_ + 1) * (m_ + 2)), Simplify(2 + m_ * n_ + m_ + n_ + n_));
  EXPECT_EQ(Simplify(Min(n_, m_)), Simplify(Min(m_, n_)));
  EXPECT_EQ(Simplified((i_ + n_) * 2 - i_ - n_ * 2), "i");
}

TEST_F(SimplifierTest, UndoesFlattening) {
  EXPECT_EQ(Simplified(FloorDiv(i_ * 8 + j_, 8)), "i");
  EXPECT_EQ(Simplified(FloorMod(i_ * 8 + j_, 8)), "j");
  EXPECT_EQ(Simplified(FloorDiv(i_ * m_ + k_, m_)), "i");
  EXPECT_EQ(Simplified(FloorMod(i_ * m_ + k_, m_)), "k");
  EXPECT_EQ(Simplified(FloorDiv(i_ * 8 + j_, 16)), "i // 2");
}

TEST_F(SimplifierTest, UndoesUnflattening) {
  const Shape shape = {n_, 3, m_};
  EXPECT_EQ(Simplified(FlattenIndex(UnflattenIndex(i_, shape), shape)), "i");
  EXPECT_EQ(Simplified(FloorDiv(FloorDiv(i_, 2), 3)), "i // 6");
  EXPECT_EQ(Simplified(FloorMod(FloorMod(i_, 6), 3)), "i % 3");
}

TEST_F(SimplifierTest, AChainOfStridesDividesOnce) {
  Expr length = n_;
  for (int i = 0; i < 10; ++i) length = Simplify(FloorDiv(length - 1, 2) + 1);
  EXPECT_EQ(ToString(length), "(n + 1023) // 1024");
}

TEST_F(SimplifierTest, SettlesComparisonsByRange) {
  EXPECT_EQ(Simplified(InRange(i_ * 8 + j_, n_ * 8)), "true");
  EXPECT_EQ(Simplified(Eq(j_, 8)), "false");
  EXPECT_EQ(Simplified(Clamp(j_, 0, 7)), "j");
  EXPECT_EQ(Simplified(Le(FloorDiv(n_, 4) * 4, n_)), "true");
  EXPECT_EQ(Simplified(Lt(j_, 7)), "j < 7");
}

TEST_F(SimplifierTest, ASizeMayBeZeroButOnlyASignedOneNegative) {
  EXPECT_TRUE(CanProve(Le(0, n_)));
  EXPECT_FALSE(CanProve(Lt(0, n_)));
  EXPECT_FALSE(CanProve(Le(0, SignedSymbol("s"))));
}

TEST_F(SimplifierTest, LeavesComparisonsOfDataAlone) {
  const Expr x = te::Placeholder("x", DType::kI64, {8})({j_});
  EXPECT_EQ(simplifier_.Simplify(Lt(x, x + 1)), Lt(x, x + 1));
}

TEST_F(SimplifierTest, ADividedSizeIsNotTakenToBeTiny) {
  EXPECT_EQ(Estimate(FloorDiv(n_, 2)) * 2, Estimate(n_));
  EXPECT_GT(Estimate(FloorDiv(n_ + 240, 320) - 1), 16);
}

TEST_F(SimplifierTest, FindsStrides) {
  EXPECT_EQ(Stride((i_ * m_ + k_) * 3, i_), m_ * 3);
  EXPECT_EQ(Stride(k_, i_), 0);
  EXPECT_EQ(Stride(i_ * i_, i_), std::nullopt);
  EXPECT_EQ(Stride(FloorDiv(i_, 2), i_), std::nullopt);
}

// Random indices over three axes whose ranges are constant, symbolic or dependent.
class RandomIndices {
 public:
  explicit RandomIndices(uint32_t seed) : random_(seed) {
    for (const char* name : {"i", "j", "k"}) {
      const Expr earlier = axes_.empty() ? m_ : axes_.back().var;
      axes_.push_back({Var(name), Pick({1, 2, 4, 6, n_, m_, n_ + 1, m_ * 2, earlier + 2}),
                       Pick({0, 0, 0, 0, 0, 3, -2, earlier})});
    }
  }

  const std::vector<Axis>& axes() const { return axes_; }

  Expr Index(int depth) {
    if (depth == 0) {
      const std::vector<Expr> v = Vars(axes_);
      return Pick({v[0], v[1], v[2], v[0] * axes_[1].extent + v[1], n_, m_, s_, 1, 2, 7, -3});
    }
    const Expr a = Index(depth - 1);
    const Expr b = Index(Below(depth));
    const Expr d = Pick({2, 3, 4, 8, 12, n_, m_, m_ * 2, n_ * m_, n_ + 1, axes_[1].extent});
    if (Below(8) == 0) return Select(Condition(depth - 1), a, b);
    return Pick({a + b, a - b, a * d, a * d + b, a * b, FloorDiv(a, d), FloorDiv(a, d) * d + b,
                 FloorMod(a, d), FloorMod(a, d) + b, a / d, Make(ExprKind::kRem, {a, d}), Min(a, b),
                 Max(a, b), Abs(a)});
  }

  Expr Condition(int depth) {
    const Expr a = Index(depth);
    const Expr b = Index(Below(depth + 1));
    return Pick({Lt(a, b), Le(a, b), Eq(a, b), Le(0, a)});
  }

  // A value for each symbol and axis, unless some axis turns out to be empty.
  std::optional<ExprMap> Point() {
    ExprMap point = {{n_, Below(5)}, {m_, Below(5)}, {s_, Below(9) - 4}};
    for (const Axis& axis : axes_) {
      const int64_t extent = Substitute(axis.extent, point).AsInt().value();
      if (extent <= 0) return std::nullopt;
      point[axis.var] = Substitute(axis.min, point) + Pick({0, extent - 1, Below(extent)});
    }
    return point;
  }

 private:
  int Below(int64_t limit) { return static_cast<int>(random_() % limit); }
  Expr Pick(const std::vector<Expr>& choices) { return choices[Below(std::ssize(choices))]; }

  std::mt19937 random_;
  const Expr n_ = Symbol("n");
  const Expr m_ = Symbol("m");
  const Expr s_ = SignedSymbol("s");
  std::vector<Axis> axes_;
};

// The rules take it that every divisor is positive.
bool DivisorsArePositive(const Expr& e, const ExprMap& point) {
  return std::ranges::all_of(PostOrder(e), [&](const Expr& part) {
    const bool divides = part.kind() >= ExprKind::kDiv && part.kind() <= ExprKind::kFloorMod;
    return !divides || Substitute(part.operand(1), point).AsInt() > 0;
  });
}

// For other seeds, add --gtest_shuffle --gtest_repeat=N.
TEST(SimplifierPropertyTest, KeepsEveryValue) {
  constexpr int kExpressions = 2000;
  const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  for (int seed = round * kExpressions; seed < (round + 1) * kExpressions; ++seed) {
    RandomIndices random(seed);
    const Expr e = seed % 4 == 0 ? random.Condition(2) : random.Index(seed % 4);
    const Expr simplified = Simplifier(random.axes()).Simplify(e);
    for (int sample = 0; sample < 24; ++sample) {
      const std::optional<ExprMap> point = random.Point();
      if (!point || !DivisorsArePositive(e, *point)) continue;
      ASSERT_EQ(Substitute(simplified, *point).AsInt(), Substitute(e, *point).AsInt())
          << "seed " << seed << ": " << ToString(e) << " became " << ToString(simplified);
    }
  }
}

}  // namespace
}  // namespace heddle::ir
