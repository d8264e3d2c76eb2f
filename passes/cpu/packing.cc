#include "passes/cpu/packing.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "ir/analysis/contraction.h"
#include "ir/analysis/scaled_blocks.h"
#include "ir/kernel/stage.h"
#include "ir/kernel/words.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/cpu/pairing.h"
#include "passes/cpu/quantized.h"
#include "passes/cpu/staging.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using ir::ExprKind;
using te::Operand;
using te::Uncast;

// With fewer columns than this, a copy of the activations costs more than it saves.
constexpr int64_t kFewestColumns = 8;

class Preparer {
 public:
  Preparer(const te::Tensor& tensor, KernelEditor& kernel, const Machine& machine)
      : tensor_(tensor),
        sum_(te::Reduction::Of(tensor.body())),
        kernel_(kernel),
        machine_(machine) {}

  te::Tensor Run() && {
    if (!Match() || IsInScaledBlocks()) return tensor_;
    const std::optional<Quantized> a = Quantized::Of(a_.value, axes_, kernel_);
    const std::optional<Quantized> b = Quantized::Of(b_, axes_, kernel_);
    const DType stored = Uncast(a_.value).dtype();
    bool changed = false;
    if (a && b) {
      changed = UseBytes(*a, *b) || UseStaged(Narrowed(DType::kI16), Cast(DType::kI16, b_));
    } else if (machine_.Multiplies(stored, Uncast(b_).dtype()) && BitWidth(tensor_.dtype()) == 32 &&
               channel_.extent.AsInt().value_or(1) > 1 &&
               (weighted_ || *channel_.extent.AsInt() % 2 == 0)) {
      changed = UseStaged({a_.inside, Uncast(a_.value), ir::Constant(stored, 0)}, Uncast(b_));
    } else if (!IsPlain()) {
      changed = UseStaged(a_, b_);
    }
    if (!changed) return tensor_;
    return te::BuildTensor(tensor_.label(), tensor_.axes(), sum_.Component(0)).value();
  }

 private:
  bool Match() {
    const std::optional<te::Contraction> found = te::Contraction::Of(tensor_);
    if (!found || !found->IsDense() || found->initial || Contains(sum_.sources[0], ExprKind::kFail))
      return false;
    const std::optional<te::Contraction> weighted = found->WithWeightsLast(kernel_.constants());
    const te::Contraction& c = weighted ? *weighted : *found;
    const Expr& a = c.a;
    a_ = Operand::Of(a);
    b_ = c.b;
    weighted_ = weighted;
    axes_ = tensor_.axes();
    axes_.insert(axes_.end(), sum_.axes.begin(), sum_.axes.end());

    // A window's axes share their indices with the result's, and channels have their own.
    for (const Expr& read : Collect(a, ExprKind::kRead)) {
      for (const Axis& axis : sum_.axes) {
        const auto is_own = [&](const Expr& index) {
          return index == axis.var || GroupOf(index, c.batch, axis);
        };
        if (std::ranges::any_of(read.operands(), is_own) || sum_.axes.size() == 1) channel_ = axis;
      }
    }
    return channel_.var && Contains(a, channel_.var) &&
           std::ranges::any_of(c.columns, [&](const Axis& axis) {
             return ir::Estimate(axis.extent) >= kFewestColumns;
           });
  }

  // Whether it multiplies signed bytes by quantised weights, both with scales along the sum.
  bool IsInScaledBlocks() const {
    const std::optional<te::Scaled> a = te::Scaled::Of(a_.value);
    return weighted_ && a && a->codes.dtype() == DType::kI8 && te::Scaled::Of(b_) &&
           Contains(a->scale, channel_.var) &&
           (machine_.ByteType() || !machine_.saturating_units.empty());
  }

  // Whether `a_` is best read where it lies. A test for padding that stays in the innermost loop
  // costs more than a padded copy, if the sum is long.
  bool IsPlain() const {
    constexpr int64_t kLongSum = 100;
    return a_.value.is(ExprKind::kRead) &&
           (a_.inside == ir::Bool(true) || a_.value.operands().back() == channel_.var ||
            ir::Estimate(ir::Product(ir::Extents(sum_.axes))) < kLongSum);
  }

  Operand Narrowed(DType type) const {
    return {a_.inside, Cast(type, a_.value), Cast(type, a_.padding)};
  }

  // Makes the sum one of a read of `a` times `b`, with whole 32-bit words of channels.
  bool UseStaged(const Operand& a, const Expr& b) {
    const int group = std::max(32 / BitWidth(b.dtype()), 1);
    const Expr length = ir::Simplify(CeilDiv(channel_.extent, group) * group);
    const bool is_ready = a.inside == ir::Bool(true) && a.value.is(ExprKind::kRead) &&
                          a.value.operands().back() == channel_.var && length == channel_.extent;
    const std::optional<Expr> read = is_ready ? a.value : StageOperand(a, axes_, channel_, length);
    if (!read) return false;
    // The channels that are added have zeros in `a`, so any integer will do in `b`.
    const Expr padded =
        length == channel_.extent ? b
        : IsFloat(b.dtype())
            ? If(Lt(channel_.var, channel_.extent), b, ir::Constant(b.dtype(), 0))
            : Substitute(b, {{channel_.var, Min(channel_.var, channel_.extent - 1)}});
    const DType type = tensor_.dtype();
    for (std::vector<Axis>* axes : {&axes_, &sum_.axes})
      std::ranges::find(*axes, channel_.var, &Axis::var)->extent = length;
    const Expr weights = Precomputed(padded);
    sum_.sources = {Cast(type, *read) * Cast(type, weights)};
    return true;
  }

  // Weights stay narrow, but for the few that so many rows use that each task would unpack them
  // again. Those become a constant of the type that the tile uses.
  Expr Precomputed(const Expr& b) {
    constexpr int64_t kFewestRows = 192;
    std::vector<Axis> own = axes_;
    const auto rows =
        std::ranges::stable_partition(own, [&](const Axis& axis) { return Contains(b, axis.var); });
    const int64_t uses = ir::Product(ir::Extents(rows)).AsInt().value_or(0);
    own.erase(rows.begin(), rows.end());
    if (!weighted_ || b.is(ExprKind::kRead) || uses < kFewestRows ||
        ByteSize(b.dtype(), ir::Estimate(ir::Product(ir::Extents(own)))) > 2 * machine_.l2_bytes) {
      return b;
    }
    for (Axis& axis : own) axis.kind = ir::AxisKind::kParallel;
    const std::optional<Tensor> value =
        kernel_.Evaluate(te::BuildTensor("weights", own, b).value());
    return value ? kernel_.AddConstant(*value)(ir::Vars(own)) : b;
  }

  // sum (a - p)(b - q) = sum ab - q sum a - p sum (b - q), where padding has a = p.
  bool UseBytes(Quantized a, Quantized b) {
    if (!weighted_ || !IsUniform(a.zero, axes_) || !IsUniform(b.zero, sum_.axes)) return false;
    a = a.As(machine_.ByteType().value_or(DType::kU8));
    b = b.As(DType::kI8);
    std::optional<PairedSteps> paired;
    if (!machine_.ByteType()) {
      paired = PairedSteps::Of(*weighted_, b.byte(), channel_, kernel_, machine_);
      if (!paired) return false;
    }
    Expr initial = I32(0);
    if (a.zero != I32(0)) {
      const Expr total = SumOf(b_, sum_.axes);
      const std::optional<Tensor> totals = kernel_.Evaluate(te::Tensor::ReadBy(total));
      if (!totals) return false;
      initial = initial - a.zero * kernel_.AddConstant(*totals)(total.operands());
    }
    const Operand bytes = {a_.inside, a.byte(), Cast(a.type, a.zero)};
    if (paired) {
      const std::optional<Expr> staged = StageOperand(bytes, axes_, channel_, paired->length());
      if (!staged) return false;
      if (b.zero != I32(0)) initial = initial - b.zero * SumOfWindow(*staged);
      sum_ = paired->Sum(*staged, initial, kernel_);
      return true;
    }
    if (!UseStaged(bytes, b.byte())) return false;
    if (b.zero != I32(0))
      initial = initial - b.zero * SumOfWindow(Uncast(sum_.sources[0].operand(0)));
    sum_.initial = {initial};
    return true;
  }

  // A read of a new tensor that sums `operand` alone.
  Expr SumOf(const Expr& operand, const std::vector<Axis>& summed) const {
    const std::vector<Axis> axes = schedule::AxesIn(operand, tensor_.axes());
    return te::BuildTensor("total", axes, te::Sum(operand, summed)).value()(ir::Vars(axes));
  }

  // The same for a read of staged bytes. If windows overlap, it sums each pixel's channels once.
  Expr SumOfWindow(const Expr& read) const {
    // The sum's own axis may be padded to whole words, which vectorise better.
    const Axis& channel = *std::ranges::find(sum_.axes, channel_.var, &Axis::var);
    std::vector<Axis> taps = sum_.axes;
    std::erase_if(taps, [&](const Axis& axis) { return axis.var == channel.var; });
    const te::Tensor image = te::Tensor::ReadBy(read);
    const std::vector<Expr> pixel(read.operands().begin(), read.operands().end() - 1);
    std::vector<Axis> axes;
    for (const Expr& extent : std::span(image.shape()).first(pixel.size()))
      axes.push_back(ir::MakeAxis("position", extent));
    const auto size = [](std::span<const Axis> box) { return schedule::EstimatePoints(box); };
    const auto moves = [&](const Expr& index) { return Contains(index, channel_.var); };
    if (size(axes) / std::max<int64_t>(size(taps), 1) >=
            size(schedule::AxesIn(read, tensor_.axes())) ||
        std::ranges::any_of(pixel, moves)) {
      return SumOf(Cast(DType::kI32, read), sum_.axes);
    }
    std::vector<Expr> element = ir::Vars(axes);
    element.push_back(channel_.var);
    const Expr sum = te::Sum(Cast(DType::kI32, image(element)), {channel});
    return SumOf(te::BuildTensor("pixels", axes, sum).value()(pixel), taps);
  }

  const te::Tensor& tensor_;
  te::Reduction sum_;
  KernelEditor& kernel_;
  const Machine& machine_;
  std::vector<Axis> axes_;  // The tensor's, and then the sum's.
  Axis channel_;
  Operand a_;
  Expr b_;
  std::optional<te::Contraction> weighted_;  // The whole, if `b_` is constant.
};

// A grouped convolution's filters are columns only within a group, so this gives groups an axis.
te::Tensor PrepareByGroups(const te::Tensor& tensor, KernelEditor& kernel, const Machine& machine) {
  const auto is_narrow = [](const te::Tensor& read) { return BitWidth(read.dtype()) < 32; };
  // Folding may have widened the zero points of integers.
  if (IsFloat(tensor.dtype()) && !std::ranges::all_of(te::Reads(tensor.body()), is_narrow))
    return tensor;
  for (const Expr& quotient : Collect(tensor.body(), ExprKind::kFloorDiv)) {
    std::vector<Axis> axes = tensor.axes();
    const auto filter = std::ranges::find(axes, quotient.operand(0), &Axis::var);
    const Expr& size = quotient.operand(1);
    if (filter == axes.end() || !size.AsInt() || ir::Simplify(FloorMod(filter->extent, size)) != 0)
      continue;
    const Axis& whole = tensor.axes()[filter - axes.begin()];
    const Axis group = ir::MakeAxis("group", ir::Simplify(FloorDiv(whole.extent, size)));
    const Axis within = *filter = ir::MakeAxis("filter", size);
    const auto dim = axes.insert(filter, group) - axes.begin();
    const Expr body = Substitute(tensor.body(), {{whole.var, group.var * size + within.var}});
    const te::Tensor grouped = te::BuildTensor(tensor.label(), axes, body).value();
    const te::Tensor prepared = Preparer(grouped, kernel, machine).Run();
    if (prepared == grouped) break;
    std::vector<Expr> position = ir::Vars(tensor.axes());
    position[dim] = FloorMod(whole.var, size);
    position.insert(position.begin() + dim, quotient);
    return te::BuildTensor(tensor.label(), tensor.axes(), prepared(position)).value();
  }
  return tensor;
}

}  // namespace

absl::StatusOr<bool> PackOperands(ir::Module& module, const Machine& machine) {
  return KernelEditor::RewriteReductions(
      module, [&](const te::Tensor& tensor, KernelEditor& kernel) {
        const te::Tensor prepared = Preparer(tensor, kernel, machine).Run();
        return absl::StatusOr<te::Tensor>(
            prepared == tensor ? PrepareByGroups(tensor, kernel, machine) : prepared);
      });
}

}  // namespace heddle::cpu
