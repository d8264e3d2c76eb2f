#include "frontends/common/attention.h"

#include "absl/status/status_macros.h"
#include "frontends/common/emitter.h"

namespace heddle::frontend {

Term SplitHeads(const Term& x, const Expr& heads) {
  ABSL_RETURN_IF_ERROR(x.status());
  return Transpose(Reshape(x, {x.dim(0), x.dim(1), heads, FloorDiv(x.dim(2), heads)}),
                   {0, 2, 1, 3});
}

Term MergeHeads(const Term& x) {
  ABSL_RETURN_IF_ERROR(x.status());
  return Reshape(Transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Term Scores(const Term& query, const Term& key, double scale) {
  ABSL_RETURN_IF_ERROR(StatusOf({query, key}));
  const Term products = Widen(Matmul(query, MoveAxis(key, key.rank() - 1, key.rank() - 2)));
  return scale != 0 ? products * scale : products * (1 / Sqrt(products.Like(key.shape().back())));
}

Term WeighValues(const Term& scores, const Term& value) {
  ABSL_RETURN_IF_ERROR(StatusOf({scores, value}));
  const Term weights =
      Apply(ops::kSoftmax, {scores}, {{"axis", int64_t{scores.rank() - 1}}, {"log", int64_t{0}}});
  return Matmul(weights.As(value.dtype()), value);
}

Term RotatePairs(const Term& x, const Term& cosines, const Term& sines, bool interleaved) {
  const Expr& pairs = cosines.dim(2);
  const auto element = [&](TeInputs in, te::Indices i) {
    const Expr distance = interleaved ? 1 : Max(pairs, 1);
    const Expr second = FloorMod(FloorDiv(i[3], distance), 2);
    const Exprs angle = {i[0], i[2], interleaved ? FloorDiv(i[3], 2) : FloorMod(i[3], distance)};
    const Expr turned =
        in[0]({i[0], i[1], i[2], i[3] + distance - second * distance * 2}) * in[2](angle);
    return If(Lt(i[3], pairs * 2), in[0](i) * in[1](angle) + Select(Eq(second, 1), turned, -turned),
              in[0](i));
  };
  return Compute({Widen(x), Widen(cosines), Widen(sines)}, x.shape(), element).As(x.dtype());
}

}  // namespace heddle::frontend
