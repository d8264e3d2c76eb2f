#include "passes/precision/quantize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/precision/exemptions.h"
#include "plugins/int8_probes.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Node;
using ir::Result;
using ir::Value;
using Numbers = std::vector<double>;

constexpr int64_t kFewestChannels = 8;
constexpr int64_t kMostTerms = INT32_MAX / (255 * 127);
constexpr double kLeastPeak = 1e-30;  // Its reciprocal's multiples are finite.

// The weights of a node that is worth quantising, or null.
const Tensor* WeightsOf(const Node& node) {
  if (node.op != &ops::kMatmul && node.op != &ops::kConv) return nullptr;
  const Tensor* weights = AsConstant(node.operands[1]);
  if (!weights || weights->dtype() != DType::kF32) return nullptr;
  const std::span<const int64_t> shape = weights->shape();
  if ((node.op == &ops::kMatmul && shape.size() != 2) ||
      std::min(shape[0], shape[1]) < kFewestChannels) {
    return nullptr;
  }
  return weights->size() / shape[node.op == &ops::kConv ? 0 : 1] <= kMostTerms ? weights : nullptr;
}

bool IsNeverNegative(const Value* value, int depth = 8) {
  if (const Tensor* constant = AsConstant(value))
    return constant->size() == 1 && constant->FloatAt(0) >= 0;
  const Node* node = value->node;
  if (!node || depth == 0) return false;
  const auto holds = [&](const Value* operand) { return IsNeverNegative(operand, depth - 1); };
  if (node->op == &ops::kMax) return std::ranges::any_of(node->operands, holds);
  const bool keeps_signs = node->op->fusion == ir::FusionKind::kView || node->op == &ops::kMin ||
                           node->op == &ops::kMul || node->op == &ops::kAdd ||
                           node->op == &ops::kPool || node->op == &ops::kConcat;
  return node->op == &ops::kSigmoid || (keeps_signs && std::ranges::all_of(node->operands, holds));
}

Result Cast(const Result& x, DType dtype, Builder& b) {
  return b.Emit(ops::kCast, {x}, {{"to", dtype}});
}

// The greatest over the axes from `first` up to `last`.
Result Greatest(const Result& x, int first, int last, Builder& b) {
  ir::Ints axes(last - first);
  std::iota(axes.begin(), axes.end(), first);
  return b.Emit(ops::kReduce, {x}, {{"combiner", std::string("max")}, {"axes", axes}});
}

// An operand stands for `codes` times `steps`.
struct Quantized {
  Result codes;  // As i32, less any zero point.
  Result steps;
};

// With a step for each point of the axes ahead of `axis`.
Quantized ByOwnPeaks(const Result& x, int axis, int rank, bool is_signed, Builder& b) {
  const double most = is_signed ? 127 : 255;
  const auto number = [&](double value) { return b.Scalar(DType::kF32, value); };
  const Result peak =
      b.Emit(ops::kMax,
             {Greatest(is_signed ? b.Emit(ops::kAbs, {x}) : x, axis, rank, b), number(kLeastPeak)});
  const Result scaled = b.Emit(ops::kMul, {x, b.Emit(ops::kDiv, {number(most), peak})});
  return {Cast(Cast(b.Emit(ops::kRound, {scaled}), is_signed ? DType::kI8 : DType::kU8, b),
               DType::kI32, b),
          b.Emit(ops::kMul, {peak, number(1 / most)})};
}

// What lies outside the range saturates.
Quantized WithinRange(Value* x, double below, double above, Builder& b) {
  const double step = std::max(below + above, kLeastPeak) / 255;
  const double zero = std::round(below / step);
  const Result scaled = b.Emit(ops::kMul, {x, b.Scalar(DType::kF32, 1 / step)});
  const Result codes =
      Cast(b.Emit(ops::kAdd, {b.Emit(ops::kRound, {scaled}), b.Scalar(DType::kF32, zero)}),
           DType::kU8, b);
  return {b.Emit(ops::kSub, {Cast(codes, DType::kI32, b), b.Scalar(DType::kI32, zero)}),
          b.Scalar(DType::kF32, step)};
}

// What to divide each channel of the activations by, and to multiply its weights by.
Numbers Smoothing(Numbers peaks) {
  const double top = std::max(std::ranges::max(peaks), kLeastPeak);
  // A channel that was quiet in calibration may not stay so.
  for (double& peak : peaks) peak = std::sqrt(std::max(peak / top, 1.0 / 64));
  return peaks;
}

// `smoothing` is by row, or empty. There are no codes if a weight is not finite.
absl::StatusOr<std::optional<Quantized>> QuantizeWeights(const Tensor& weights, bool by_filter,
                                                         const Numbers& smoothing, Builder& b) {
  const int64_t rows = weights.shape()[0];
  const int64_t width = weights.size() / rows;
  const auto* elements = reinterpret_cast<const float*>(weights.data());
  const auto for_each = [&](auto visit) {
    for (int64_t row = 0; row < rows; ++row) {
      const float factor = smoothing.empty() ? 1 : static_cast<float>(smoothing[row]);
      for (int64_t i = 0; i < width; ++i)
        visit(by_filter ? row : i, row * width + i, elements[row * width + i] * factor);
    }
  };
  std::vector<float> peaks(by_filter ? rows : width, static_cast<float>(kLeastPeak));
  bool is_finite = true;
  for_each([&](int64_t group, int64_t, float weight) {
    peaks[group] = std::max(peaks[group], std::fabs(weight));
    is_finite &= std::isfinite(weight);
  });
  if (!is_finite) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(Tensor codes, Tensor::Allocate(DType::kI8, weights.shape()));
  for_each([&, bytes = reinterpret_cast<int8_t*>(codes.data())](int64_t group, int64_t i, float w) {
    bytes[i] = static_cast<int8_t>(std::lrint(w / peaks[group] * 127));
  });
  Numbers steps;
  for (const double peak : peaks) steps.push_back(peak / 127);
  std::vector<int64_t> shape(weights.shape().size() - 1, 1);
  shape[0] = std::ssize(steps);
  return Quantized{Cast(b.Constant(std::move(codes)), DType::kI32, b),
                   b.Constant(Tensor::FromFloats(DType::kF32, shape, steps))};
}

class Quantizer {
 public:
  Quantizer(ir::Function& entry, PassContext& context)
      : entry_(entry), context_(context), exemptions_(context.options["keep-float"]) {
    for (const std::string& probe : context.options[int8::kProbe]) probe_ = probe;
    for (const std::string_view text : context.options[int8::kPeaks]) {
      const size_t equals = text.rfind('=');
      Numbers& peaks = peaks_[text.substr(0, equals)];
      for (const std::string_view number : absl::StrSplit(text.substr(equals + 1), ',')) {
        if (!absl::SimpleAtod(number, &peaks.emplace_back())) peaks.pop_back();
      }
    }
    ir::Walk(entry.body, [&](const Node& node) { in_entry_.insert(&node); });
  }

  ir::Replacement Rewrite(const Node& node, Builder& b) {
    const Tensor* weights = WeightsOf(node);
    if (!weights) return ir::Keep();
    std::string name = node.sources.empty() ? std::string(node.op->name) : node.sources.back();
    if (const int count = ++counts_[name]; count > 1) absl::StrAppend(&name, "#", count);
    if (probe_ == int8::kMeasure) {
      if (&b.block() == &entry_.body) ABSL_RETURN_IF_ERROR(Measure(node, name, b));
      return ir::Keep();
    }
    if (exemptions_.Has(node)) return ir::Keep();

    const bool is_conv = node.op == &ops::kConv;
    Numbers peaks = peaks_[name];
    if (std::ssize(peaks) != (is_conv ? 2 : weights->shape()[0])) peaks.clear();
    const Numbers smoothing = is_conv || peaks.empty() ? Numbers() : Smoothing(peaks);
    ABSL_ASSIGN_OR_RETURN(const std::optional<Quantized> w,
                          QuantizeWeights(*weights, is_conv, smoothing, b));
    if (!w) {
      context_.warnings.push_back(
          absl::StrCat(Describe(node), " stays in f32, because a weight is not finite"));
      return ir::Keep();
    }
    const Quantized x = Activations(node.operands[0], is_conv, is_conv ? peaks : smoothing, b);
    const Result sums = Cast(b.Emit(*node.op, {x.codes, w->codes}, node.attrs), DType::kF32, b);
    const Result y = b.Emit(ops::kMul, {sums, b.Emit(ops::kMul, {w->steps, x.steps})});
    if (probe_ != int8::kSwitch || !in_entry_.contains(&node)) return ir::ReplaceWith(y);
    const Result exact = b.Emit(*node.op, {node.operands[0], node.operands[1]}, node.attrs);
    return ir::ReplaceWith(b.Emit(ops::kSelect, {AddSwitch(name), y, exact}));
  }

 private:
  // `known` is an image's range, or the smoothing of rows.
  Quantized Activations(Value* x, bool is_image, const Numbers& known, Builder& b) {
    const auto [entry, is_new] = activations_.try_emplace({&b.block(), x, is_image, known});
    Quantized& quantized = entry->second;
    if (!is_new) return quantized;
    if (is_image && !known.empty()) return quantized = WithinRange(x, known[0], known[1], b);
    Result smooth = x;
    if (!known.empty()) {
      Numbers factors;
      for (const double divisor : known) factors.push_back(1 / divisor);
      smooth =
          b.Emit(ops::kMul,
                 {x, b.Constant(Tensor::FromFloats(DType::kF32, {std::ssize(known)}, factors))});
    }
    const int rank = x->type.rank();
    return quantized = ByOwnPeaks(smooth, is_image ? 1 : rank - 1, rank, !IsNeverNegative(x), b);
  }

  // An image gives how far it goes below and above zero, and rows the peak of each channel.
  absl::Status Measure(const Node& node, const std::string& name, Builder& b) {
    Value* x = node.operands[0];
    const int rank = x->type.rank();
    ABSL_ASSIGN_OR_RETURN(Value * peaks, node.op == &ops::kMatmul
                                             ? Greatest(b.Emit(ops::kAbs, {x}), 0, rank - 1, b)
                                             : b.Emit(ops::kConcat,
                                                      {Greatest(b.Emit(ops::kNeg, {x}), 0, rank, b),
                                                       Greatest(x, 0, rank, b)},
                                                      {{"axis", int64_t{0}}}));
    entry_.body.results.insert(entry_.body.results.end() - context_.state_count, peaks);
    entry_.outputs.insert(entry_.outputs.end() - context_.state_count,
                          {absl::StrCat(int8::kPrefix, name)});
    return absl::OkStatus();
  }

  Value* AddSwitch(const std::string& name) {
    auto& params = entry_.body.params;
    Value* flag = entry_.body.AddParam({DType::kBool});
    std::rotate(params.end() - 1 - context_.state_count, params.end() - 1, params.end());
    entry_.inputs.insert(entry_.inputs.end() - context_.state_count,
                         {.name = absl::StrCat(int8::kPrefix, name),
                          .initial = Tensor::FromInts(DType::kBool, {}, std::vector<int64_t>{0})});
    return flag;
  }

  ir::Function& entry_;
  PassContext& context_;
  Exemptions exemptions_;
  std::string probe_;
  absl::flat_hash_set<const Node*> in_entry_;
  absl::flat_hash_map<std::string, Numbers> peaks_;
  absl::flat_hash_map<std::string, int> counts_;
  absl::flat_hash_map<std::tuple<const ir::Block*, Value*, bool, Numbers>, Quantized> activations_;
};

}  // namespace

absl::StatusOr<bool> QuantizeContractions(ir::Module& module, PassContext& context) {
  Quantizer quantizer(module.functions[0], context);
  return ir::RewriteNodes(module,
                          [&](Node& node, Builder& b) { return quantizer.Rewrite(node, b); });
}

}  // namespace heddle::passes
