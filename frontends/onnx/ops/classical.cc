#include "frontends/onnx/ops/classical.h"

#include <limits>
#include <numbers>

namespace heddle::frontend::onnx_import {
namespace {

Term Softmax(const Term& scores) {
  return Apply(ops::kSoftmax, {scores}, {{"axis", int64_t{1}}, {"log", int64_t{0}}});
}

// The normal distribution's quantile, by Winitzki's approximation to the inverse of erf. That is
// off by up to 0.2%, but it is what ONNX's reference and ONNX Runtime compute.
Term Probit(const Term& p) {
  constexpr double kA = 0.147;
  const Term x = p * 2 - 1;
  const Term log = Log((1 - x) * (1 + x));
  const Term middle = log * 0.5 + 2 / (std::numbers::pi * kA);
  // The difference sqrt(middle^2 - log / a) - middle, in a form that does not cancel.
  const Term root = Sqrt(middle * middle - log / kA);
  const Term square = Select(Lt(0, middle), -log / kA / (root + middle), root - middle);
  const Term magnitude = Sqrt(square * 2);
  return Select(Lt(x, 0), -magnitude, magnitude);
}

}  // namespace

Term Vector(NodeContext& c, DType dtype, const Floats& values) {
  return c.emitter().Constant(Tensor::FromFloats(dtype, {std::ssize(values)}, values));
}

Term Vector(NodeContext& c, const Ints& values) {
  return c.emitter().Constant(Tensor::FromInts(DType::kI64, {std::ssize(values)}, values));
}

Term Features(NodeContext& c) {
  const Term& x = c.input();
  if (x.rank() != 1) ABSL_RETURN_IF_ERROR(c.RequireRank(0, 2));
  return (x.rank() == 1 ? InsertAxis(x, 0) : x)
      .As(x.dtype() == DType::kF64 ? x.dtype() : DType::kF32);
}

Term AddOffsets(NodeContext& c, const Term& scores, const Floats& offsets) {
  if (!scores.ok() || offsets.empty()) return scores;
  if (scores.dim(1) != std::ssize(offsets)) {
    return Invalid("it has ", ToString(scores.dim(1)), " targets, but offsets for ",
                   offsets.size());
  }
  return scores + Vector(c, scores.dtype(), offsets);
}

Term TransformScores(const Term& scores, std::string_view transform) {
  if (transform == "NONE") return scores;
  if (transform == "LOGISTIC") return Sigmoid(scores);
  if (transform == "PROBIT") return Probit(scores);
  if (transform == "SOFTMAX") return Softmax(scores);
  if (transform != "SOFTMAX_ZERO") return Invalid("no transform has the name \"", transform, "\"");
  // A score of zero stands for a class that is out of the running.
  return Softmax(Select(Lt(1e-7, Abs(scores)), scores, -std::numeric_limits<double>::infinity()));
}

Term BothClasses(NodeContext& c, const Term& score, bool is_margin) {
  const bool is_logit = c.Get<std::string>("post_transform") == "LOGISTIC";
  return Concat({is_margin || is_logit ? -score : 1 - score, score}, 1);
}

Term Labels(NodeContext& c, std::string_view integers) {
  if (c.Has("classlabels_strings")) return c.emitter().Texts(c.Get<Strings>("classlabels_strings"));
  return Vector(c, c.Get<Ints>(integers));
}

Outputs Classify(NodeContext& c, const Term& labels, const Term& scores,
                 const std::optional<Term>& votes) {
  const Term best =
      Apply(ops::kArgReduce, {votes.value_or(scores)},
            {{"combiner", std::string("max")}, {"axis", int64_t{1}}, {"last", int64_t{0}}});
  return Terms{Gather(labels, RemoveAxis(best, 1), 0),
               TransformScores(scores, c.Get<std::string>("post_transform")).As(DType::kF32)};
}

}  // namespace heddle::frontend::onnx_import
