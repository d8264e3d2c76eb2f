#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status_macros.h"
#include "frontends/common/axes.h"
#include "frontends/common/emitter.h"
#include "frontends/common/error.h"
#include "frontends/common/term.h"

namespace heddle::frontend::aten {

// None, a tensor, a number (an i64, an f64 or a bool, perhaps over symbols), a string or a list.
struct Argument {
  using List = std::vector<Argument>;
  std::variant<std::monostate, Term, Expr, std::string, List> value;
};

// A result that nothing uses has no type.
using ResultTypes = std::vector<std::optional<ir::Type>>;

// What a converter sees of one node. Arguments go by their names in the op's schema. Asking for one
// in a form that it does not have throws a FailedTerm.
class NodeContext {
 public:
  NodeContext(Emitter& emitter, std::map<std::string_view, Argument> arguments, ResultTypes results)
      : emitter_(emitter), arguments_(std::move(arguments)), results_(std::move(results)) {}

  Emitter& emitter() const { return emitter_; }

  const ResultTypes& results() const { return results_; }
  bool wants(size_t result) const { return result < results_.size() && results_[result]; }
  // Those of the first result.
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }

  // Whether the argument is there, and is not None.
  bool Has(std::string_view name) const;
  // Whether it is this very number.
  bool Is(std::string_view name, double number) const;

  const Term& input(std::string_view name = "self", int least_rank = 0) const;
  std::vector<std::optional<Term>> inputs(std::string_view name) const;
  // A tensor or a number, in this element type.
  Term Operand(std::string_view name, DType dtype) const;
  // The same, in the type in which the first result is computed.
  Term Promoted(std::string_view name = "self") const { return Operand(name, Widened(dtype())); }
  // `x` times an argument that is nearly always 1.
  Term Scaled(const Term& x, std::string_view name) const;

  Expr Size(std::string_view name) const;
  Exprs Sizes(std::string_view name) const;
  int64_t Int(std::string_view name) const;
  Ints IntList(std::string_view name) const;
  bool Flag(std::string_view name) const { return Has(name) && !Is(name, 0); }
  double Float(std::string_view name) const;
  const std::string& String(std::string_view name) const;

  // An axis of a tensor of this rank, and a list of them, counted from the front.
  int Axis(std::string_view name, int rank) const;
  Ints Axes(std::string_view name, int rank) const;

 private:
  const ir::Type& type() const;
  const Argument& Find(std::string_view name) const;

  Emitter& emitter_;
  std::map<std::string_view, Argument> arguments_;
  ResultTypes results_;
};

}  // namespace heddle::frontend::aten
