#pragma once

#include <list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "frontends/common/budget.h"
#include "frontends/common/choices.h"
#include "frontends/common/term.h"
#include "ir/analysis/symbolic.h"
#include "ir/builder.h"

namespace heddle::frontend {

// Where terms are emitted, and the bridge between tensors that hold sizes and size expressions.
class Emitter {
 public:
  // `strings` receives the texts of the constants.
  Emitter(ir::Block& block, StringTable& strings, Choices& choices)
      : root_(block), strings_(strings), choices_(choices) {}
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;

  // Appends to the innermost block that is being filled.
  ir::Builder& builder() { return *builder_; }
  // Gives these sources to all that is emitted from now on.
  void StartNode(std::vector<std::string> sources);

  // Directs all that `fill` emits to `block`.
  absl::Status Fill(ir::Block& block, absl::FunctionRef<absl::Status()> fill);
  // Keeps a block that is not wanted after all, because what is known of its values is cached.
  void Discard(ir::Block block) { discarded_.push_back(std::move(block)); }

  Term Emit(const ir::OpDef& op, const Terms& operands, ir::Attrs attrs = {});
  absl::StatusOr<Terms> EmitWithBlocks(const ir::OpDef& op, const Terms& operands, ir::Attrs attrs,
                                       std::vector<ir::Block> blocks);

  // Room for a constant that may be far larger than the attributes that it is made from.
  absl::StatusOr<Tensor> Allocate(DType dtype, Ints shape);
  Term Constant(Tensor value) { return Emit(ops::kConstant, {}, {{"value", std::move(value)}}); }
  Term Scalar(DType dtype, double value) { return {*this, builder().Scalar(dtype, value)}; }
  Term Zeros(DType dtype, Shape shape) { return BroadcastTo(Scalar(dtype, 0), std::move(shape)); }
  // A scalar and a vector of strings.
  Term Text(const std::string& text) { return AsScalar(Texts({text})); }
  Term Texts(const std::vector<std::string>& texts);
  // An i64 scalar, an i64 vector, and the vector 0, ..., extent - 1.
  Term Size(const Expr& size);
  Term Sizes(const Exprs& sizes);
  Term Iota(const Expr& extent);

  // The elements of a tensor of integers or bools as i64 expressions, if all of them follow from
  // constants and the inputs' shapes.
  std::optional<Exprs> Known(const Term& x);
  // The same, but elements that depend on data become symbols that are read at run time.
  absl::StatusOr<Exprs> Read(const Term& x);
  absl::StatusOr<Expr> ReadScalar(const Term& x);
  // The elements of a tensor of any type, if they are constants.
  std::optional<std::vector<double>> KnownNumbers(const Term& x);

  // Fails now if `condition` is false, and at run time if that cannot be decided.
  absl::Status Require(const Expr& condition, std::string message);
  // A rank must be known when compiling. These settle something that one depends on, and emit a
  // guard that leaves a run to another variant if it turns out otherwise. `what` names it within
  // the node.
  //
  // The first takes the likelier answer unless it has been given one. The second cannot guess, so
  // it then fails, and the function becomes a stub.
  absl::StatusOr<bool> Assume(std::string_view what, const Expr& condition, bool likely);
  absl::StatusOr<int64_t> Specialize(std::string_view what, const Expr& value);

  // Returns whether a node may ignore the case `matters`, in which an empty tensor changes what it
  // does. If so, a guard rules that out.
  absl::StatusOr<bool> RuleOutEmptiness(const Expr& matters);

  // Makes the function a stub, which goes no further than finding `value`.
  void Defer(std::string choice, const Expr& value);

  Choices& choices() { return choices_; }
  bool is_at_root() const { return builder_ == &root_; }

  // Requires that `size` is not negative, and returns it in a form that provably is not.
  absl::StatusOr<Expr> Extent(const Expr& size, std::string_view what);
  // A symbol that stands for `size`, and is the same each time that this block asks.
  absl::StatusOr<Expr> Abbreviate(const Expr& size);
  // The shape that `a` and `b` broadcast to.
  absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

  // The symbol for a name that the model gives, which FreshSymbol then avoids.
  Expr NamedSymbol(const std::string& name);
  Expr FreshSymbol(std::string_view stem) { return ir::Symbol(FreshName(stem)); }
  // A point in time, and whether all the symbols in `e` had been made by then.
  int symbol_count() const { return static_cast<int>(symbols_.size()); }
  bool Predates(const Expr& e, int symbol_count) const;

 private:
  std::string FreshName(std::string_view stem);
  std::string ChoiceName(std::string_view what) const;

  ir::Builder root_;
  StringTable& strings_;
  Choices& choices_;
  int root_symbols_ = 0;  // How many had been made when the root block's latest node began.
  int specialized_in_node_ = 0;
  ir::Builder* builder_ = &root_;
  ir::SymbolicEvaluator evaluator_;
  absl::flat_hash_map<Expr, Expr> abbreviations_;
  std::list<ir::Block> discarded_;
  Budget tables_{kMaxBuiltBytes, "bytes of tables that are built from attributes"};
  absl::flat_hash_map<std::string, int> symbols_;  // How many were made before each.
};

}  // namespace heddle::frontend
