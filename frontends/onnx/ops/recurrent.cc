// Recurrent layers. The inputs' share of the gates is one matrix product ahead of the loop.

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "absl/strings/match.h"
#include "frontends/common/loop.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"
#include "frontends/onnx/ops/activation.h"
#include "frontends/onnx/ops/quantization.h"

namespace heddle::frontend::onnx_import {
namespace {

enum InputIndex : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };
// DynamicQuantizeLSTM goes on with the scale and zero point of W, and then those of R.
constexpr int kFirstScale = kPeepholes + 1;

struct Activation {
  std::string_view name;
  // The parameters that it takes.
  std::optional<double> alpha;
  std::optional<double> beta;
};

// With their parameters' defaults.
constexpr Activation kActivations[] = {
    {"Affine", 1, 0},
    {"Elu", 1},
    {"HardSigmoid", 0.2, 0.5},
    {"LeakyRelu", 0.01},
    {"Relu"},
    {"ScaledTanh", 1, 1},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", 1},
};

// What one direction of a layer has that stays the same at every step.
struct Cell {
  Expr hidden;
  Term recurrence;  // [hidden, gates * hidden]
  // For a GRU that resets after the product: the one bias that cannot be added ahead of the loop.
  std::optional<Term> late_bias;
  std::optional<Term> peepholes;
  std::span<const Activation> activations;
  std::optional<double> clip;
  bool couples_gates = false;

  // `count` gates of a value whose last axis holds them all.
  Term Gate(const Term& x, int first, int count = 1) const {
    return x.ok() ? Slice(x, x.rank() - 1, hidden * first, hidden * count) : x;
  }

  // The hidden state's share of some gates.
  Term Recur(const Term& state, int first, int count) const {
    return Matmul(state, Gate(recurrence, first, count));
  }

  Term Activate(int which, const Term& x) const {
    const Activation& f = activations[which];
    return onnx_import::Activate(
        f.name, x, [&](std::string_view name) { return name == "alpha" ? *f.alpha : *f.beta; });
  }

  Term ActivateGate(int which, const Term& x) const {
    return Activate(which, clip ? Clamp(x, -*clip, *clip) : x);
  }
};

// A step takes the input's share of the gates and the states, of which the hidden one is first.

Terms RnnStep(const Cell& cell, const Term& input, const Terms& states) {
  return {cell.ActivateGate(0, input + cell.Recur(states[0], 0, 1))};
}

Terms GruStep(const Cell& cell, const Term& input, const Terms& states) {
  const Term& h = states[0];
  const Term recurred = cell.Recur(h, 0, cell.late_bias ? 3 : 2);
  const Term update = cell.ActivateGate(0, cell.Gate(input, 0) + cell.Gate(recurred, 0));
  const Term reset = cell.ActivateGate(0, cell.Gate(input, 1) + cell.Gate(recurred, 1));
  const Term memory = cell.late_bias ? reset * (cell.Gate(recurred, 2) + *cell.late_bias)
                                     : cell.Recur(reset * h, 2, 1);
  const Term candidate = cell.ActivateGate(1, cell.Gate(input, 2) + memory);
  return {(1 - update) * candidate + update * h};
}

Terms LstmStep(const Cell& cell, const Term& input, const Terms& states) {
  const Term gates = input + cell.Recur(states[0], 0, 4);
  const auto gate = [&](int which, const Term& memory) {
    const Term x = cell.Gate(gates, which);
    return cell.ActivateGate(0,
                             cell.peepholes ? x + cell.Gate(*cell.peepholes, which) * memory : x);
  };
  const Term admit = gate(0, states[1]);
  const Term keep = cell.couples_gates ? 1 - admit : gate(2, states[1]);
  const Term memory = keep * states[1] + admit * cell.ActivateGate(1, cell.Gate(gates, 3));
  return {gate(1, memory) * cell.Activate(2, memory), memory};
}

struct LayerKind {
  int gates;
  int states;
  Strings activations;  // The defaults for one direction.
  Terms (*step)(const Cell&, const Term&, const Terms&);
};

class Layer {
 public:
  Layer(NodeContext& c, LayerKind kind) : c_(c), kind_(std::move(kind)) {}

  Outputs Convert() {
    ABSL_RETURN_IF_ERROR(ReadAttributes());
    // By output, then by direction.
    std::vector<Terms> parts(1 + kind_.states);
    for (int direction = 0; direction < directions_; ++direction) {
      ABSL_ASSIGN_OR_RETURN(const Terms results, Run(direction));
      if (c_.has_output(0)) parts[0].push_back(InsertAxis(results.back(), 1));
      for (int s = 0; s < kind_.states; ++s) parts[1 + s].push_back(InsertAxis(results[s], 0));
    }
    // The sequence is [time, direction, batch, hidden], and a state lacks the time.
    const auto gather = [&](const Terms& directions, int axis) {
      const Term y = Concat(directions, axis);
      return (batch_first_ ? MoveAxis(y, axis + 1, 0) : y).As(c_.input().dtype());
    };
    // An output that is left out still needs something in its place.
    Terms outputs = {c_.has_output(0) ? gather(parts[0], 1) : c_.input()};
    for (int s = 0; s < kind_.states; ++s) outputs.push_back(gather(parts[1 + s], 0));
    return outputs;
  }

 private:
  absl::Status ReadAttributes() {
    ABSL_RETURN_IF_ERROR(c_.RequireRank(kX, 3));
    ABSL_RETURN_IF_ERROR(c_.RequireRank(kR, 3));
    batch_first_ = c_.Flag("layout");
    time_ = c_.input().dim(batch_first_ ? 1 : 0);
    batch_ = c_.input().dim(batch_first_ ? 0 : 1);
    hidden_ = c_.Has("hidden_size") ? Expr(c_.Int("hidden_size"))
                                    : c_.input(kR).dim(c_.has_input(kFirstScale) ? 1 : 2);
    ABSL_ASSIGN_OR_RETURN(const std::string direction,
                          c_.Choice("direction", {"forward", "reverse", "bidirectional"}));
    directions_ = direction == "bidirectional" ? 2 : 1;
    all_backward_ = direction == "reverse";

    c_.Ignore("output_sequence");  // It says what the list of outputs shows.
    return ReadActivations();
  }

  // Each activation that takes a parameter takes the next one from that parameter's list.
  absl::Status ReadActivations() {
    const size_t needed = kind_.activations.size() * directions_;
    const Strings names =
        c_.Has("activations") ? c_.Get<Strings>("activations") : kind_.activations;
    if (c_.Has("activations") && names.size() < needed) {
      return Invalid("it needs ", needed, " activations");
    }
    auto alphas = c_.Get<Floats>("activation_alpha");
    auto betas = c_.Get<Floats>("activation_beta");
    const auto take = [](Floats& list, std::optional<double>& parameter) {
      if (!parameter || list.empty()) return;
      parameter = list.front();
      list.erase(list.begin());
    };
    for (size_t i = 0; i < needed; ++i) {
      const std::string& name = names[i % names.size()];
      const auto* known = std::ranges::find_if(
          kActivations, [&](const Activation& f) { return absl::EqualsIgnoreCase(f.name, name); });
      if (known == std::end(kActivations)) return Invalid("there is no activation ", name);
      Activation& activation = activations_.emplace_back(*known);
      take(alphas, activation.alpha);
      take(betas, activation.beta);
    }
    return absl::OkStatus();
  }

  // One direction's part of an input that is [directions, shape...], or zeros if it is left out.
  Term Part(int input, int direction, const Shape& shape) {
    if (!c_.has_input(input)) return c_.emitter().Zeros(Widened(c_.input().dtype()), shape);
    return Widen(At(c_.Shaped(input, Join({directions_}, shape)), 0, direction));
  }

  // W or R, as [rows, gates * hidden]. Quantised ones are stored so, and the others transposed.
  Term Weights(int input, int direction, const Expr& rows) {
    const Expr width = hidden_ * kind_.gates;
    if (!c_.has_input(kFirstScale)) return Transpose(Part(input, direction, {width, rows}), {1, 0});
    const int scale = kFirstScale + 2 * (input - kW);
    const Shape shape = c_.input(scale).rank() == 2 ? Shape{width} : Shape{};
    return Dequantize(Part(input, direction, {rows, width}), Part(scale, direction, shape),
                      Part(scale + 1, direction, shape));
  }

  Term InitialState(int input, int direction) {
    if (!batch_first_ || !c_.has_input(input)) return Part(input, direction, {batch_, hidden_});
    return Widen(At(c_.Shaped(input, {batch_, directions_, hidden_}), 1, direction));
  }

  Cell MakeCell(int direction) {
    const size_t count = kind_.activations.size();
    Cell cell = {
        .hidden = hidden_,
        .recurrence = Weights(kR, direction, hidden_),
        .activations = std::span(activations_).subspan(direction * count, count),
        .couples_gates = c_.Flag("input_forget"),
    };
    if (c_.has_input(kPeepholes)) cell.peepholes = Part(kPeepholes, direction, {hidden_ * 3});
    if (c_.Has("clip")) cell.clip = c_.Float("clip");
    return cell;
  }

  // Returns the last states, and then the hidden state at every time if that is wanted.
  Outputs Run(int direction) {
    const Expr width = hidden_ * kind_.gates;
    const Term biases = Part(kBias, direction, {width * 2});
    Cell cell = MakeCell(direction);
    Term recurrence_bias = Slice(biases, 0, width, width);
    if (c_.Flag("linear_before_reset")) {
      cell.late_bias = cell.Gate(recurrence_bias, 2);
      const Term none = c_.emitter().Zeros(Widened(c_.input().dtype()), {hidden_});
      recurrence_bias = Concat({cell.Gate(recurrence_bias, 0, 2), none}, 0);
    }
    const bool backward = all_backward_ || direction == 1;
    Term x = Widen(batch_first_ ? MoveAxis(c_.input(), 1, 0) : c_.input());
    if (backward) x = Reverse(x, 0);
    const Term weights = Weights(kW, direction, c_.input().dim(2));
    const Term inputs = Matmul(x, weights) + (Slice(biases, 0, 0, width) + recurrence_bias);
    Terms initial;
    for (int s = 0; s < kind_.states; ++s)
      initial.push_back(InitialState(kInitialHidden + s, direction));

    const auto iterate = [&](const Term& index, const Terms& states) -> absl::StatusOr<Iteration> {
      Terms next = kind_.step(cell, Gather(inputs, index, 0), states);
      Term emitted = next[0];
      if (c_.has_input(kLengths)) {
        // Past its end, a sequence keeps its state and gives zeros.
        const Term t = backward ? index.Like(time_ - 1) - index : index;
        const Term live = Lt(t, AppendAxes(c_.Shaped(kLengths, {batch_}), 1).As(DType::kI64));
        emitted = Select(live, emitted, 0);
        for (int s = 0; s < kind_.states; ++s) next[s] = Select(live, next[s], states[s]);
      }
      return Iteration{.carried = next, .stacked = Terms(c_.has_output(0) ? 1 : 0, emitted)};
    };
    ABSL_ASSIGN_OR_RETURN(Terms results, EmitCountedLoop(c_.emitter(), time_, initial, iterate));
    if (backward && c_.has_output(0)) results.back() = Reverse(results.back(), 0);
    return results;
  }

  NodeContext& c_;
  const LayerKind kind_;
  bool batch_first_ = false;
  bool all_backward_ = false;
  int directions_ = 1;
  std::vector<Activation> activations_;  // Of both directions.
  Expr time_;
  Expr batch_;
  Expr hidden_;
};

Outputs ConvertLstm(NodeContext& c) {
  return Layer(c, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep}).Convert();
}

Schema DynamicQuantizeLSTMSchema() {
  return MakeSchema(
      {Singles("X"), Bytes("W"), Bytes("R"), Singles("B?"), Integers("sequence_lens?"),
       Singles("initial_h?"), Singles("initial_c?"), Singles("P?"), Singles("W_scale"),
       Bytes("W_zero_point"), Singles("R_scale"), Bytes("R_zero_point")},
      3,
      {{"activation_alpha", Floats()},
       {"activation_beta", Floats()},
       {"activations", Strings()},
       {"clip", 0.0},
       {"direction", std::string("forward")},
       {"hidden_size", int64_t{0}},
       {"input_forget", kNo}});
}

constexpr Converter kConverters[] = {
    {"GRU",
     [](NodeContext& c) { return Layer(c, {3, 1, {"Sigmoid", "Tanh"}, GruStep}).Convert(); }},
    {"LSTM", ConvertLstm},
    {"RNN", [](NodeContext& c) { return Layer(c, {1, 1, {"Tanh"}, RnnStep}).Convert(); }},
    {"com.microsoft.DynamicQuantizeLSTM", ConvertLstm, DynamicQuantizeLSTMSchema},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
