#include "passes/cpu/pairing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <ranges>
#include <span>

#include "ir/kernel/stage.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using schedule::CeilDiv;

// With fewer rows, the time is that of fetching the weights, which pairing adds to.
constexpr int64_t kFewestRows = 8;
// With fewer columns, staging the rows twice costs more than is gained.
constexpr int64_t kFewestColumns = 32;
// Splits, and steps with no partner, may add this share before products of i16 are as fast. In a
// shorter sum than this, too few steps find a partner.
constexpr double kMostExtraSteps = 0.3;
constexpr int64_t kShortestSum = 64;

// Each row of channels, and then the same with 255 - a in the odd ones.
te::Tensor WithFlipped(const te::Tensor& staged, KernelEditor& kernel) {
  std::vector<Axis> axes = staged.axes();
  const Axis channel = axes.back();
  const int64_t length = *channel.extent.AsInt();
  std::vector<int64_t> flips(2 * length);
  for (int64_t i = length + 1; i < 2 * length; i += 2) flips[i] = UINT8_MAX;
  // Gathering channels is slow, so that is done once, unless they are too few to copy by vectors.
  constexpr int64_t kFewestCopied = 16;
  const auto gathers = [&](const Expr& read) {
    return Contains(read, channel.var) && !Contains(read.operands().back(), channel.var);
  };
  const bool is_copied = length >= kFewestCopied &&
                         std::ranges::any_of(Collect(staged.body(), ir::ExprKind::kRead), gathers);
  const Expr plain = is_copied ? staged(ir::Vars(axes)) : staged.body();
  const Expr place = (axes.back() = ir::MakeAxis("channel", 2 * length)).var;
  const Expr byte = Substitute(plain, {{channel.var, FloorMod(place, length)}});
  const Expr flip = kernel.AddConstant(Tensor::FromInts(DType::kU8, {2 * length}, flips))({place});
  return te::BuildTensor("staged", axes, Make(ir::ExprKind::kXor, {byte, flip})).value();
}

}  // namespace

std::optional<PairedSteps> PairedSteps::Of(const te::Contraction& c, const Expr& weights,
                                           const Axis& channel, const KernelEditor& kernel,
                                           const Machine& machine) {
  if (!FindUnit(machine.saturating_units, DType::kU8, DType::kI8) ||
      c.columns.back().extent.AsInt().value_or(1) % Step::kColumns != 0 ||
      schedule::EstimatePoints(c.columns) < kFewestColumns ||
      schedule::EstimatePoints(c.rows) < kFewestRows || c.Depth().AsInt() < kShortestSum) {
    return std::nullopt;
  }
  PairedSteps paired;
  paired.own_ = schedule::AxesIn(weights, c.batch);
  paired.own_.insert(paired.own_.end(), c.columns.begin(), c.columns.end());
  paired.summed_ = c.summed;
  std::erase_if(paired.summed_, [&](const Axis& axis) { return axis.var == channel.var; });
  paired.summed_.push_back(
      {channel.var, CeilDiv(*channel.extent.AsInt(), Step::kChannels) * Step::kChannels});

  std::vector<Axis> axes = paired.own_;
  for (const Axis& axis : paired.summed_) axes.push_back({axis.var, axis.extent});
  const Expr padded = paired.length() == channel.extent
                          ? weights
                          : If(Lt(channel.var, channel.extent), weights, ir::Int(DType::kI8, 0));
  const std::optional<Tensor> values =
      kernel.Evaluate(te::BuildTensor("weights", axes, padded).value());
  if (!values || values->size() == 0) return std::nullopt;
  const size_t panel_size = Step::kColumns * *ir::Product(ir::Extents(paired.summed_)).AsInt();
  double spare = (1 + kMostExtraSteps) * static_cast<double>(values->size());
  for (std::span rest(reinterpret_cast<const int8_t*>(values->data()), values->size());
       !rest.empty() && spare >= 0; rest = rest.subspan(panel_size)) {
    const size_t pairs = paired.panels_.emplace_back(MatchSteps(rest.first(panel_size))).size();
    spare -= static_cast<double>(pairs * 2 * Step::kColumns * Step::kChannels);
  }
  return spare >= 0 ? std::optional(std::move(paired)) : std::nullopt;
}

// Only nodes whose constants have one shape share a kernel, so few sizes are used.
int64_t PairedSteps::MostPairs() const {
  const size_t most = std::ranges::max_element(panels_, {}, std::ranges::size)->size();
  const auto unit = static_cast<int64_t>(std::bit_floor(std::max<size_t>(most / 16, 1)));
  return CeilDiv(static_cast<int64_t>(most), unit) * unit;
}

void PairedSteps::ForEachStep(absl::FunctionRef<void(int64_t, const Step&)> visit) const {
  const int64_t pairs = MostPairs();
  for (int64_t panel = 0; panel < std::ssize(panels_); ++panel) {
    for (int64_t i = 0; i < 2 * std::ssize(panels_[panel]); ++i)
      visit(panel * pairs * 2 + i, panels_[panel][i / 2][i % 2]);
  }
}

Tensor PairedSteps::Weights() const {
  const Tensor weights =
      Tensor::Allocate(DType::kI8, {std::ssize(panels_), MostPairs(), Step::kColumns, 2, 2, 2})
          .value();
  auto* const data = reinterpret_cast<int8_t*>(weights.data());
  std::fill_n(data, weights.size(), 0);
  ForEachStep([&](int64_t number, const Step& step) {
    int8_t* const first = data + number / 2 * 2 * step.weights.size() + number % 2 * 2;
    for (size_t i = 0; i < step.weights.size(); i += 2)
      std::copy_n(&step.weights[i], 2, first + 2 * i);
  });
  return weights;
}

Tensor PairedSteps::Excess() const {
  std::vector<int64_t> excess(panels_.size() * Step::kColumns);
  ForEachStep([&, steps = 2 * MostPairs()](int64_t number, const Step& step) {
    int64_t* const columns = &excess[number / steps * Step::kColumns];
    for (size_t i = 1; step.flipped && i < step.weights.size(); i += 2)
      columns[i / Step::kChannels] += int64_t{UINT8_MAX} * step.weights[i];
  });
  return Tensor::FromInts(DType::kI32, {std::ssize(panels_), Step::kColumns}, excess);
}

// Each run of dimensions that have static strides gets one table of offsets.
std::vector<Expr> PairedSteps::PositionOf(const std::vector<Expr>& step, std::vector<Expr> position,
                                          const ir::Shape& shape, KernelEditor& kernel) const {
  ir::ExprMap origin;
  for (const Axis& axis : summed_) origin[axis.var] = 0;
  const auto moves = [&](const Expr& index) { return !schedule::AxesIn(index, summed_).empty(); };
  const auto first = std::ranges::find_if(position, moves) - position.begin();
  for (auto end = std::ssize(shape), begin = end - 1; end > first; end = begin--) {
    while (begin > first && shape[begin].AsInt()) --begin;
    const std::span run = std::span(position).subspan(begin, end - begin);
    const std::span extents = std::span(shape).subspan(begin, end - begin);
    const Expr flat = ir::FlattenIndex(run, extents);
    if (!moves(flat)) continue;

    std::vector<int64_t> along_sum = {0};
    for (const Axis& axis : summed_ | std::views::reverse) {
      const int64_t stride = ir::Stride(flat, axis.var).value().AsInt().value();
      const int64_t more = std::ssize(along_sum) * (*axis.extent.AsInt() - 1);
      for (int64_t i = 0; i < more; ++i) along_sum.push_back(along_sum[i] + stride);
    }
    const int64_t flip = end == std::ssize(shape) ? *length().AsInt() : 0;
    std::vector<int64_t> offsets(panels_.size() * MostPairs() * 2);
    ForEachStep([&](int64_t number, const Step& own) {
      offsets[number] = along_sum[own.first] + (own.flipped ? flip : 0);
    });
    const te::Tensor table = kernel.AddConstant(
        Tensor::FromInts(along_sum.back() + flip <= UINT16_MAX ? DType::kU16 : DType::kI64,
                         {std::ssize(panels_), MostPairs(), 2}, offsets));
    const Expr moved = Substitute(flat, origin) + Cast(DType::kI64, table(step));
    std::ranges::copy(ir::UnflattenIndex(moved, extents), run.begin());
  }
  return position;
}

te::Reduction PairedSteps::Sum(const Expr& staged, const Expr& initial,
                               KernelEditor& kernel) const {
  const Expr panel =
      ir::Simplify(FloorDiv(ir::FlattenIndex(ir::Vars(own_), ir::Extents(own_)), Step::kColumns));
  const Expr column = FloorMod(own_.back().var, Step::kColumns);
  const std::array axes = {ir::MakeAxis("pair", MostPairs()), ir::MakeAxis("half", 2),
                           ir::MakeAxis("step", 2), ir::MakeAxis("byte", 2)};
  const auto& [pair, half, step, byte] = axes;

  const te::Tensor both = WithFlipped(te::Tensor::ReadBy(staged), kernel);
  std::vector<Expr> position =
      PositionOf({panel, pair.var, step.var}, staged.operands(), both.shape(), kernel);
  position.back() = position.back() + half.var * 2 + byte.var;
  const Expr weight =
      kernel.AddConstant(Weights())({panel, pair.var, column, half.var, step.var, byte.var});

  std::vector<int64_t> counts;
  counts.reserve(panels_.size());
  for (const std::vector<StepPair>& pairs : panels_) counts.push_back(std::ssize(pairs));
  const Expr count =
      kernel.AddConstant(Tensor::FromInts(DType::kI64, {std::ssize(counts)}, counts))({panel});
  te::Reduction sum = te::Reduction::Of(
      te::Reduce(ir::ExprKind::kAdd, Cast(DType::kI32, both(position)) * Cast(DType::kI32, weight),
                 {axes.begin(), axes.end()}, Lt(pair.var, count)));
  sum.initial = {initial - kernel.AddConstant(Excess())({panel, column})};
  return sum;
}

}  // namespace heddle::cpu
