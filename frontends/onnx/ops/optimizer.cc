// The optimisers of the training domain.

#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

// What one step knows of one tensor.
struct Step {
  Term rate;
  Term count;  // Of the steps before this one.
  Term x;
  Term gradient;  // With that of the norm's penalty.
  Terms state;
};

// Each of these gives the new tensor, and then the new state.

Outputs Adagrad(NodeContext& c, const Step& s) {
  const Term rate = s.rate / (s.count * c.Float("decay_factor") + 1);
  const Term squares = s.state[0] + s.gradient * s.gradient;
  return Terms{s.x - rate * s.gradient / (Sqrt(squares) + c.Float("epsilon")), squares};
}

Outputs Adam(NodeContext& c, const Step& s) {
  const double alpha = c.Float("alpha");
  const double beta = c.Float("beta");
  const Term mean = s.state[0] * alpha + s.gradient * (1 - alpha);
  const Term power = s.state[1] * beta + s.gradient * s.gradient * (1 - beta);
  const Term correction = Sqrt(1 - Pow(beta, s.count)) / (1 - Pow(alpha, s.count));
  const Term rate = s.rate * Select(Lt(0, s.count), correction, 1);
  const Term x = s.x - rate * mean / (Sqrt(power) + c.Float("epsilon"));
  return Terms{x * (1 - c.Float("norm_coefficient_post")), mean, power};
}

Outputs Momentum(NodeContext& c, const Step& s) {
  ABSL_ASSIGN_OR_RETURN(const std::string mode, c.Choice("mode", {"standard", "nesterov"}));
  const double alpha = c.Float("alpha");
  const Term velocity =
      s.state[0] * alpha + Select(Lt(0, s.count), s.gradient * c.Float("beta"), s.gradient);
  const Term direction = mode == "standard" ? velocity : s.gradient + velocity * alpha;
  return Terms{s.x - s.rate * direction, velocity};
}

// The inputs are the rate, the count, the tensors, their gradients, and each kind of their state.
template <Outputs (*Rule)(NodeContext&, const Step&), int States>
Outputs ConvertOptimizer(NodeContext& c) {
  const int tensors = (c.input_count() - 2) / (States + 2);
  if (c.input_count() != 2 + tensors * (States + 2)) {
    return Invalid("it needs 2 inputs, and then ", States + 2, " for each tensor");
  }
  std::vector<Terms> results;
  for (int t = 0; t < tensors; ++t) {
    const Term& x = c.input(2 + t);
    const auto list = [&](int k) { return c.input(2 + k * tensors + t).As(x.dtype()); };
    Step step = {.rate = AsScalar(c.input(0)).As(x.dtype()),
                 .count = AsScalar(c.input(1)).As(x.dtype()),
                 .x = x,
                 .gradient = x * c.Float("norm_coefficient") + list(1)};
    for (int k = 0; k < States; ++k) step.state.push_back(list(2 + k));
    ABSL_ASSIGN_OR_RETURN(results.emplace_back(), Rule(c, step));
  }
  Terms outputs;
  for (int k = 0; k <= States; ++k) {
    for (const Terms& result : results) outputs.push_back(result[k]);
  }
  return outputs;
}

constexpr Converter kConverters[] = {
    {"ai.onnx.preview.training.Adagrad", ConvertOptimizer<Adagrad, 1>},
    {"ai.onnx.preview.training.Adam", ConvertOptimizer<Adam, 2>},
    {"ai.onnx.preview.training.Momentum", ConvertOptimizer<Momentum, 1>},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
