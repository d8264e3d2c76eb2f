// Tensor expressions say what each element of a result equals, and nothing of the order of work.
//
//   te::Tensor c = te::Compute("c", {m, n}, [&](te::Indices i) {
//     ir::Axis k = ir::MakeAxis("k", a.shape()[1]);
//     return te::Sum(a({i[0], k.var}) * b({k.var, i[1]}), {k});
//   });
//
// Every read must be in bounds wherever it is evaluated. Guard one that may not be with ir::If.

#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/expr.h"
#include "ir/index.h"

namespace heddle::te {

using ir::Axis;
using ir::Expr;
using ir::Shape;
using Indices = const std::vector<Expr>&;

// What a compute is called, and notes for passes and targets. None of it changes a result.
struct Label {
  Label(const char* name) : name(name) {}
  Label(std::string name = "", std::string tag = "", std::map<std::string, std::string> attrs = {})
      : name(std::move(name)), tag(std::move(tag)), attrs(std::move(attrs)) {}

  std::string name;
  std::string tag;
  std::map<std::string, std::string> attrs;

  friend bool operator==(const Label&, const Label&) = default;
};

// A placeholder, which stands for an input, or a compute.
struct Operation {
  Label label;
  Shape shape;
  std::vector<DType> dtypes;  // One per output.
  // A compute has an axis from zero per dimension, and a body per output. A reduction is always a
  // whole body, and the bodies of a reducing compute are the components of one reduction.
  std::vector<Axis> axes;
  std::vector<Expr> bodies;
};

// One output of an operation. Tensors compare by identity.
class Tensor {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<const Operation> op, int output) : op_(std::move(op)), output_(output) {}

  // The tensor that a kRead reads. The read's operands are its indices.
  static Tensor ReadBy(const Expr& read);

  const std::shared_ptr<const Operation>& op() const { return op_; }
  int output() const { return output_; }
  const Label& label() const { return op_->label; }
  const std::string& name() const { return op_->label.name; }
  const Shape& shape() const { return op_->shape; }
  int rank() const { return static_cast<int>(op_->shape.size()); }
  DType dtype() const { return op_->dtypes[output_]; }
  bool is_placeholder() const { return op_->bodies.empty(); }
  const std::vector<Axis>& axes() const { return op_->axes; }
  const Expr& body() const { return op_->bodies[output_]; }
  bool is_reduction() const { return !is_placeholder() && body().is(ir::ExprKind::kReduce); }

  // Reads one element.
  Expr operator()(std::vector<Expr> indices) const;

  friend bool operator==(const Tensor&, const Tensor&) = default;
  template <typename H>
  friend H AbslHashValue(H state, const Tensor& t) {
    return H::combine(std::move(state), t.op_.get(), t.output_);
  }

 private:
  std::shared_ptr<const Operation> op_;
  int output_ = 0;
};

Tensor Placeholder(std::string name, DType dtype, Shape shape);

// Builds a compute from a function of the element's indices. If the body is one component of a
// reduction, the compute has an output for each, and that one is returned.
Tensor Compute(Label label, const Shape& shape, absl::FunctionRef<Expr(Indices)> body);

// Builds a compute on the given axes, and returns its outputs. Indices are simplified.
std::vector<Tensor> Compute(Label label, std::vector<Axis> axes, std::vector<Expr> bodies);

// A commutative and associative function of two n-tuples, `lhs` and `rhs`, and its identity.
struct Combiner {
  std::vector<Expr> lhs;  // Variables, as are those of `rhs`.
  std::vector<Expr> rhs;
  std::vector<Expr> results;
  std::vector<Expr> identities;

  // The combiner of kAdd, kMul, kMin or kMax.
  static Combiner Of(ir::ExprKind kind, DType dtype);
  // The kind of the one operation that this combiner applies, if it is that simple.
  std::optional<ir::ExprKind> AsSimple() const;
  std::vector<Expr> Apply(std::span<const Expr> a, std::span<const Expr> b) const;
};

// Combines `sources` over the points of `axes` where `condition` holds. A range may depend on outer
// and earlier axes. The state starts at `initial`, or at the identities if that is empty.
//
// All of these are operands of the kReduce node, so a substitution reaches every one.
struct Reduction {
  Combiner combiner;
  std::vector<Axis> axes;
  std::vector<Expr> sources;
  Expr condition = ir::Bool(true);
  std::vector<Expr> initial;

  // Takes a kReduce apart.
  static Reduction Of(const Expr& reduce);
  static int ComponentOf(const Expr& reduce);

  // The kReduce that selects one component of the result.
  Expr Component(int index) const;
  std::vector<Expr> Components() const;
  const std::vector<Expr>& start() const { return initial.empty() ? combiner.identities : initial; }
};

Expr Reduce(ir::ExprKind kind, const Expr& source, std::vector<Axis> axes,
            const Expr& condition = ir::Bool(true));
inline Expr Sum(const Expr& source, std::vector<Axis> axes) {
  return Reduce(ir::ExprKind::kAdd, source, std::move(axes));
}

// The type in which the core ops accumulate values of `dtype`: f32 for any narrower float.
DType AccumulatorType(DType dtype);

// A condition on symbols that could not be proved, and so is checked when the model runs.
struct Requirement {
  Expr condition;
  std::string message;
};

// A closed computation: `outputs` read only computes and the placeholders in `inputs`.
struct Program {
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;  // Distinct computes.
  std::vector<Requirement> requirements;
};

// The distinct tensors that `e` reads directly.
std::vector<Tensor> Reads(const Expr& e);
// The computes that `outputs` need, themselves included, producers first.
std::vector<Tensor> Computes(std::span<const Tensor> outputs);
// The symbols in a program's shapes and bodies, in order of first use.
std::vector<Expr> Symbols(const Program& program);

// The text form (docs/text-ir.md). Programs that print alike compute alike.
std::string ToString(const Program& program);

}  // namespace heddle::te
