#include "targets/llvm/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/evaluate.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/te_rewrite.h"
#include "targets/llvm/convolution.h"
#include "targets/llvm/own_kernel.h"

namespace heddle::cpu {
namespace {

using ir::Axis;
using ir::Expr;
using Matrix = std::vector<std::vector<double>>;

constexpr int kTaps = 3;
// Pixels and weights below these cannot overflow in the transforms or the products.
constexpr double kLargestPixels = 1e20;
constexpr double kLargestWeight = 1e10;

// F(m, 3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016):
// m results are output * ((weights * taps) . (input * pixels)), for m + 2 pixels.
struct Transforms {
  Matrix input;
  Matrix weights;
  Matrix output;

  int64_t results() const { return std::ssize(output); }
  int64_t points() const { return std::ssize(input); }
};

std::vector<Transforms> AllTransforms() {
  return {
      {.input = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
       .weights = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
       .output = {{1, 1, 1, 0}, {0, 1, -1, -1}}},
      {.input = {{4, 0, -5, 0, 1, 0},
                 {0, -4, -4, 1, 1, 0},
                 {0, 4, -4, -1, 1, 0},
                 {0, -2, -1, 2, 1, 0},
                 {0, 2, -1, -2, 1, 0},
                 {0, 4, 0, -5, 0, 1}},
       .weights = {{1. / 4, 0, 0},
                   {-1. / 6, -1. / 6, -1. / 6},
                   {-1. / 6, 1. / 6, -1. / 6},
                   {1. / 24, 1. / 12, 1. / 6},
                   {1. / 24, -1. / 12, 1. / 6},
                   {0, 0, 1}},
       .output = {
           {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}}}};
}

Expr Number(double value) { return ir::Float(DType::kF32, value); }

// The transforms that are estimated to be fastest, if they clearly beat the direct sum.
std::optional<Transforms> Choose(const Convolution& conv, const Machine& machine) {
  const auto is_fixed = [](const Axis& axis) { return axis.extent.AsInt().has_value(); };
  if (conv.pixel.dtype() != DType::kF32 || conv.down.tap.extent != kTaps ||
      conv.across.tap.extent != kTaps ||
      !std::ranges::all_of(std::array{conv.down.position, conv.across.position, conv.filter},
                           is_fixed)) {
    return std::nullopt;
  }
  constexpr double kLeastGain = 1.3;
  constexpr double kCyclesPerTransformedVector = 6;
  constexpr double kWeightBytesPerCycle = 3;
  const auto size = [](const Expr& e) { return static_cast<double>(ir::Estimate(e)); };
  const double lanes = machine.Lanes(DType::kF32);
  const double channels = size(conv.channel.extent);
  const double filters = size(conv.filter.extent);
  // A batch of unknown size may well be one image.
  const double images = ir::Product(ir::Extents(conv.batch)).AsInt().value_or(1);
  const auto tiles = [&](int64_t side) {
    return images * size(CeilDiv(conv.down.position.extent, side) *
                         CeilDiv(conv.across.position.extent, side));
  };
  const auto product_cycles = [&](double rows, double matrices) {
    return matrices * channels * filters *
           std::max(rows / (2 * lanes), sizeof(float) / kWeightBytesPerCycle);
  };

  std::optional<Transforms> best;
  double fewest = product_cycles(tiles(1), kTaps * kTaps) / kLeastGain;
  for (const Transforms& transforms : AllTransforms()) {
    const double rows = tiles(transforms.results());
    const auto points = static_cast<double>(transforms.points() * transforms.points());
    const double vectors = std::ceil(channels / lanes) + std::ceil(filters / lanes);
    const double cycles =
        product_cycles(rows, points) + rows * points * vectors * kCyclesPerTransformedVector;
    if (cycles >= fewest) continue;
    best = transforms;
    fewest = cycles;
  }
  return best;
}

// Row `row` of `matrix`, times a vector. The schedule unrolls `row`, which leaves one case of each.
Expr Times(const Matrix& matrix, const Expr& row, absl::FunctionRef<Expr(int)> element) {
  Expr cases;
  for (int i = 0; i < std::ssize(matrix); ++i) {
    const std::vector<double>& factors = matrix[i];
    const int first = static_cast<int>(std::ranges::find(factors, 1) - factors.begin());
    Expr sum = element(first);
    for (int j = 0; j < std::ssize(factors); ++j) {
      if (j == first || factors[j] == 0) continue;
      sum = factors[j] == 1    ? sum + element(j)
            : factors[j] == -1 ? sum - element(j)
                               : Fma(Number(factors[j]), element(j), sum);
    }
    cases = cases ? Select(Eq(row, i), sum, cases) : sum;
  }
  return cases;
}

// Element (a, b) of matrix * tile * transpose(matrix).
Expr Transform(const Matrix& matrix, const Axis& a, const Axis& b,
               absl::FunctionRef<Expr(int, int)> tile) {
  return Times(matrix, b.var,
               [&](int j) { return Times(matrix, a.var, [&](int i) { return tile(i, j); }); });
}

// Transforms f32[3, 3, channels, filters].
absl::StatusOr<Tensor> TransformWeights(const Tensor& taps, const Matrix& matrix) {
  const int64_t points = std::ssize(matrix);
  const int64_t count = taps.size() / (kTaps * kTaps);
  ABSL_ASSIGN_OR_RETURN(
      Tensor result,
      Tensor::Allocate(DType::kF32, {points, points, taps.shape()[2], taps.shape()[3]}));
  const auto* from = reinterpret_cast<const float*>(taps.data());
  auto* to = reinterpret_cast<float*>(result.data());
  for (int64_t point = 0; point < points * points; ++point) {
    std::array<double, kTaps * kTaps> factors;
    for (int tap = 0; tap < kTaps * kTaps; ++tap)
      factors[tap] = matrix[point / points][tap / kTaps] * matrix[point % points][tap % kTaps];
    for (int64_t i = 0; i < count; ++i) {
      double sum = 0;
      for (int tap = 0; tap < kTaps * kTaps; ++tap) sum += factors[tap] * from[tap * count + i];
      *to++ = static_cast<float>(sum);
    }
  }
  return result;
}

bool IsModest(const Tensor& weights) {
  return std::ranges::all_of(
      std::span(reinterpret_cast<const float*>(weights.data()), weights.size()),
      [](float weight) { return std::fabs(weight) < kLargestWeight; });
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
  const te::Tensor tiles =
      build("tiles", {row, column, a, b, channel}, Transform(transforms.input, a, b, in_tile));
  const te::Tensor products =
      build("products", {row, column, a, b, filter},
            te::Sum(read(tiles, {row.var, column.var, a.var, b.var, channel.var}) *
                        weights({a.var, b.var, channel.var, filter.var}),
                    {channel}));

  // NaN and infinities carry over into this sum, and then fail the comparison.
  const Axis x = ir::MakeAxis("x", across.position.extent + (kTaps - 1));
  const te::Tensor magnitudes =
      build("magnitudes", {row},
            te::Sum(Abs(conv.Pixel(row.var * side + a.var, x.var)), {a, x, channel}));
  const Expr is_modest = Lt(read(magnitudes, {row.var}), Number(kLargestPixels));

  const Axis i = ir::MakeAxis("i", side);
  const Axis j = ir::MakeAxis("j", side);
  const Expr fast = Transform(transforms.output, i, j, [&](int p, int q) {
    return read(products, {row.var, column.var, p, q, filter.var});
  });
  const te::Reduction either = {
      .combiner = te::Combiner::Of(ir::ExprKind::kAdd, DType::kF32),
      .axes = {ir::MakeAxis("directly", Select(is_modest, 0, 1)), down.tap, across.tap, channel},
      .sources = {in_tile(i.var + down.tap.var, j.var + across.tap.var) * weight},
      .initial = {Select(is_modest, fast, Number(0))}};
  const te::Tensor results = build("results", {row, i, column, j, filter}, either.Component(0));

  const Expr& y = down.position.var;
  const Expr& z = across.position.var;
  const Expr element = read(results, {FloorDiv(y, side), FloorMod(y, side), FloorDiv(z, side),
                                      FloorMod(z, side), filter.var});
  return te::BuildTensor(original.label(), original.axes(), element).value();
}

// Rewrites the tensor expression of one node, and emits the weights that this needs ahead of it.
class Rewriter {
 public:
  Rewriter(const ir::Node& node, ir::Builder& builder, const Machine& machine)
      : program_(*node.attrs.Get<ir::TeProgram>("te")),
        operands_(node.operands),
        builder_(builder),
        machine_(machine) {
    for (size_t i = 0; i < operands_.size(); ++i) {
      if (ir::AsConstant(operands_[i])) constants_.insert(program_.inputs[i]);
    }
  }

  ir::Replacement Run() && {
    absl::Status status;
    te::InlineOptions views = {.allowed = absl::flat_hash_set<te::Tensor>()};
    program_.outputs =
        te::Rebuild(program_.outputs, {}, [&](const auto&, const te::Tensor& tensor) {
          const absl::StatusOr<te::Tensor> result = Rewrite(te::Inline(tensor, views));
          status.Update(result.status());
          if (result.ok() && tensor.is_reduction() && !result->is_reduction())
            views.allowed->insert(*result);
          return result.value_or(tensor);
        });
    ABSL_RETURN_IF_ERROR(status);
    if (views.allowed->empty()) return std::vector<ir::Value*>();
    ABSL_ASSIGN_OR_RETURN(
        const ir::Node* node,
        builder_.EmitNode(ir::ops::kCompute, operands_,
                          {{"te", std::make_shared<const te::Program>(std::move(program_))}}));
    return node->Results();
  }

 private:
  absl::StatusOr<te::Tensor> Rewrite(const te::Tensor& tensor) {
    const std::optional<Convolution> conv = MatchConvolution(tensor, constants_);
    const std::optional<Transforms> transforms = conv ? Choose(*conv, machine_) : std::nullopt;
    if (!transforms) return tensor;
    const std::optional<Tensor> taps = EvaluateWeights(*conv);
    if (!taps || !IsModest(*taps)) return tensor;
    ABSL_ASSIGN_OR_RETURN(const Tensor weights, TransformWeights(*taps, transforms->weights));
    const ir::Value* value = operands_.emplace_back(builder_.Constant(weights));
    program_.inputs.push_back(te::Placeholder("weights", DType::kF32, value->type.shape));
    return ByTiles(tensor, *conv, *transforms, program_.inputs.back());
  }

  // Gives nothing if they depend on a symbol, or fail.
  std::optional<Tensor> EvaluateWeights(const Convolution& conv) const {
    const std::array axes = {conv.down.tap, conv.across.tap, conv.channel, conv.filter};
    const te::Program taps = {te::Reads(conv.weight),
                              {te::BuildTensor("taps", axes, conv.weight).value()}};
    if (!te::Symbols(taps).empty()) return std::nullopt;
    std::vector<Tensor> inputs;
    for (const te::Tensor& input : taps.inputs) {
      const auto position = std::ranges::find(program_.inputs, input) - program_.inputs.begin();
      inputs.push_back(*ir::AsConstant(operands_[position]));
    }
    const absl::StatusOr<std::vector<Tensor>> outputs = te::Evaluate(taps, inputs);
    return outputs.ok() ? std::optional(outputs->front()) : std::nullopt;
  }

  te::Program program_;
  std::vector<ir::Value*> operands_;
  absl::flat_hash_set<te::Tensor> constants_;
  ir::Builder& builder_;
  const Machine& machine_;
};

}  // namespace

absl::StatusOr<bool> UseWinograd(ir::Module& module, const Machine& machine) {
  return ir::RewriteNodes(module, [&](ir::Node& node, ir::Builder& builder) -> ir::Replacement {
    if (!IsOwnKernel(node)) return std::vector<ir::Value*>();
    return Rewriter(node, builder, machine).Run();
  });
}

}  // namespace heddle::cpu
