// Ops that are converted through the function body that the standard gives them. They are listed,
// so that an op whose body is inaccurate or needs unsupported ops is refused up front.

#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

Outputs Expand(NodeContext& c) { return c.ConvertStandardBody(); }

constexpr Converter kConverters[] = {
    {"Attention", Expand},
    {"BlackmanWindow", Expand},
    {"CausalConvWithState", Expand},
    {"CenterCropPad", Expand},
    {"HammingWindow", Expand},
    {"HannWindow", Expand},
    {"LinearAttention", Expand},
    {"NegativeLogLikelihoodLoss", Expand},
    {"RotaryEmbedding", Expand},
    {"SoftmaxCrossEntropyLoss", Expand},
    {"ai.onnx.preview.FlexAttention", Expand},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
