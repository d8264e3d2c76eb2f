#include "ir/kernel/stream.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/analysis/contraction.h"
#include "ir/kernel/stage.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::schedule {
namespace {

using enum ExprKind;

// With fewer rows than this, their scores take less room than the keys do.
constexpr int64_t kFewestRows = 9;

bool ReadsReduction(const Expr& e) { return e.is(kRead) && te::Tensor::ReadBy(e).is_reduction(); }

bool NeedsReduction(const te::Tensor& tensor) {
  return std::ranges::any_of(te::Computes({&tensor, 1}), &te::Tensor::is_reduction);
}

// Restates the tensors that a contraction's first operand is made of over that contraction's own
// axes. So the reshapes and transposes between them make no difference.
class Matcher {
 public:
  Matcher(const Stage& stage, const te::Contraction& contraction) : ranges_(stage.axes) {
    const DType dtype = stage.reduced.dtype();
    s_ = {.batch = contraction.batch,
          .columns = contraction.columns,
          .key = contraction.summed[0],
          .peak = ir::Var("peak", dtype),
          .e = ir::Var("e", dtype),
          .total = ir::Var("total", dtype),
          .sum = stage.reduced,
          .weight = contraction.a,
          .value = contraction.b,
          .result = stage.value};
    s_.row = std::ranges::max(contraction.rows, {},
                              [](const Axis& axis) { return ir::Estimate(axis.extent); });
    for (const Axis& axis : contraction.rows) {
      if (axis.var != s_.row.var) s_.batch.push_back(axis);
    }
    ranges_.Bind(s_.key);
  }

  std::optional<Stream> Match() && {
    s_.weight = Expand(s_.weight);
    s_.result = Expand(s_.result);
    if (!fits_ || !(Contains(s_.weight, s_.total) || Contains(s_.result, s_.total)))
      return std::nullopt;
    s_.weight = Substitute(s_.weight, {{Exponential(), s_.e}});

    std::vector<Expr> products = ir::PostOrder(s_.score);
    std::erase_if(products, std::not_fn(ReadsReduction));
    const std::vector<Expr> rest = ir::PostOrder(std::array{s_.weight, s_.result});
    // What is guarded may not be there to compute.
    const auto guards = [&](const Expr& e) {
      return e.is(kIf) && (IsRunning(e) || std::ranges::any_of(PostOrder(e), ReadsReduction));
    };
    s_.scale = ir::Constant(s_.sum.dtype(), 1);
    if (products.size() > 1 || IsRunning(s_.score) || std::ranges::any_of(rest, ReadsReduction) ||
        std::ranges::any_of(rest, guards) || std::ranges::any_of(PostOrder(s_.score), guards) ||
        !(s_.unscaled = TakeScaleFrom(s_.weight))) {
      return std::nullopt;
    }
    for (const Expr& read : products)
      s_.score = Substitute(s_.score, {{read, ranges_.Simplify(te::ExpandRead(read))}});
    return std::move(s_);
  }

 private:
  Expr Exponential() const { return Exp(s_.score - s_.peak); }

  bool IsRunning(const Expr& x) const {
    return Contains(x, s_.e) || Contains(x, s_.peak) || Contains(x, s_.total);
  }

  // Inlines what has an element for each row and key, or waits for a reduction.
  Expr Expand(const Expr& root) {
    return Rewrite(ranges_.Simplify(root), [&](const Expr& x) {
      if (!x.is(kRead) || te::Tensor::ReadBy(x).is_placeholder()) return x;
      if (const auto known = expanded_.find(x); known != expanded_.end()) return known->second;
      const te::Tensor tensor = te::Tensor::ReadBy(x);
      const bool varies = Contains(x, s_.key.var);
      Expr expanded = x;
      if (tensor.is_reduction()) {
        if (!varies) expanded = RunningValueOf(x);
      } else if ((varies && Contains(x, s_.row.var)) || NeedsReduction(tensor)) {
        expanded = Expand(te::ExpandRead(x));
      }
      return expanded_[x] = expanded;
    });
  }

  // The variable that stands for a read of the peak or of the total.
  Expr RunningValueOf(const Expr& read) {
    const te::Reduction r = te::Reduction::Of(te::ExpandRead(read));
    if (r.axes.size() == 1 && r.axes[0].min == 0 && r.axes[0].extent == s_.key.extent &&
        r.condition == ir::Bool(true) && r.initial.empty() && read.dtype() == s_.sum.dtype()) {
      const Expr source = Expand(Substitute(r.sources[0], {{r.axes[0].var, s_.key.var}}));
      const std::optional<ExprKind> kind = r.combiner.AsSimple();
      if (kind == kMax && !s_.score) s_.score = source;
      if (kind == kMax && source == s_.score) return s_.peak;
      if (kind == kAdd && s_.score && source == Exponential()) return s_.total;
    }
    fits_ = false;
    return read;
  }

  // Moves the factors of `x` that are the same for all keys to the scale, and returns the rest.
  // That is undefined unless `x` is linear in `e`.
  Expr TakeScaleFrom(const Expr& x) {
    if (x == s_.e) return x;
    const auto with = [&](int index) -> Expr {
      std::vector<Expr> operands = x.operands();
      operands[index] = TakeScaleFrom(operands[index]);
      return operands[index] ? WithOperands(x, std::move(operands)) : Expr();
    };
    if (x.is(kCast) && IsFloat(x.dtype()) && !IsNarrow(x.dtype())) return with(0);
    if (x.is(kMul) || x.is(kDiv)) {
      const int linear = x.is(kMul) && Contains(x.operand(1), s_.e) ? 1 : 0;
      const Expr& other = x.operand(1 - linear);
      if (Contains(other, s_.e)) return {};
      if (Contains(other, s_.key.var)) return IsRunning(other) ? Expr() : with(linear);
      s_.scale = Make(x.kind(), {s_.scale, Cast(s_.scale.dtype(), other)});
      return TakeScaleFrom(x.operand(linear));
    }
    for (int kept = 1; x.is(kSelect) && kept <= 2; ++kept) {
      const Expr& y = x.operand(kept);
      if (x.operand(0) == (kept == 1 ? Eq(y, y) : Ne(y, y))) return TakeScaleFrom(y);
      if (x.operand(3 - kept).AsFloat() == 0 && !IsRunning(x.operand(0))) return with(kept);
    }
    return {};
  }

  Stream s_;
  ir::Simplifier ranges_;
  ExprMap expanded_;  // By read.
  bool fits_ = true;
};

}  // namespace

std::optional<Stream> Stream::Of(const te::Tensor& tensor, const Expr& body) {
  const auto waits = [](const te::Tensor& read) { return NeedsReduction(read); };
  if (!te::Contraction::Within(tensor.axes(), body) || ir::Product(tensor.shape()) == 0 ||
      std::ranges::none_of(te::Reads(body), waits)) {
    return std::nullopt;
  }
  Stage stage =
      MakeStage(tensor.axes(), {}, ir::FlattenIndex(ir::Vars(tensor.axes()), tensor.shape()), body);
  Normalize(stage);
  const std::optional<te::Contraction> found = stage.AsContraction();
  if (!found || found->summed.size() != 1 || found->initial || !IsFloat(stage.reduced.dtype()))
    return std::nullopt;
  for (const te::Contraction& contraction : {*found, found->Transposed()}) {
    if (contraction.rows.empty()) continue;
    std::optional<Stream> stream = Matcher(stage, contraction).Match();
    if (!stream || ir::EstimateRange(stream->row.extent).most < kFewestRows) continue;
    for (const Expr& index : ir::UnflattenIndex(stage.index, tensor.shape()))
      stream->position.push_back(ir::Simplifier(stage.axes).Simplify(index));
    return stream;
  }
  return std::nullopt;
}

std::vector<te::Tensor> Stream::Reads() const {
  std::vector<te::Tensor> reads;
  for (const Expr& part : {score, weight, value, result})
    std::ranges::copy(te::Reads(part), std::back_inserter(reads));
  return reads;
}

Expr Stream::Mask() const {
  return Rewrite(score,
                 [](const Expr& x) { return x.is(kReduce) ? ir::Constant(x.dtype(), 0) : x; });
}

Expr Stream::Flops() const {
  Expr products = ir::Product(ir::Extents(columns));
  if (const auto dot = te::Contraction::Within({}, score); dot && ir::IsSizeExpr(dot->Depth()))
    products = products + dot->Depth();
  return ir::Simplify(ir::Product(ir::Extents(batch)) * row.extent * key.extent * products * 2);
}

}  // namespace heddle::schedule
