// Branches and loops.

#include <array>
#include <functional>
#include <limits>
#include <span>
#include <utility>

#include "frontends/common/loop.h"
#include "frontends/common/value.h"
#include "frontends/onnx/contrib_schema.h"
#include "frontends/onnx/converter.h"

namespace heddle::frontend::onnx_import {
namespace {

class IfConverter {
 public:
  explicit IfConverter(NodeContext& c)
      : c_(c),
        emitter_(c.emitter()),
        condition_(AsScalar(c.input())),
        graphs_{c.Get<GraphPtr>("then_branch"), c.Get<GraphPtr>("else_branch")} {}

  ValueOutputs Convert() {
    ABSL_RETURN_IF_ERROR(condition_.status());
    const std::optional<Exprs> known = emitter_.Known(condition_);
    if (known && known->front().AsInt()) return ConvertBranch(known->front() == 0 ? kElse : kThen);

    std::array<ValueOutputs, 2> outputs;
    for (const Branch branch : {kThen, kElse}) {
      const absl::Status status = emitter_.Fill(blocks_[branch], [&] {
        outputs[branch] = ConvertBranch(branch);
        return outputs[branch].status();
      });
      // Exporters branch on shapes, and a branch need not fit the shapes that it is not meant for.
      // Likewise a branch may guard the use of a sequence or an optional that is empty.
      const bool excused = absl::IsOutOfRange(status) || (known && absl::IsInvalidArgument(status));
      if (excused) return Insist(branch == kThen ? kElse : kThen, status.message());
      ABSL_RETURN_IF_ERROR(status);
    }
    if (outputs[kThen]->size() != outputs[kElse]->size()) {
      return Invalid("its branches have ", outputs[kThen]->size(), " and ", outputs[kElse]->size(),
                     " outputs");
    }
    std::vector<Form> forms;
    for (size_t i = 0; i < outputs[kThen]->size(); ++i) {
      const Form first((*outputs[kThen])[i]);
      if (first.DiffersInRank((*outputs[kElse])[i])) return Speculate();
      ABSL_ASSIGN_OR_RETURN(Form both, first.Join((*outputs[kElse])[i], outer_symbols_));
      forms.push_back(std::move(both));
    }
    for (const Branch branch : {kThen, kElse}) {
      ABSL_RETURN_IF_ERROR(Return(blocks_[branch], forms, *outputs[branch]));
    }
    return EmitIf(forms);
  }

 private:
  enum Branch : uint8_t { kThen, kElse };

  ValueOutputs ConvertBranch(Branch branch) { return c_.ConvertSubgraph(*graphs_[branch], {}); }

  // Gives up on the `if` node, and reads its condition.
  absl::StatusOr<Expr> Abandon() {
    for (ir::Block& block : blocks_) emitter_.Discard(std::move(block));
    return emitter_.ReadScalar(condition_);
  }

  // Compiles one branch alone, and leaves the other to another variant. The first is the likelier:
  // this is how PyTorch exports squeezing a dynamic dimension, which is meant to be 1.
  ValueOutputs Speculate() {
    ABSL_ASSIGN_OR_RETURN(const Expr holds, Abandon());
    ABSL_ASSIGN_OR_RETURN(const bool first,
                          emitter_.Assume("the condition", Ne(holds, 0), /*likely=*/true));
    return ConvertBranch(first ? kThen : kElse);
  }

  // Compiles one branch alone, and fails a run that needs the other.
  ValueOutputs Insist(Branch branch, std::string_view reason) {
    ABSL_ASSIGN_OR_RETURN(const Expr holds, Abandon());
    ABSL_RETURN_IF_ERROR(c_.Require(
        branch == kThen ? Ne(holds, 0) : Eq(holds, 0),
        absl::StrCat("these inputs need the branch that could not be compiled: ", reason,
                     ". If the condition tests a dimension, fix that dimension when compiling")));
    return ConvertBranch(branch);
  }

  absl::Status Return(ir::Block& block, std::span<const Form> forms, const Values& values) {
    return emitter_.Fill(block, [&]() -> absl::Status {
      Terms tensors;
      for (size_t i = 0; i < forms.size(); ++i) forms[i].Spell(values[i], tensors);
      for (const Term& tensor : tensors) {
        ABSL_ASSIGN_OR_RETURN(block.results.emplace_back(), tensor.result());
      }
      return absl::OkStatus();
    });
  }

  ValueOutputs EmitIf(std::span<const Form> forms) {
    Exprs symbols;
    for (size_t i = 0; i < blocks_[kThen].results.size(); ++i) {
      const Shape& first = blocks_[kThen].results[i]->type.shape;
      const Shape& second = blocks_[kElse].results[i]->type.shape;
      for (size_t d = 0; d < first.size(); ++d) {
        if (first[d] != second[d]) symbols.push_back(emitter_.FreshSymbol("merged"));
      }
    }
    ABSL_ASSIGN_OR_RETURN(const Terms results,
                          emitter_.EmitWithBlocks(ops::kIf, {condition_}, {{"symbols", symbols}},
                                                  std::move(blocks_)));
    std::span<const Term> unread = results;
    Values values;
    for (const Form& form : forms) {
      ABSL_ASSIGN_OR_RETURN(Value value, form.Assemble(unread));
      values.push_back(std::move(value));
    }
    return values;
  }

  NodeContext& c_;
  Emitter& emitter_;
  const Term condition_;
  const std::array<GraphPtr, 2> graphs_;
  const int outer_symbols_ = emitter_.symbol_count();
  std::vector<ir::Block> blocks_ = std::vector<ir::Block>(2);
};

class LoopConverter {
 public:
  explicit LoopConverter(NodeContext& c)
      : c_(c),
        emitter_(c.emitter()),
        body_(c.Get<GraphPtr>("body")),
        yes_(emitter_.Scalar(DType::kBool, 1)),
        enter_(c.has_input(1) ? AsScalar(c.input(1)) : yes_),
        limit_(c.has_input(0) ? AsScalar(c.input(0)) : emitter_.Size(INT64_MAX)) {
    for (int i = 2; i < c.input_count(); ++i) carried_.push_back(c.value(i));
  }

  ValueOutputs Convert() {
    if (body_->inputs.size() < 2 || body_->outputs.size() <= carried_.size()) {
      return Invalid("its body must take and return a condition and ", carried_.size(),
                     " carried values");
    }
    // A rank may take a few iterations to settle, as when a scalar sum has vectors added to it.
    // Those are peeled off.
    absl::StatusOr<LoopResults> results = Emit();
    while (!results.ok() && ranks_changed_ && std::ssize(peeled_) < kMostPeeled) {
      ABSL_RETURN_IF_ERROR(Peel());
      results = Emit();
    }
    ABSL_RETURN_IF_ERROR(results.status());

    Values outputs = std::move(results->carried);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // An output has the body's type, which need not be optional just because the input is.
      if (returned_[i].present) continue;
      ABSL_ASSIGN_OR_RETURN(outputs[i], outputs[i].Unwrap());
    }
    for (size_t k = 0; k < results->stacked.size(); ++k) {
      Terms rows;
      for (const Terms& stacked : peeled_) rows.push_back(InsertAxis(stacked[k], 0));
      rows.push_back(results->stacked[k].Stack());
      outputs.emplace_back(Concat(rows, 0));
    }
    return outputs;
  }

 private:
  static constexpr int kMostPeeled = 3;

  // The body may declare its counter and its condition as vectors of one element.
  Term AsDeclared(const Term& scalar, int input) const {
    const absl::StatusOr<DeclaredType>& type = body_->inputs[input].type;
    return type.ok() && !type->shape.empty() ? InsertAxis(scalar, 0) : scalar;
  }

  absl::StatusOr<IterationOf<Values>> Iterate(const Term& index, const Values& carried) {
    const Term count = peeled_.empty() ? index : index + emitter_.Size(peeled_.size());
    Values arguments = {AsDeclared(count, 0), AsDeclared(yes_, 1)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    ABSL_ASSIGN_OR_RETURN(const Values outputs, c_.ConvertSubgraph(*body_, arguments));
    const std::span<const Value> all = outputs;
    returned_.assign(outputs.begin() + 1, outputs.begin() + 1 + std::ssize(carried));
    IterationOf<Values> iteration = {.carried = is_over_ ? carried : returned_};
    ABSL_ASSIGN_OR_RETURN(iteration.stacked, TensorsOf(all.subspan(1 + carried.size())));
    ABSL_ASSIGN_OR_RETURN(const Terms condition, TensorsOf(all.first(1)));
    // The standard ignores this if the node has no condition, but ONNX Runtime, which models are
    // tested with, does not.
    iteration.proceed = AsScalar(condition.front());
    for (size_t i = 0; i < carried.size(); ++i) {
      ranks_changed_ |= Form(carried[i]).DiffersInRank(iteration.carried[i]);
    }
    return iteration;
  }

  absl::StatusOr<LoopResults> Emit() {
    ranks_changed_ = false;
    return EmitValueLoop(enter_, limit_, carried_, std::bind_front(&LoopConverter::Iterate, this));
  }

  absl::Status Peel() {
    ABSL_ASSIGN_OR_RETURN(const Expr enters, emitter_.ReadScalar(And(enter_, Lt(0, limit_))));
    ABSL_ASSIGN_OR_RETURN(
        const bool runs,
        emitter_.Assume(absl::StrCat("whether there is an iteration ", peeled_.size()),
                        Ne(enters, 0), /*likely=*/true));
    is_over_ = !runs;
    if (is_over_) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const IterationOf<Values> iteration, Iterate(emitter_.Size(0), carried_));
    carried_ = iteration.carried;
    enter_ = *iteration.proceed;
    limit_ = limit_ - 1;
    peeled_.push_back(iteration.stacked);
    return absl::OkStatus();
  }

  NodeContext& c_;
  Emitter& emitter_;
  const GraphPtr body_;
  const Term yes_;

  // Of the iterations that have not been peeled off.
  Term enter_;
  Term limit_;
  Values carried_;
  bool is_over_ = false;  // If so, the loop serves only to give its empty stacks their types.

  std::vector<Terms> peeled_;  // What each of the others adds to the stacks.
  Values returned_;
  bool ranks_changed_ = false;
};

class ScanConverter {
 public:
  explicit ScanConverter(NodeContext& c) : c_(c), body_(c.Get<GraphPtr>("body")) {}

  Outputs Convert() {
    // Opset 8 has the lengths of a batch's sequences first.
    const bool batched = c_.version() < 9;
    const Terms inputs = c_.inputs(batched ? 1 : 0);
    input_count_ = c_.Int("num_scan_inputs");
    if (input_count_ < 1 || input_count_ > std::ssize(inputs)) {
      return Invalid("it cannot scan ", input_count_, " of its ", inputs.size(), " inputs");
    }
    states_ = std::ssize(inputs) - input_count_;
    output_count_ = std::ssize(body_->outputs) - states_;
    if (output_count_ < 0) return Invalid("its body must return ", states_, " states");
    ABSL_ASSIGN_OR_RETURN(input_axes_, List("scan_input_axes", input_count_));
    ABSL_ASSIGN_OR_RETURN(read_back_,
                          List(batched ? "directions" : "scan_input_directions", input_count_));
    ABSL_ASSIGN_OR_RETURN(output_axes_, List("scan_output_axes", output_count_));
    ABSL_ASSIGN_OR_RETURN(write_back_, List("scan_output_directions", output_count_));
    return batched ? ScanBatch(inputs) : Scan(inputs);
  }

 private:
  // An attribute that has an entry per scanned input or output, and defaults to zeros.
  absl::StatusOr<Ints> List(std::string_view name, int64_t count) {
    Ints values = c_.Get(name, Ints(count, 0));
    if (std::ssize(values) == count) return values;
    return Invalid("the attribute \"", name, "\" needs ", count, " entries, but has ",
                   values.size());
  }

  Outputs Scan(const Terms& inputs) {
    ABSL_RETURN_IF_ERROR(StatusOf(inputs));
    Terms sequences(inputs.begin() + states_, inputs.end());
    Expr length;
    for (int64_t k = 0; k < input_count_; ++k) {
      ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(input_axes_[k], sequences[k].rank()));
      if (!length) length = sequences[k].dim(axis);
      ABSL_RETURN_IF_ERROR(c_.Require(Eq(sequences[k].dim(axis), length),
                                      "the scanned inputs must be equally long"));
      sequences[k] = MoveAxis(sequences[k], axis, 0);
      if (read_back_[k] != 0) sequences[k] = Reverse(sequences[k], 0);
    }

    const auto iterate = [&](const Term& index, const Terms& states) -> absl::StatusOr<Iteration> {
      Values arguments(states.begin(), states.end());
      for (const Term& sequence : sequences) arguments.emplace_back(Gather(sequence, index, 0));
      ABSL_ASSIGN_OR_RETURN(const Values values, c_.ConvertSubgraph(*body_, arguments));
      ABSL_ASSIGN_OR_RETURN(const Terms outputs, TensorsOf(values));
      return Iteration{.carried = {outputs.begin(), outputs.begin() + states_},
                       .stacked = {outputs.begin() + states_, outputs.end()}};
    };
    ABSL_ASSIGN_OR_RETURN(
        Terms results,
        EmitCountedLoop(c_.emitter(), length, {inputs.begin(), inputs.begin() + states_}, iterate));
    for (int64_t k = 0; k < output_count_; ++k) {
      Term& stack = results[states_ + k];
      ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(output_axes_[k], stack.rank()));
      stack = MoveAxis(write_back_[k] != 0 ? Reverse(stack, 0) : stack, 0, axis);
    }
    return results;
  }

  // Scans each member of a batch up to its own length. Past that, the outputs are zeros.
  Outputs ScanBatch(const Terms& inputs) {
    Emitter& emitter = c_.emitter();
    for (int i = 0; i < std::ssize(inputs); ++i) {
      ABSL_RETURN_IF_ERROR(c_.RequireRankAtLeast(1 + i, i < states_ ? 1 : 2));
      ABSL_RETURN_IF_ERROR(c_.Require(Eq(inputs[i].dim(0), inputs[0].dim(0)),
                                      "the inputs must have one batch size"));
    }
    const Expr batch = inputs[0].dim(0);
    const Expr longest = inputs.back().dim(1);
    const auto iterate = [&](const Term& index, const Terms&) -> absl::StatusOr<Iteration> {
      Terms members;
      for (const Term& input : inputs) members.push_back(Gather(input, index, 0));
      if (!c_.has_input(0)) {
        ABSL_ASSIGN_OR_RETURN(Terms results, Scan(members));
        return Iteration{.stacked = std::move(results)};
      }
      ABSL_ASSIGN_OR_RETURN(const Expr length,
                            emitter.ReadScalar(Gather(c_.Shaped(0, {batch}), index, 0)));
      for (Term& x : std::span(members).subspan(states_)) x = Slice(x, 0, 0, length);
      ABSL_ASSIGN_OR_RETURN(Terms results, Scan(members));
      for (Term& y : std::span(results).subspan(states_)) {
        Shape rest = y.shape();
        rest[0] = longest - length;
        y = Concat({y, emitter.Zeros(y.dtype(), rest)}, 0);
      }
      return Iteration{.stacked = std::move(results)};
    };
    return EmitCountedLoop(emitter, batch, {}, iterate);
  }

  NodeContext& c_;
  const GraphPtr body_;
  int64_t states_ = 0;
  int64_t input_count_ = 0;  // Of those that are scanned. So is the count of outputs.
  int64_t output_count_ = 0;
  Ints input_axes_;
  Ints read_back_;
  Ints output_axes_;
  Ints write_back_;
};

ValueOutputs ConvertIdentity(NodeContext& c) { return Values{c.value(0)}; }

Schema MemcpySchema() { return MakeSchema({Anything("X")}, 1); }

constexpr Converter kConverters[] = {
    {"Identity", ConvertIdentity},
    // ONNX Runtime leaves these in a model that it has optimised for a GPU.
    {"MemcpyFromHost", ConvertIdentity, MemcpySchema},
    {"MemcpyToHost", ConvertIdentity, MemcpySchema},
    {"If", [](NodeContext& c) { return IfConverter(c).Convert(); }},
    {"Loop", [](NodeContext& c) { return LoopConverter(c).Convert(); }},
    {"Scan", [](NodeContext& c) { return ScanConverter(c).Convert(); }},
};
const Registration kRegistration(kConverters);

}  // namespace

}  // namespace heddle::frontend::onnx_import
