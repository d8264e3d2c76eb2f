#include "frontends/common/loop.h"

#include <span>
#include <utility>

namespace heddle::frontend {
namespace {

// The `loop` op carries the index, then the tensors of the caller's values, then the stacks.
class LoopBuilder {
 public:
  LoopBuilder(const Term& limit, const Values& initial, LoopBodyOf<Values> body)
      : emitter_(limit.emitter()),
        limit_(limit),
        initial_(initial),
        body_(body),
        forms_(initial.begin(), initial.end()) {}

  absl::StatusOr<LoopResults> Emit(const Term& enter) {
    // Each attempt but the last loosens a form or makes a dimension a symbol, so there are few.
    ir::Block block;
    ABSL_RETURN_IF_ERROR(SpellInitial());
    while (block.results.empty()) {
      const std::vector<Form> attempted = forms_;
      emitter_.Discard(std::exchange(block, {}));
      ABSL_RETURN_IF_ERROR(emitter_.Fill(block, [&] { return FillBody(block); }));
      if (forms_ != attempted) ABSL_RETURN_IF_ERROR(SpellInitial());
    }

    Terms operands = {And(enter, Lt(0, limit_)), emitter_.Size(0)};
    operands.insert(operands.end(), first_.begin(), first_.end());
    for (size_t i = 1 + first_.size(); i < block.params.size(); ++i) {
      ir::Type empty = block.params[i]->type;
      empty.shape[0] = 0;
      operands.push_back(emitter_.Zeros(empty.dtype, empty.shape));
    }
    ABSL_RETURN_IF_ERROR(StatusOf(operands));
    Exprs symbols;
    for (size_t i = 0; i < block.params.size(); ++i) {
      const Shape& shape = block.params[i]->type.shape;
      for (size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] != operands[i + 1].shape()[d])
          symbols.push_back(emitter_.FreshSymbol("final"));
      }
    }
    std::vector<ir::Block> blocks;
    blocks.push_back(std::move(block));
    ABSL_ASSIGN_OR_RETURN(
        const Terms results,
        emitter_.EmitWithBlocks(ops::kLoop, operands, {{"symbols", symbols}}, std::move(blocks)));
    return AssembleResults(std::span(results).subspan(1));
  }

 private:
  absl::Status SpellInitial() {
    first_ = Spell(initial_);
    ABSL_RETURN_IF_ERROR(StatusOf(first_));
    types_.clear();
    for (const Term& tensor : first_) types_.push_back(tensor.type());
    return absl::OkStatus();
  }

  Terms Spell(const Values& values) const {
    Terms tensors;
    for (size_t i = 0; i < forms_.size(); ++i) forms_[i].Spell(values[i], tensors);
    return tensors;
  }

  absl::StatusOr<Values> Assemble(std::span<const Term>& tensors) const {
    Values values;
    for (const Form& form : forms_) {
      ABSL_ASSIGN_OR_RETURN(Value value, form.Assemble(tensors));
      values.push_back(std::move(value));
    }
    return values;
  }

  // Gives the block no results if the body returns what its parameters do not allow for.
  absl::Status FillBody(ir::Block& block) {
    const Term index(emitter_, block.AddParam({DType::kI64}));
    Terms params;
    for (const ir::Type& type : types_) params.emplace_back(emitter_, block.AddParam(type));
    std::span<const Term> unread = params;
    ABSL_ASSIGN_OR_RETURN(const Values carried, Assemble(unread));
    ABSL_ASSIGN_OR_RETURN(const IterationOf<Values> iteration, body_(index, carried));
    ABSL_RETURN_IF_ERROR(StatusOf(iteration.stacked));

    ABSL_ASSIGN_OR_RETURN(const bool forms_fit, LoosenForms(iteration.carried));
    if (!forms_fit) return absl::OkStatus();
    const Terms tensors = Spell(iteration.carried);
    ABSL_RETURN_IF_ERROR(StatusOf(tensors));
    if (!LoosenTypes(tensors)) return absl::OkStatus();

    const Term next = index + 1;
    const Term more = Lt(next, limit_);
    Terms results = {iteration.proceed ? And(more, *iteration.proceed) : more, next};
    results.insert(results.end(), tensors.begin(), tensors.end());
    for (const Term& x : iteration.stacked) ABSL_RETURN_IF_ERROR(Push(block, x, results));
    for (const Term& result : results) {
      ABSL_ASSIGN_OR_RETURN(block.results.emplace_back(), result.result());
    }
    return absl::OkStatus();
  }

  // Makes the forms fit `next`, and returns whether they already did.
  absl::StatusOr<bool> LoosenForms(const Values& next) {
    const std::vector<Form> before = forms_;
    for (size_t i = 0; i < forms_.size(); ++i) {
      ABSL_RETURN_IF_ERROR(next[i].status());
      ABSL_ASSIGN_OR_RETURN(forms_[i], before[i].Join(next[i], outer_symbols_));
    }
    return forms_ == before;
  }

  // Makes a symbol of each dimension that `next` changes. Returns whether there was none to make.
  bool LoosenTypes(const Terms& next) {
    bool settled = true;
    for (size_t i = 0; i < types_.size(); ++i) {
      Shape& shape = types_[i].shape;
      for (int d = 0; d < std::ssize(shape); ++d) {
        if (shape[d] != first_[i].dim(d) || shape[d] == next[i].dim(d)) continue;
        shape[d] = emitter_.FreshSymbol("carried");
        settled = false;
      }
    }
    return settled;
  }

  // Adds the parameters of a stack, and adds them to `results` with `x` on top. A stack is one
  // tensor if the shape of `x` is known outside the loop, and is otherwise a packed sequence.
  absl::Status Push(ir::Block& block, const Term& x, Terms& results) {
    const auto grow = [&](const Term& rows) -> absl::Status {
      ABSL_RETURN_IF_ERROR(rows.status());
      ir::Type type = rows.type();
      type.shape[0] = emitter_.FreshSymbol("height");
      results.push_back(Append({emitter_, block.AddParam(type)}, rows));
      return absl::OkStatus();
    };
    ABSL_ASSIGN_OR_RETURN(const Sequence top, Sequence::List(emitter_, x.dtype(), {x}));
    stacks_.push_back(top.pattern().Outside(emitter_, outer_symbols_));
    if (stacks_.back().is_uniform()) return grow(InsertAxis(x, 0));
    ABSL_RETURN_IF_ERROR(grow(top.Elements()));
    return grow(top.Shapes(x.rank()));
  }

  absl::StatusOr<LoopResults> AssembleResults(std::span<const Term> tensors) const {
    LoopResults results;
    ABSL_ASSIGN_OR_RETURN(results.carried, Assemble(tensors));
    for (const Pattern& pattern : stacks_) {
      const bool uniform = pattern.is_uniform();
      ABSL_ASSIGN_OR_RETURN(Sequence stack,
                            uniform ? Sequence::OfRows(tensors[0])
                                    : Sequence::Packed(tensors[0], tensors[1], pattern));
      results.stacked.push_back(std::move(stack));
      tensors = tensors.subspan(uniform ? 1 : 2);
    }
    return results;
  }

  Emitter& emitter_;
  const Term& limit_;
  const Values& initial_;
  LoopBodyOf<Values> body_;
  int outer_symbols_ = emitter_.symbol_count();
  std::vector<Form> forms_;      // Of the carried values.
  Terms first_;                  // The tensors of the initial values, in those forms.
  std::vector<ir::Type> types_;  // Of the body's parameters for them.
  std::vector<Pattern> stacks_;
};

}  // namespace

absl::StatusOr<LoopResults> EmitValueLoop(const Term& enter, const Term& limit,
                                          const Values& initial, LoopBodyOf<Values> body) {
  ABSL_RETURN_IF_ERROR(limit.status());
  for (const Value& value : initial) ABSL_RETURN_IF_ERROR(value.status());
  return LoopBuilder(limit, initial, body).Emit(enter);
}

Outputs EmitLoop(const Term& enter, const Term& limit, const Terms& initial, LoopBody body) {
  const auto iterate = [&](const Term& index,
                           const Values& values) -> absl::StatusOr<IterationOf<Values>> {
    ABSL_ASSIGN_OR_RETURN(const Terms carried, TensorsOf(values));
    ABSL_ASSIGN_OR_RETURN(const Iteration next, body(index, carried));
    return IterationOf<Values>{
        {next.carried.begin(), next.carried.end()}, next.stacked, next.proceed};
  };
  ABSL_ASSIGN_OR_RETURN(const LoopResults results,
                        EmitValueLoop(enter, limit, {initial.begin(), initial.end()}, iterate));
  ABSL_ASSIGN_OR_RETURN(Terms tensors, TensorsOf(results.carried));
  for (const Sequence& stack : results.stacked) tensors.push_back(stack.Stack());
  ABSL_RETURN_IF_ERROR(StatusOf(tensors));
  return tensors;
}

Outputs EmitCountedLoop(Emitter& emitter, const Expr& count, const Terms& initial, LoopBody body) {
  ABSL_ASSIGN_OR_RETURN(
      Terms results, EmitLoop(emitter.Scalar(DType::kBool, 1), emitter.Size(count), initial, body));
  for (size_t i = initial.size(); i < results.size(); ++i) {
    Shape shape = results[i].shape();
    shape[0] = count;
    results[i] = Reshape(results[i], shape);
  }
  ABSL_RETURN_IF_ERROR(StatusOf(results));
  return results;
}

}  // namespace heddle::frontend
