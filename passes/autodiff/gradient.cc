#include "passes/autodiff/gradient.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/autodiff/jacobian.h"
#include "passes/autodiff/simplify_sums.h"
#include "passes/common/lists.h"

namespace heddle::autodiff {
namespace {

using ir::Axis;
using ir::Expr;
using ir::Shape;
using passes::Concat;

std::vector<Axis> AxesOver(const char* name, const Shape& shape) {
  std::vector<Axis> axes;
  for (const Expr& extent : shape) axes.push_back(ir::MakeAxis(name, extent));
  return axes;
}

absl::StatusOr<Shape> PrefixOf(const te::Tensor& head, const te::Tensor& y) {
  const Shape prefix(head.shape().begin(), head.shape().end() - std::min(y.rank(), head.rank()));
  if (head.dtype() == y.dtype() && head.shape() == Concat(prefix, y.shape())) return prefix;
  return absl::InvalidArgumentError(absl::StrCat(
      "the head of ", y.name(), " must be ", Name(y.dtype()), " and end in the shape ",
      ir::ToString(y.shape()), ", but is ", Name(head.dtype()), ir::ToString(head.shape())));
}

bool IsSumOrElementwise(const te::Tensor& tensor) {
  return !tensor.is_reduction() ||
         te::Reduction::Of(tensor.body()).combiner.AsSimple() == ir::ExprKind::kAdd;
}

}  // namespace

absl::StatusOr<te::Tensor> VectorJacobianProduct(const te::Tensor& y, const te::Tensor& x,
                                                 const te::Tensor& head) {
  ABSL_ASSIGN_OR_RETURN(const Shape prefix, PrefixOf(head, y));
  ABSL_ASSIGN_OR_RETURN(const te::Tensor jacobian, Jacobian(y, x));
  const std::vector<Axis> axes = AxesOver("p", Concat(prefix, x.shape()));
  const std::vector<Axis> summed = AxesOver("i", y.shape());
  const std::vector<Expr> p = ir::Vars(axes);
  const std::vector<Expr> i = ir::Vars(summed);

  Expr slope = jacobian(Concat(i, std::span(p).subspan(prefix.size())));
  if (IsSumOrElementwise(jacobian)) slope = te::ExpandRead(slope);
  const Expr weight = head(Concat(std::vector(p.begin(), p.end() - x.rank()), i));
  const DType wide = te::AccumulatorType(y.dtype());
  const te::Tensor product = SimplifySums(absl::StrCat(x.name(), "_grad"), axes,
                                          te::Sum(Cast(wide, weight) * Cast(wide, slope), summed));
  if (wide == x.dtype()) return product;
  return te::Compute("cast", product.shape(),
                     [&](te::Indices at) { return Cast(x.dtype(), product(at)); });
}

absl::StatusOr<std::vector<te::Tensor>> Gradient(std::span<const Head> heads,
                                                 std::span<const te::Tensor> inputs) {
  te::TensorMap adjoints;
  const auto accumulate = [&](const te::Tensor& tensor, const te::Tensor& part) {
    const auto [it, first] = adjoints.try_emplace(tensor, part);
    if (first) return;
    it->second = te::Compute("adjoint", part.shape(),
                             [&, sum = it->second](te::Indices i) { return sum(i) + part(i); });
  };
  std::optional<Shape> prefix;
  std::vector<te::Tensor> outputs;
  for (const auto& [output, head] : heads) {
    ABSL_ASSIGN_OR_RETURN(const Shape own, PrefixOf(head, output));
    if (prefix.value_or(own) != own)
      return absl::InvalidArgumentError("the heads' prefixes differ");
    prefix = own;
    outputs.push_back(output);
    accumulate(output, head);
  }

  absl::flat_hash_set<te::Tensor> varied(inputs.begin(), inputs.end());
  const auto varies = [&](const te::Tensor& t) { return IsFloat(t.dtype()) && varied.contains(t); };
  const std::vector<te::Tensor> computes = te::Computes(outputs);
  for (const te::Tensor& y : computes) {
    if (std::ranges::any_of(te::Reads(y.body()), varies)) varied.insert(y);
  }
  // A tensor's consumers all come first, so its adjoint is whole by its turn.
  for (const te::Tensor& y : std::views::reverse(computes)) {
    if (!varies(y) || !adjoints.contains(y)) continue;
    for (const te::Tensor& x : te::Reads(y.body())) {
      if (!varies(x)) continue;
      ABSL_ASSIGN_OR_RETURN(const te::Tensor part, VectorJacobianProduct(y, x, adjoints.at(y)));
      if (part.body().AsFloat() != 0) accumulate(x, part);
    }
  }

  std::vector<te::Tensor> gradients;
  for (const te::Tensor& x : inputs) {
    const auto zero = [&](te::Indices) { return ir::Constant(x.dtype(), 0); };
    gradients.push_back(
        adjoints.contains(x)
            ? adjoints.at(x)
            : te::Compute("zeros", Concat(prefix.value_or(Shape()), x.shape()), zero));
  }
  return gradients;
}

absl::StatusOr<std::vector<te::Tensor>> Gradient(const te::Tensor& output,
                                                 std::span<const te::Tensor> inputs,
                                                 std::optional<te::Tensor> head) {
  if (!head) {
    head = te::Compute("identity", Concat(output.shape(), output.shape()), [&](te::Indices i) {
      Expr same = ir::Bool(true);
      for (int d = 0; d < output.rank(); ++d) same = And(same, Eq(i[d], i[d + output.rank()]));
      return Cast(output.dtype(), same);
    });
  }
  return Gradient(std::vector<Head>{{output, *head}}, inputs);
}

}  // namespace heddle::autodiff
