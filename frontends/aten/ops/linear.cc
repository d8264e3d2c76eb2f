// Matrix products and attention.

#include <limits>

#include "frontends/aten/converter.h"
#include "frontends/common/attention.h"

namespace heddle::frontend::aten {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Term AddMm(const NodeContext& c) {
  Term product = c.Scaled(Widen(Matmul(c.input("mat1"), c.input("mat2"))), "alpha");
  // As in BLAS, a zero beta means that the addend is not read, even if it holds NaN.
  if (c.Is("beta", 0)) return product;
  return product + c.Scaled(c.Promoted(), "beta");
}

// Gives each query head a copy of the head that its group shares.
Term ShareHeads(const Term& x, const Expr& heads) {
  if (x.dim(1) == heads) return x;
  const Expr group = FloorDiv(heads, Max(x.dim(1), 1));
  return Reshape(BroadcastTo(InsertAxis(x, 2), {x.dim(0), x.dim(1), group, x.dim(2), x.dim(3)}),
                 {x.dim(0), heads, x.dim(2), x.dim(3)});
}

// Gives the result, and the logarithm of each softmax's denominator. Both are 0 for a query that is
// shown no key.
Outputs Attention(const NodeContext& c) {
  if (!c.Is("dropout_p", 0) || c.Is("scale", 0)) return Unsupported("it has dropout, or no scale");
  Emitter& emitter = c.emitter();
  const Term query = Widen(c.input("query", 4));
  const Term key = ShareHeads(Widen(c.input("key", 4)), query.dim(1));
  const Term value = ShareHeads(Widen(c.input("value", 4)), query.dim(1));
  const auto hide_later_keys = [&](const Term& x) {
    if (!c.Flag("is_causal")) return x;
    return Select(Le(emitter.Iota(key.dim(2)), AppendAxes(emitter.Iota(query.dim(2)), 1)), x,
                  -kInfinity);
  };

  Term scores = Scores(query, key, c.Has("scale") ? c.Float("scale") : 0);
  std::optional<Term> is_blind;
  if (c.Has("attn_mask")) {
    const Term mask = Widen(c.input("attn_mask", 2));
    scores = scores + mask;
    is_blind = Eq(Reduce(hide_later_keys(mask), "max", {mask.rank() - 1}), -kInfinity);
  }
  scores = hide_later_keys(scores);

  Terms results = {WeighValues(scores, value)};
  if (c.wants(1)) {
    const Term peak = Reduce(scores, "max", {3});
    results.push_back(Log(Reduce(Exp(scores - peak), "add", {3})) + peak);
  }
  if (is_blind) {
    for (Term& y : results) y = Select(*is_blind, 0, y);
  }
  return results;
}

constexpr Converter kConverters[] = {
    {"_scaled_dot_product_flash_attention_for_cpu", Attention},
    {"addmm", AddMm},
    {"bmm mm", [](const NodeContext& c) { return Matmul(c.input(), c.input("mat2")); }},
};
const Registration kRegistration(kConverters);

}  // namespace
}  // namespace heddle::frontend::aten
