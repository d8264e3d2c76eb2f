// Activation functions, spelled out so that they fuse like any other element-wise chain.

#include "frontends/onnx/ops/activation.h"

#include <utility>

#include "frontends/common/formulas.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

using Formula = Term (*)(const Term& x, ActivationParameter p);

// A formula of several steps is computed in f32 for a 16-bit input, and rounded once.
template <Formula F>
Term InWideType(NodeContext& c) {
  const auto attribute = [&](std::string_view name) { return c.Float(name); };
  return F(Widen(c.input()), attribute).As(c.input().dtype());
}

Term Expm1(const Term& x) { return Apply(ops::kExpm1, {x}); }

// A tie goes to the first operand, so the gradient at 0 is 0.
Term Relu(const Term& x) { return Max(0, x); }

Term Celu(const Term& x, ActivationParameter p) {
  return Max(x, 0) + Min(Expm1(x / p("alpha")) * p("alpha"), 0);
}

Term Elu(const Term& x, ActivationParameter p) {
  return Select(Lt(x, 0), Expm1(x) * p("alpha"), x);
}

Term HardSigmoid(const Term& x, ActivationParameter p) {
  return Clamp(x * p("alpha") + p("beta"), 0, 1);
}

Term HardSwish(const Term& x, ActivationParameter) { return x * Clamp(x * (1.0 / 6) + 0.5, 0, 1); }

Term LeakyRelu(const Term& x, ActivationParameter p) { return Select(Lt(x, 0), x * p("alpha"), x); }

Term Selu(const Term& x, ActivationParameter p) { return Elu(x, p) * p("gamma"); }

// Unlike log(1 + exp(x)), this neither overflows nor rounds small results to zero.
Term Softplus(const Term& x, ActivationParameter) {
  return Max(x, 0) + Apply(ops::kLog1p, {Exp(-Abs(x))});
}

Term Mish(const Term& x, ActivationParameter p) { return x * Tanh(Softplus(x, p)); }

Term Affine(const Term& x, ActivationParameter p) { return x * p("alpha") + p("beta"); }

Term ParametricSoftplus(const Term& x, ActivationParameter p) {
  return Softplus(x * p("beta"), p) * p("alpha");
}

Term Scale(const Term& x, ActivationParameter p) { return x * p("scale"); }

Term ScaledTanh(const Term& x, ActivationParameter p) { return Tanh(x * p("beta")) * p("alpha"); }

Term Softsign(const Term& x, ActivationParameter) { return x / (Abs(x) + 1); }

Term Swish(const Term& x, ActivationParameter p) { return x * Sigmoid(x * p("alpha")); }

Term ThresholdedRelu(const Term& x, ActivationParameter p) {
  return Select(Lt(p("alpha"), x), x, 0);
}

constexpr std::pair<std::string_view, Formula> kBuiltIn[] = {
    {"Affine", Affine},
    {"Clip", [](const Term& x, ActivationParameter p) { return Clamp(x, p("min"), p("max")); }},
    {"Elu", Elu},
    {"HardSigmoid", HardSigmoid},
    {"HardSwish", HardSwish},
    {"LeakyRelu", LeakyRelu},
    {"ParametricSoftplus", ParametricSoftplus},
    {"Relu", [](const Term& x, ActivationParameter) { return Relu(x); }},
    {"ScaledTanh", ScaledTanh},
    {"Selu", Selu},
    {"Sigmoid", [](const Term& x, ActivationParameter) { return Sigmoid(x); }},
    {"Softplus", Softplus},
    {"Softsign", Softsign},
    {"Tanh", [](const Term& x, ActivationParameter) { return Tanh(x); }},
    {"ThresholdedRelu", ThresholdedRelu},
};

// ONNX Runtime's own forms of the op may add a bias first.
Term Gelu(NodeContext& c, bool approximate) {
  const Term x = c.has_input(1) ? Widen(c.input(0)) + Widen(c.input(1)) : Widen(c.input(0));
  return Gelu(x, approximate).As(c.input().dtype());
}

Term ConvertGelu(NodeContext& c) {
  ABSL_ASSIGN_OR_RETURN(const std::string approximate, c.Choice("approximate", {"none", "tanh"}));
  return Gelu(c, approximate == "tanh");
}

Term ConvertShrink(NodeContext& c) {
  const DType dtype = c.input().dtype();
  const Term x = c.input().As(IsFloat(dtype) ? Widened(dtype) : DType::kF64);
  const double lambda = c.Float("lambd");
  const double bias = c.Float("bias");
  return Select(Lt(x, -lambda), x + bias, Select(Lt(lambda, x), x - bias, 0)).As(dtype);
}

// As one expression with x last, its gradient needs only its result, and x need not be stored.
Term ConvertClip(NodeContext& c) {
  const Term& x = c.input();
  const auto limit = [&](int input, const char* name) -> std::optional<Term> {
    if (c.has_input(input)) return AsScalar(c.input(input));
    if (c.Has(name)) return c.emitter().Scalar(x.dtype(), c.Float(name));
    return std::nullopt;
  };
  const std::optional<Term> low = limit(1, "min");
  const std::optional<Term> high = limit(2, "max");
  if (!high) return low ? Max(*low, x) : x;
  if (!low) return Min(*high, x);
  return Compute({x, *low, *high}, x.shape(), [](TeInputs t, te::Indices i) {
    return ir::Min(t[2]({}), ir::Max(t[1]({}), t[0](i)));
  });
}

Term ConvertPRelu(NodeContext& c) {
  const Term& x = c.input(0);
  Term slope = c.input(1);
  // Before opset 7, a vector has a slope per channel.
  if (c.version() < 7 && slope.rank() == 1 && x.rank() > 2) slope = AppendAxes(slope, x.rank() - 2);
  return Select(Lt(x, 0), x * slope, x);
}

Schema BiasGeluSchema() { return MakeSchema({Reals("A"), Reals("B")}, 1); }

Schema FastGeluSchema() { return MakeSchema({Reals("X"), Reals("bias?")}, 1); }

Schema GeluSchema() { return MakeSchema({Reals("X")}, 1); }

Schema QuickGeluSchema() { return MakeSchema({Reals("X")}, 1, {{"alpha", 1.702}}); }

Schema SwiGluSchema() { return MakeSchema({Reals("A"), Reals("B")}, 1, {{"alpha", 1.0}}); }

// These were experimental, and the standard withdrew them in opset 10.
Schema AffineSchema() { return MakeSchema({Reals("X")}, 1, {{"alpha", 1.0}, {"beta", 0.0}}); }
Schema ScaleSchema() { return MakeSchema({Reals("input")}, 1, {{"scale", 1.0}}); }
Schema ThresholdedReluSchema() { return MakeSchema({Reals("X")}, 1, {{"alpha", 1.0}}); }

constexpr Converter kConverters[] = {
    {"Affine", InWideType<Affine>, AffineSchema},
    {"Celu", InWideType<Celu>},
    {"Clip", ConvertClip},
    {"Elu", InWideType<Elu>},
    {"Gelu", ConvertGelu},
    {"HardSigmoid", InWideType<HardSigmoid>},
    {"HardSwish", InWideType<HardSwish>},
    {"LeakyRelu", InWideType<LeakyRelu>},
    {"Mish", InWideType<Mish>},
    {"PRelu", ConvertPRelu},
    {"ParametricSoftplus", InWideType<ParametricSoftplus>, AffineSchema},
    {"Relu", [](NodeContext& c) { return Relu(c.input()); }},
    {"Scale", InWideType<Scale>, ScaleSchema},
    {"ScaledTanh", InWideType<ScaledTanh>, AffineSchema},
    {"Selu", InWideType<Selu>},
    {"Shrink", ConvertShrink},
    {"Softplus", InWideType<Softplus>},
    {"Softsign", InWideType<Softsign>},
    {"SwiGLU", [](NodeContext& c) { return InWideType<Swish>(c) * c.input(1); }, SwiGluSchema},
    {"Swish", InWideType<Swish>},
    {"ThresholdedRelu", InWideType<ThresholdedRelu>, ThresholdedReluSchema},
    {"com.microsoft.BiasGelu", ConvertGelu, BiasGeluSchema},
    {"com.microsoft.FastGelu", [](NodeContext& c) { return Gelu(c, /*approximate=*/true); },
     FastGeluSchema},
    {"com.microsoft.Gelu", ConvertGelu, GeluSchema},
    {"com.microsoft.QuickGelu", InWideType<Swish>, QuickGeluSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

Term Activate(std::string_view function, const Term& x, ActivationParameter parameter) {
  ABSL_RETURN_IF_ERROR(x.status());
  for (const auto& [name, formula] : kBuiltIn) {
    if (name == function) return formula(Widen(x), parameter).As(x.dtype());
  }
  return Unsupported("the activation \"", function, "\" is not supported");
}

}  // namespace heddle::frontend::onnx_import
