#include "targets/llvm/schedule/special_case.h"

#include <algorithm>

#include "ir/transforms/te_rewrite.h"

namespace heddle::cpu {
namespace {

te::Program Specialize(te::Program program, const ExprMap& sizes) {
  program.outputs = te::Rebuild(program.outputs, {}, [&](const te::Tensor&, const te::Tensor& t) {
    std::vector<Axis> axes = t.axes();
    for (Axis& axis : axes) axis.extent = ir::Simplify(Substitute(axis.extent, sizes));
    return te::BuildTensor(t.label(), axes, Substitute(t.body(), sizes)).value();
  });
  return program;
}

// The contraction that gives the program's one output, if there is one.
std::optional<te::Contraction> LastContraction(const te::Program& program,
                                               std::span<const Cluster> clusters) {
  if (program.outputs.size() != 1 || clusters.empty()) return std::nullopt;
  const Cluster::Member& last = clusters.back().last();
  return last.tensor == program.outputs[0] ? te::Contraction::Within(last.tensor.axes(), last.body)
                                           : std::nullopt;
}

// The case in which the dynamic axes that `c.b` lacks have one point, and the others have few.
std::optional<SpecialCase> CaseOfFewRows(const te::Program& program, const te::Contraction& c,
                                         int64_t most) {
  Expr condition = ir::Bool(true);
  ExprMap ones;
  int64_t rows = 1;
  for (const Axis& axis : program.outputs[0].axes()) {
    if (Contains(c.b, axis.var)) continue;
    if (axis.extent == c.Depth()) return std::nullopt;
    rows *= axis.extent.AsInt().value_or(1);
    if (axis.extent.AsInt()) continue;
    if (ir::EstimateRange(axis.extent).least > 1) return std::nullopt;
    condition = And(condition, Eq(axis.extent, 1));
    ones[axis.extent] = 1;
  }
  if (rows > most) return std::nullopt;
  return SpecialCase{condition, Specialize(program, ones), ones};
}

}  // namespace

std::optional<SpecialCase> CaseOfOneQuery(const te::Program& program,
                                          std::span<const Cluster> clusters) {
  constexpr int64_t kMostHeads = 8;
  std::optional<te::Contraction> c = LastContraction(program, clusters);
  if (c) c = c->WithWeightsLast({program.inputs.begin(), program.inputs.end()});
  if (!c || clusters.back().members.size() < 3 || clusters.back().has_weights ||
      !clusters.back().Contracts())
    return std::nullopt;
  return CaseOfFewRows(program, *c, kMostHeads);
}

std::vector<SpecialCase> CasesOfVectors(const te::Program& program,
                                        std::span<const Cluster> clusters,
                                        const absl::flat_hash_set<te::Tensor>& constants) {
  std::vector<SpecialCase> cases;
  const std::optional<te::Contraction> found = LastContraction(program, clusters);
  if (!found || clusters.back().members.size() > 1 || !found->IsDense() ||
      std::ranges::count_if(found->summed, [](const Axis& axis) { return axis.extent != 1; }) > 1) {
    return cases;
  }
  for (const te::Contraction& c : {*found, found->Transposed()}) {
    // Weights that give the result its last axis are packed already, and have tiles of one row.
    const bool is_packed =
        !program.outputs[0].axes().empty() && Contains(c.b, program.outputs[0].axes().back().var) &&
        std::ranges::all_of(te::Reads(c.b),
                            [&](const te::Tensor& t) { return constants.contains(t); });
    std::optional<SpecialCase> special = is_packed ? std::nullopt : CaseOfFewRows(program, c, 2);
    if (special && special->condition != ir::Bool(true)) cases.push_back(*std::move(special));
  }
  return cases;
}

}  // namespace heddle::cpu
