#include "passes/cpu/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/transforms/te_rewrite.h"
#include "passes/cpu/convolution.h"
#include "passes/cpu/quantized.h"
#include "passes/cpu/staging.h"
#include "passes/cpu/winograd_transforms.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;

constexpr int kTaps = Transforms::kTaps;
// Transformed pixels and weights below these cannot overflow in the products or their transform.
constexpr double kLargestPixels = 1e20;
constexpr double kLargestWeight = 1e10;

// How many times as fast the direct sum's products are as those of transformed values, if the
// convolution is of f32 or of bytes.
std::optional<double> LeadOfDirectSum(const Convolution& conv, const KernelEditor& kernel,
                                      const Machine& machine) {
  if (conv.pixel.dtype() == DType::kF32)
    return machine.Rate(te::Uncast(conv.weight).dtype(), DType::kBF16);
  const std::array axes = {conv.down.tap, conv.across.tap, conv.channel, conv.filter};
  const auto is_byte = [&](const Expr& e) { return Quantized::Of(e, axes, kernel).has_value(); };
  if (conv.channel.extent.AsInt().value_or(1) % 2 != 0 ||
      !is_byte(te::Operand::Of(conv.pixel).value) || !is_byte(conv.weight)) {
    return std::nullopt;
  }
  const std::optional<DType> byte = machine.ByteType();
  return byte ? machine.Rate(*byte, DType::kI8) / machine.Rate(DType::kI16, DType::kI16) : 1;
}

// The transforms that are estimated to be clearly faster than the direct sum, the fastest first.
std::vector<Transforms> Rank(const Convolution& conv, double lead, const Machine& machine) {
  const auto is_fixed = [](const Axis& axis) { return axis.extent.AsInt().has_value(); };
  if (conv.down.tap.extent != kTaps || conv.across.tap.extent != kTaps ||
      !std::ranges::all_of(std::array{conv.down.position, conv.across.position, conv.filter},
                           is_fixed)) {
    return {};
  }
  constexpr double kLeastGain = 1.3;
  constexpr double kCyclesPerTransformedVector = 6;
  constexpr double kWeightBytesPerCycle = 3;
  const auto size = [](const Expr& e) { return static_cast<double>(ir::Estimate(e)); };
  const double lanes = machine.Lanes(DType::kF32);
  const double channels = size(conv.channel.extent);
  const double filters = size(conv.filter.extent);
  const auto images =
      static_cast<double>(ir::EstimateRange(ir::Product(ir::Extents(conv.batch))).least);
  const auto tiles = [&](int64_t side) {
    return images * size(CeilDiv(conv.down.position.extent, side) *
                         CeilDiv(conv.across.position.extent, side));
  };
  // Two i16 take the time and the room of one f32.
  const double words = IsFloat(conv.pixel.dtype()) ? channels : channels / 2;
  const auto product_cycles = [&](double rows, double matrices) {
    return matrices * words * filters *
           std::max(rows / (2 * lanes), sizeof(float) / kWeightBytesPerCycle);
  };

  const auto cycles = [&](const Transforms& transforms) {
    const double rows = tiles(transforms.results());
    const auto points = static_cast<double>(transforms.points() * transforms.points());
    const double vectors = std::ceil(channels / lanes) + std::ceil(filters / lanes);
    return product_cycles(rows, points) + rows * points * vectors * kCyclesPerTransformedVector;
  };

  std::vector<Transforms> ranked = Transforms::All();
  const double direct = product_cycles(tiles(1), kTaps * kTaps) / lead;
  std::erase_if(ranked, [&](const Transforms& t) { return cycles(t) * kLeastGain >= direct; });
  std::ranges::stable_sort(ranked, {}, cycles);
  return ranked;
}

// Whether no input that takes the fast path can overflow with these taps.
bool AreModest(const Tensor& taps, const Transforms& transforms) {
  if (IsFloat(taps.dtype())) {
    return std::ranges::all_of(std::span(reinterpret_cast<const float*>(taps.data()), taps.size()),
                               [](float tap) { return std::fabs(tap) < kLargestWeight; });
  }
  std::vector<int64_t> bounds(taps.shape().back());
  const auto* tap = reinterpret_cast<const int32_t*>(taps.data());
  for (int64_t row = 0; row < taps.size() / std::ssize(bounds); ++row) {
    for (int64_t& bound : bounds) bound += int64_t{UINT8_MAX} * std::abs(*tap++);
  }
  return std::ranges::max(bounds) < transforms.IntegerLimit();
}

// A padded byte less its zero point, with no wider value on the way, so that its transform has
// twice the lanes.
Expr InI16(const Expr& pixel) {
  if (pixel.is(ir::ExprKind::kIf))
    return If(pixel.operand(0), InI16(pixel.operand(1)), InI16(pixel.operand(2)));
  if (pixel.is(ir::ExprKind::kSub)) return InI16(pixel.operand(0)) - InI16(pixel.operand(1));
  return Cast(DType::kI16, te::Uncast(pixel));
}

// Returns a tensor that equals `original`, which is `conv`. It is a view of the tiles' results.
te::Tensor ByTiles(const te::Tensor& original, const Convolution& conv,
                   const Transforms& transforms, const te::Tensor& weights) {
  const int64_t side = transforms.results();
  const auto& [batch, down, across, filter, channel, pixel, weight] = conv;
  const Axis row = ir::MakeAxis("row", CeilDiv(down.position.extent, side));
  const Axis column = ir::MakeAxis("column", CeilDiv(across.position.extent, side));
  const auto build = [&](const char* name, const std::vector<Axis>& own, const Expr& body) {
    std::vector<Axis> axes = batch;
    axes.insert(axes.end(), own.begin(), own.end());
    return te::BuildTensor(name, axes, body).value();
  };
  const auto read = [&](const te::Tensor& tensor, const std::vector<Expr>& own) {
    std::vector<Expr> indices = ir::Vars(batch);
    indices.insert(indices.end(), own.begin(), own.end());
    return tensor(indices);
  };
  const auto in_tile = [&](const Expr& i, const Expr& j) {
    return conv.Pixel(row.var * side + i, column.var * side + j);
  };

  const Axis a = ir::MakeAxis("a", transforms.points());
  const Axis b = ir::MakeAxis("b", transforms.points());
  const DType type = original.dtype();
  const te::Tensor tiles =
      build("tiles", {row, column, a, b, channel},
            transforms.OfPixels(a.var, b.var, [&](const Expr& i, const Expr& j) {
              return IsFloat(type) ? in_tile(i, j) : InI16(in_tile(i, j));
            }));
  const Expr transformed =
      Cast(type, read(tiles, {row.var, column.var, a.var, b.var, channel.var}));
  const te::Tensor products =
      build("products", {row, column, a, b, filter},
            te::Sum(transformed * Cast(type, weights({a.var, b.var, channel.var, filter.var})),
                    {channel}));

  Expr is_modest = ir::Bool(true);
  if (IsFloat(type)) {
    // NaN and infinities carry over into this sum, and then fail the comparison.
    const te::Tensor magnitudes =
        build("magnitudes", {row, column}, te::Sum(Abs(transformed), {a, b, channel}));
    is_modest = Lt(read(magnitudes, {row.var, column.var}), ir::Float(type, kLargestPixels));
  }

  const Axis i = ir::MakeAxis("i", side);
  const Axis j = ir::MakeAxis("j", side);
  const Expr fast = transforms.OfProducts(i.var, j.var, [&](int p, int q) {
    return read(products, {row.var, column.var, p, q, filter.var});
  });
  const te::Reduction either = {
      .combiner = te::Combiner::Of(ir::ExprKind::kAdd, type),
      .axes = {ir::MakeAxis("directly", Select(is_modest, 0, 1)), down.tap, across.tap, channel},
      .sources = {in_tile(i.var + down.tap.var, j.var + across.tap.var) * weight},
      .initial = {Select(is_modest, fast, ir::Constant(type, 0))}};
  const te::Tensor results = build("results", {row, i, column, j, filter}, either.Component(0));

  const Expr& y = down.position.var;
  const Expr& z = across.position.var;
  const Expr element = read(results, {FloorDiv(y, side), FloorMod(y, side), FloorDiv(z, side),
                                      FloorMod(z, side), filter.var});
  return te::BuildTensor(original.label(), original.axes(), element).value();
}

absl::StatusOr<te::Tensor> Rewrite(const te::Tensor& tensor, KernelEditor& kernel,
                                   const Machine& machine) {
  const std::optional<Convolution> conv = MatchConvolution(tensor, kernel.constants());
  const std::optional<double> lead = conv ? LeadOfDirectSum(*conv, kernel, machine) : std::nullopt;
  if (!lead) return tensor;
  const std::array axes = {conv->down.tap, conv->across.tap, conv->channel, conv->filter};
  for (const Transforms& transforms : Rank(*conv, *lead, machine)) {
    const std::optional<Tensor> taps =
        kernel.Evaluate(te::BuildTensor("taps", axes, conv->weight).value());
    if (!taps || !AreModest(*taps, transforms)) continue;
    ABSL_ASSIGN_OR_RETURN(const Tensor weights, transforms.OfWeights(*taps));
    return ByTiles(tensor, *conv, transforms, kernel.AddConstant(weights));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<bool> UseWinograd(ir::Module& module, const Machine& machine) {
  return KernelEditor::RewriteReductions(module,
                                         [&](const te::Tensor& tensor, KernelEditor& kernel) {
                                           return Rewrite(tensor, kernel, machine);
                                         });
}

}  // namespace heddle::cpu
