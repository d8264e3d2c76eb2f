// The parts that all targets' schedules share, against the kernel IR that they should make.

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"
#include "ir/text/kernel_parser.h"
#include "ir/text/kernel_printer.h"
#include "targets/schedule/plain_mma.h"
#include "targets/schedule/plan_builder.h"
#include "targets/schedule/scatter.h"
#include "targets/schedule/tile.h"

namespace heddle::schedule {
namespace {

void ExpectKernel(const loop::Function& function, std::string_view text) {
  const absl::StatusOr<loop::Function> expected = loop::Parse(text);
  ASSERT_EQ(expected.status(), absl::OkStatus()) << ToString(function);
  EXPECT_EQ(ToString(function), ToString(*expected));
}

// A request for one tensor, `y`.
class ScheduleTest : public testing::Test {
 protected:
  void Request(std::string_view inputs, std::string_view y,
               std::vector<std::optional<View>> views = {}) {
    request_ = {.program = ir::ParseTe(inputs, absl::StrCat(y, " yield y")),
                .views = std::move(views)};
    request_.constant.resize(request_.program.inputs.size());
    plan_.emplace(request_, "k");
    stage_ = plan_->StageOf(FindClusters(request_.program, {}).back().last()).value();
  }

  // A tile of one row.
  Tile TileOf(const Strip& strip) const {
    return {stage_, {{}}, strip, ir::Simplifier(stage_.axes)};
  }

  void Expect(loop::Stmts body, std::string_view text, std::vector<Axis> tasks = {}) {
    plan_->AddStep({std::move(tasks), std::move(body)}, /*flops=*/0);
    ExpectKernel(std::move(*plan_).Finish().functions[0], text);
  }

  KernelRequest request_;
  std::optional<PlanBuilder> plan_;
  Stage stage_;
};

TEST_F(ScheduleTest, AShortStripIsMaskedAndWhatItsLanesShareStaysScalar) {
  Request("x: f32[3], s: f32[]", "y[i: 3] = x[i] * exp(s[])");
  Expect(TileOf({.axis = stage_.axes[0].var, .lanes = 4, .count = 3}).Finish(), R"(
    kernel k_0(y: f32, x: f32, s: f32) task in 1 {
      store y[ramp(0, 1, 4)] =
          load(x, ramp(0, 1, 4), ramp(i32(0), i32(1), 4) < i32(3)) * exp(s[0])
          where ramp(i32(0), i32(1), 4) < i32(3)
    })");
}

TEST_F(ScheduleTest, AGuardBecomesThePredicateOfItsLoads) {
  Request("x: f32[n]", "y[i: 4] = if(i < n, x[i], f32(1))");
  Expect(TileOf({.axis = stage_.axes[0].var, .lanes = 4}).Finish(), R"(
    kernel k_0(y: f32, x: f32; n) task in 1 {
      store y[ramp(0, 1, 4)] =
          select(ramp(0, 1, 4) < n, load(x, ramp(0, 1, 4), ramp(0, 1, 4) < n), f32(1))
    })");
}

TEST_F(ScheduleTest, AViewGivesItsStridesAndOffset) {
  Request("x: f32[4]", "y[i: 4] = -x[i]", {View{{2}, 1}, View{{1}, 8}});
  Expect(TileOf({.axis = stage_.axes[0].var, .lanes = 4}).Finish(), R"(
    kernel k_0(y: f32, x: f32) task in 1 {
      store y[ramp(8, 1, 4)] = -x[ramp(1, 2, 4)]
    })");
}

TEST_F(ScheduleTest, ASumOfProductsStaysInRegistersAndItsLoopIsUnrolled) {
  Request("a: f32[n], b: f32[n,4]", "y[j: 4] = sum over [k: n] of a[k] * b[k, j]");
  const Strip strip = {.axis = stage_.axes[0].var, .lanes = 4};
  Tile tile = TileOf(strip);
  const Axis k = stage_.reduction->axes[0];
  const auto step = [&](const Expr& value, int) -> loop::Stmts {
    return {tile.Update(*stage_.reduction, strip, {{k.var, value}})};
  };
  Expect(loop::Sequence({{tile.Start()}, Unrolled(k, 2, step), tile.Finish()}), R"(
    kernel k_0(a: f32, b: f32, y: f32; n) task in 1 {
      set acc0 = broadcast(f32(0), 4)
      for k in 0, n // 2 {
        set acc0 = fma(a[k * 2], b[ramp(k * 8, 1, 4)], acc0)
        set acc0 = fma(a[k * 2 + 1], b[ramp(k * 8 + 4, 1, 4)], acc0)
      }
      for k_1 in n // 2 * 2, n {
        set acc0 = fma(a[k_1], b[ramp(k_1 * 4, 1, 4)], acc0)
      }
      store y[ramp(0, 1, 4)] = acc0
    })");
}

TEST_F(ScheduleTest, MaskedLanesOfAReductionDoNotCount) {
  Request("x: f32[3]", "y[] = max over [k: 3] of x[k]");
  const Strip strip = {.axis = stage_.reduction->axes[0].var, .lanes = 4, .count = 3};
  Tile tile = TileOf(strip);
  Expect(loop::Sequence(
             {{tile.StartLanes(), tile.Update(*stage_.reduction, strip)}, tile.FinishLanes()}),
         R"(
    kernel k_0(x: f32, y: f32) task in 1 {
      set acc0 = broadcast(f32(-inf), 4)
      set acc0 = select(ramp(i32(0), i32(1), 4) < i32(3),
          max(acc0, load(x, ramp(0, 1, 4), ramp(i32(0), i32(1), 4) < i32(3))), acc0)
      store y[0] = max(lanes(max(lanes(acc0, 0, 2), lanes(acc0, 2, 2)), 0, 1),
                       lanes(max(lanes(acc0, 0, 2), lanes(acc0, 2, 2)), 1, 1))
    })");
}

TEST_F(ScheduleTest, EachOwnerOfAScatterAppliesItsOwnUpdatesInOrder) {
  Request("x: f32[r,4], keys: i64[n], u: f32[n,4]", "y[i: r, j: 4] = x[i, j]");
  request_.scatter = {ExprKind::kAdd};
  const Scatter scatter(request_, *plan_);
  stage_ = scatter.row();
  const Axis owner = ir::MakeAxis("owner", 2);
  Expect(scatter.ForEachUpdate(owner, TileOf({.axis = stage_.axes[0].var, .lanes = 4}).Finish()),
         R"(
    kernel k_0(keys: i64, y: f32, u: f32; n, r) task in 2 {
      let owner = task
      for update in 0, n {
        let key = keys[update]
        if 0 <= key && key < r && and(key, 1) == owner {
          store y[ramp(key * 4, 1, 4)] = y[ramp(key * 4, 1, 4)] + u[ramp(update * 4, 1, 4)]
        }
      }
    })",
         {owner});
}

TEST(PlainMmaTest, ADotProductIsALoopOverTheElementsOfAWord) {
  loop::Function function = loop::Parse(R"(
    kernel k(a: i16, b: i16, y: i32) task in 1 {
      set sums = y[ramp(0, 1, 4)]
      mma pmaddwd (sums) (a[ramp(0, 1, 2)]) (b[ramp(0, 1, 8)])
    })")
                                .value();
  UsePlainMma(function);
  ExpectKernel(function, R"(
    kernel k(a: i16, b: i16, y: i32) task in 1 {
      scratch fragments: i16[2]
      scratch fragments_1: i16[8]
      set sums = y[ramp(0, 1, 4)]
      store fragments[ramp(0, 1, 2)] = a[ramp(0, 1, 2)]
      store fragments_1[ramp(0, 1, 8)] = b[ramp(0, 1, 8)]
      for k in 0, 2 {
        set sums = sums + i32(fragments[k]) * i32(fragments_1[ramp(k, 2, 4)])
      }
    })");
}

}  // namespace
}  // namespace heddle::schedule
