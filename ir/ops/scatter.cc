#include <array>

#include "ir/ops/common.h"

namespace heddle::ir::ops {
namespace {

// Each row of `x`, or in its place the last update that has its key.
te::Tensor ReplaceRows(const te::Tensor& x, const te::Tensor& keys, const te::Tensor& updates) {
  const te::Tensor last = te::Compute("last", {x.shape()[0]}, [&](te::Indices i) {
    const Axis k = MakeAxis("k", keys.shape()[0]);
    return te::Reduce(ExprKind::kMax, k.var, {k}, Eq(keys({k.var}), i[0]));
  });
  return te::Compute("scatter", x.shape(), [&](te::Indices i) {
    const Expr row = last({i[0]});
    return If(Le(0, row), updates({row, i[1]}), x(i));
  });
}

Tensors DefineScatter(OpContext& context) {
  using enum ExprKind;
  const te::Tensor& x = context.input(0);
  const te::Tensor& keys = context.input(1);
  const te::Tensor& updates = context.input(2);
  ABSL_RETURN_IF_ERROR(CheckSameDType(x, updates));
  if (x.rank() != 2 || updates.rank() != 2 || keys.rank() != 1 || keys.dtype() != DType::kI64) {
    return Invalid("it needs a matrix, a vector of i64 and a matrix, but has ", TypeName(x), ", ",
                   TypeName(keys), " and ", TypeName(updates));
  }
  ABSL_RETURN_IF_ERROR(context.Require(
      And(Eq(updates.shape()[0], keys.shape()[0]), Eq(updates.shape()[1], x.shape()[1])),
      absl::StrCat("the updates ", TypeName(updates), " must have a row of ", TypeName(x),
                   " for each of the keys ", TypeName(keys))));
  if (context.attr<std::string>("combiner") == "replace") return One(ReplaceRows(x, keys, updates));

  ABSL_ASSIGN_OR_RETURN(const ExprKind combiner,
                        CombinerAttr(context, std::array{kAdd, kMul, kMin, kMax}));
  return One(te::Compute("scatter", x.shape(), [&](te::Indices i) {
    const Axis k = MakeAxis("k", keys.shape()[0]);
    return te::Reduction{.combiner = te::Combiner::Of(combiner, x.dtype()),
                         .axes = {k},
                         .sources = {updates({k.var, i[1]})},
                         .condition = Eq(keys({k.var}), i[0]),
                         .initial = {x(i)}}
        .Component(0);
  }));
}

}  // namespace

const OpDef kScatter = {
    .name = "scatter",
    .description = "Combines each update into the row that its key names.",
    .arity = {3},
    .attrs = {{"combiner", AttrKind::kString}},
    .define = DefineScatter,
};

}  // namespace heddle::ir::ops
