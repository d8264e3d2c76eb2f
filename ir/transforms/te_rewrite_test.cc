#include "ir/transforms/te_rewrite.h"

#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::te {
namespace {

using ir::Symbol;

constexpr std::string_view kInputs = "x: f32[n], p: i64[n]";

// Expects `rewrite` to turn the tensor that one body yields into the other's.
void ExpectRewrite(absl::FunctionRef<Tensor(const Tensor&)> rewrite, std::string_view before,
                   std::string_view after) {
  Program program = ir::ParseTe(kInputs, before);
  program.outputs[0] = rewrite(program.outputs[0]);
  EXPECT_EQ(ToString(program), ToString(ir::ParseTe(kInputs, after)));
}

Tensor InlineAll(const Tensor& tensor) { return Inline(tensor); }
Tensor InlineReductions(const Tensor& tensor) { return Inline(tensor, {.reductions = true}); }

// A sum and a maximum, of two axes of which the second depends on the first.
Reduction TwoPartReduction(const Expr& outer) {
  const Axis j = ir::MakeAxis("j", outer + 1);
  const Axis k = {ir::Var("k"), j.var + 2, j.var};
  const std::vector<Expr> a = {ir::Var("a"), ir::Var("b")};
  const std::vector<Expr> b = {ir::Var("c"), ir::Var("d")};
  return {.combiner = {a, b, {a[0] + b[0], Max(a[1], b[1])}, {0, -1}},
          .axes = {j, k},
          .sources = {j.var, k.var},
          .condition = Lt(k.var, 5),
          .initial = {outer, 0}};
}

TEST(CloneTest, RangesFollowTheirClonedSiblings) {
  const std::vector<Axis> axes = TwoPartReduction(Symbol("n")).axes;
  const auto [clones, old_to_new] = CloneAxes(axes);
  EXPECT_NE(clones[0].var, axes[0].var);
  EXPECT_EQ(clones[0].var.text(), "j");
  EXPECT_EQ(clones[0].extent, axes[0].extent);
  EXPECT_EQ(clones[1].extent, clones[0].var + 2);
  EXPECT_EQ(clones[1].min, clones[0].var);
  EXPECT_EQ(old_to_new.at(axes[1].var), clones[1].var);
}

TEST(CloneTest, KeepsKindsAndThreadTags) {
  Reduction reduction = TwoPartReduction(Symbol("n"));
  reduction.axes[1].thread_tag = "threadIdx.x";
  const std::vector<Axis> clones = Reduction::Of(CloneReduction(reduction.Component(0))).axes;
  EXPECT_EQ(clones[0].thread_tag, "");
  EXPECT_EQ(clones[1].thread_tag, "threadIdx.x");
  EXPECT_EQ(CloneAxes(clones).axes[1].thread_tag, "threadIdx.x");
  EXPECT_EQ(CloneAxes(clones).axes[1].kind, ir::AxisKind::kReduction);
}

TEST(CloneTest, AReductionKeepsNoOldAxis) {
  const Reduction original = TwoPartReduction(Symbol("n"));
  const Expr clone = CloneReduction(original.Component(1));
  for (const Axis& axis : original.axes) EXPECT_FALSE(Contains(clone, axis.var));
  EXPECT_EQ(ir::ToString(clone), ir::ToString(original.Component(1)));
  EXPECT_EQ(CloneReduction(original.condition), original.condition);
}

TEST(CloneTest, SubstitutionReachesCombinersIdentitiesAndInitialValues) {
  const Expr n = Symbol("n");
  Reduction reduction = TwoPartReduction(n);
  reduction.combiner.results[1] = Min(reduction.combiner.results[1], n);
  reduction.combiner.identities[1] = -n;
  EXPECT_FALSE(Contains(Substitute(reduction.Component(0), {{n, 3}}), n));
}

TEST(BuildTensorsTest, OneTensorIsTheSelectedComponentAndMayKeepItsAxes) {
  const Axis i = ir::MakeAxis("i", 4);
  const Reduction reduction = TwoPartReduction(i.var);
  const Tensor kept =
      BuildTensor("t", {&i, 1}, reduction.Component(1), {.clone_axes = false}).value();
  EXPECT_EQ(kept.output(), 1);
  EXPECT_EQ(kept.axes()[0].var, i.var);
  EXPECT_EQ(ir::Vars(Reduction::Of(kept.body()).axes), ir::Vars(reduction.axes));
}

TEST(BuildTensorsTest, TransformingABodyKeepsTheLabel) {
  const Label label = {"t", "window", {{"unroll", "4"}}};
  const Tensor t = Compute(label, {4}, [](Indices i) { return i[0]; });
  const Tensor doubled = TransformBody(t, [](const Expr& body, auto) { return body * 2; });
  EXPECT_NE(doubled, t);
  EXPECT_EQ(doubled.label(), label);
}

TEST(BuildTensorsTest, AReductionExpandsToItsComponentsOnFreshAxes) {
  const Axis i = ir::MakeAxis("i", 4);
  const Reduction reduction = TwoPartReduction(i.var);
  const std::vector<Tensor> outputs = BuildTensors("t", {&i, 1}, {reduction.Component(1)}).value();
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_EQ(outputs[0].op(), outputs[1].op());
  EXPECT_EQ(Reduction::Of(outputs[0].body()).Component(1), outputs[1].body());
  EXPECT_EQ(Reduction::Of(outputs[0].body()).initial[0], outputs[0].axes()[0].var);
  EXPECT_FALSE(Contains(outputs[0].body(), i.var));
  EXPECT_FALSE(Contains(outputs[0].body(), reduction.axes[0].var));
}

TEST(BuildTensorsTest, RejectsEmptyAndInconsistentLists) {
  const auto error = [](std::vector<Expr> bodies) {
    return std::string(BuildTensors("t", {}, std::move(bodies)).status().message());
  };
  const std::vector<Expr> parts = TwoPartReduction(3).Components();
  const std::string mixed =
      "the bodies of a reducing compute must be the components of one reduction";
  const std::string nested = "a reduction must be the whole body of its compute";
  EXPECT_EQ(error(parts), "");
  EXPECT_EQ(error({}), "a compute needs at least one body");
  EXPECT_EQ(error({parts[0], 1}), mixed);
  EXPECT_EQ(error({parts[1], parts[0]}), mixed);
  EXPECT_EQ(error({1, parts[0]}), nested);
  EXPECT_EQ(error({parts[0] + 1}), nested);
}

TEST(TransformBodyTest, RebuildsOnlyWhatChanges) {
  const Program program = ir::ParseTe(kInputs, "y[i: n] = exp(x[i]) yield y");
  const Tensor& y = program.outputs[0];
  const auto negate = [](const Expr& body, std::span<const Axis>) { return -body; };
  EXPECT_EQ(TransformBody(program.inputs[0], negate), program.inputs[0]);
  EXPECT_EQ(TransformBody(y, [](const Expr& body, std::span<const Axis>) { return body; }), y);

  const Tensor negated = TransformBody(y, negate);
  EXPECT_EQ(negated.name(), "y");
  EXPECT_NE(negated.axes()[0].var, y.axes()[0].var);
  EXPECT_EQ(negated.body(), -Exp(program.inputs[0]({negated.axes()[0].var})));
}

TEST(InlineTest, RepeatsAndEntersIndices) {
  ExpectRewrite(InlineAll, R"(
    a[i: n] = exp(x[i])
    b[i: n] = a[n - i - 1]
    q[i: n] = min(p[i], 0)
    y[i: n] = b[i] + x[q[i]]
    yield y)",
                "y[i: n] = exp(x[n - i - 1]) + x[min(p[i], 0)] yield y");
}

TEST(InlineTest, TakesAnyOutputOfACompute) {
  ExpectRewrite(InlineAll, "a[i: n] = exp(x[i]), abs(x[i])  y[i: n] = -a.1[i]  yield y",
                "y[i: n] = -abs(x[i]) yield y");
}

TEST(InlineTest, FollowsTheAllowList) {
  constexpr std::string_view kChain =
      "a[i: n] = exp(x[i])  b[i: n] = abs(a[i])  y[i: n] = -b[i]  yield y";
  const auto only = [](int index) {
    return [=](const Tensor& y) {
      return Inline(y, {.allowed = absl::flat_hash_set<Tensor>{Computes({&y, 1})[index]}});
    };
  };
  ExpectRewrite(only(1), kChain, "a[i: n] = exp(x[i])  y[i: n] = -abs(a[i])  yield y");
  // b stays, so it is not entered.
  ExpectRewrite(only(0), kChain, kChain);
  ExpectRewrite(
      [](const Tensor& y) { return Inline(y, {.allowed = absl::flat_hash_set<Tensor>{}}); }, kChain,
      kChain);
}

TEST(InlineTest, ReachesConditionsAndInitialValues) {
  ExpectRewrite(InlineAll, R"(
    a[i: n] = exp(x[i])
    y[i: n] = sum over [j: n] where a[j] < a[i] initial a[i] of a[j]
    yield y)",
                R"(
    y[i: n] = sum over [j: n] where exp(x[j]) < exp(x[i]) initial exp(x[i]) of exp(x[j])
    yield y)");
}

TEST(InlineTest, TakesAReductionOnlyOnRequestAndAsAWholeBody) {
  constexpr std::string_view kWhole =
      "s[i: n] = sum over [j: i] of x[j]  y[i: n] = s[n - i - 1]  yield y";
  constexpr std::string_view kPart = "s[i: n] = sum over [j: i] of x[j]  y[i: n] = -s[i]  yield y";
  ExpectRewrite(InlineAll, kWhole, kWhole);
  ExpectRewrite(InlineReductions, kWhole, "y[i: n] = sum over [j: n - i - 1] of x[j] yield y");
  ExpectRewrite(InlineReductions, kPart, kPart);
}

TEST(InlineTailTest, InlinesOneWholeReadOnce) {
  ExpectRewrite(InlineTail, R"(
    a[i: n] = exp(x[i])
    s[i: n] = max over [j: i] of a[j]
    y[i: n] = s[i]
    yield y)",
                "a[i: n] = exp(x[i])  y[i: n] = max over [j: i] of a[j]  yield y");
  constexpr std::string_view kPart = "a[i: n] = exp(x[i])  y[i: n] = -a[i]  yield y";
  ExpectRewrite(InlineTail, kPart, kPart);
}

TEST(RebuildTest, RedirectsReadsThroughEveryProducer) {
  const Program program = ir::ParseTe(kInputs, "a[i: n] = exp(x[i])  y[i: n] = -a[i]  yield y");
  const Tensor other = Placeholder("other", DType::kF32, {Symbol("n")});
  const std::vector<Tensor> outputs = Rebuild(program.outputs, {{program.inputs[0], other}});
  EXPECT_EQ(Reads(Computes(outputs)[0].body()), std::vector{other});
  EXPECT_EQ(Rebuild(program.outputs, {}), program.outputs);
}

}  // namespace
}  // namespace heddle::te
