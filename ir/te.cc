#include "ir/te.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"
#include "ir/expr_walk.h"

namespace heddle::te {
namespace {

using ir::ExprKind;

// The payload of a kReduce, which tells how its operands divide. Its text is its thread tags.
struct ReduceLayout {
  uint16_t axes;
  uint16_t width;
  uint16_t initial;
  uint16_t component;
};

}  // namespace

Tensor Tensor::ReadBy(const Expr& read) {
  CHECK(read.is(ExprKind::kRead));
  return {std::static_pointer_cast<const Operation>(read.node().tensor),
          static_cast<int>(read.node().payload)};
}

Expr Tensor::operator()(std::vector<Expr> indices) const {
  CHECK_EQ(std::ssize(indices), rank()) << "reading " << name();
  for (const Expr& index : indices) CHECK(index.dtype() == DType::kI64) << "reading " << name();
  return Expr::Intern({.kind = ExprKind::kRead,
                       .dtype = dtype(),
                       .operands = std::move(indices),
                       .payload = output_,
                       .text = name(),
                       .tensor = op_});
}

Tensor Placeholder(std::string name, DType dtype, Shape shape) {
  return {std::make_shared<Operation>(
              Operation{.label = std::move(name), .shape = std::move(shape), .dtypes = {dtype}}),
          0};
}

Tensor Compute(Label label, const Shape& shape, absl::FunctionRef<Expr(Indices)> body) {
  std::vector<Axis> axes;
  for (const Expr& extent : shape)
    axes.push_back(ir::MakeAxis(absl::StrCat("i", axes.size()), extent));
  const Expr value = body(ir::Vars(axes));
  if (!value.is(ExprKind::kReduce)) return Compute(std::move(label), std::move(axes), {value})[0];
  return Compute(std::move(label), std::move(axes),
                 Reduction::Of(value).Components())[Reduction::ComponentOf(value)];
}

std::vector<Tensor> Compute(Label label, std::vector<Axis> axes, std::vector<Expr> bodies) {
  CHECK(!bodies.empty());
  auto op = std::make_shared<Operation>();
  op->label = std::move(label);
  for (Axis& axis : axes) axis.extent = ir::Simplify(axis.extent);
  op->shape = ir::Extents(axes);
  ir::Simplifier simplifier(axes);
  for (const Expr& body : bodies) {
    op->dtypes.push_back(body.dtype());
    op->bodies.push_back(simplifier.Simplify(body));
  }
  op->axes = std::move(axes);
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < bodies.size(); ++i) outputs.emplace_back(op, i);
  return outputs;
}

Combiner Combiner::Of(ExprKind kind, DType dtype) {
  Expr identity;
  switch (kind) {  // clang-format off
    case ExprKind::kAdd: identity = ir::Constant(dtype, 0); break;
    case ExprKind::kMul: identity = ir::Constant(dtype, 1); break;
    case ExprKind::kMin: identity = ir::Highest(dtype); break;
    case ExprKind::kMax: identity = ir::Lowest(dtype); break;
    default: LOG(FATAL) << ir::Name(kind) << " is not a combiner";
  }  // clang-format on
  const Expr a = ir::Var("a", dtype);
  const Expr b = ir::Var("b", dtype);
  return {{a}, {b}, {ir::Make(kind, {a, b})}, {identity}};
}

std::optional<ExprKind> Combiner::AsSimple() const {
  if (results.size() != 1 || results[0].operands() != std::vector{lhs[0], rhs[0]}) {
    return std::nullopt;
  }
  for (const ExprKind kind : {ExprKind::kAdd, ExprKind::kMul, ExprKind::kMin, ExprKind::kMax}) {
    if (results[0].is(kind) && identities == Of(kind, lhs[0].dtype()).identities) return kind;
  }
  return std::nullopt;
}

std::vector<Expr> Combiner::Apply(std::span<const Expr> a, std::span<const Expr> b) const {
  ir::ExprMap arguments;
  for (size_t i = 0; i < results.size(); ++i) {
    arguments[lhs[i]] = a[i];
    arguments[rhs[i]] = b[i];
  }
  std::vector<Expr> combined;
  combined.reserve(results.size());
  for (const Expr& result : results) combined.push_back(ir::Substitute(result, arguments));
  return combined;
}

Reduction Reduction::Of(const Expr& reduce) {
  CHECK(reduce.is(ExprKind::kReduce));
  const auto layout = std::bit_cast<ReduceLayout>(reduce.node().payload);
  auto next = reduce.operands().begin();
  const auto take = [&](int count) {
    next += count;
    return std::vector<Expr>(next - count, next);
  };
  Reduction r;
  for (int i = 0; i < layout.axes; ++i) {
    const std::vector<Expr> parts = take(3);
    r.axes.push_back({parts[0], parts[1], parts[2], ir::AxisKind::kReduction});
  }
  if (!reduce.text().empty()) {
    for (int i = 0; const std::string_view tag : absl::StrSplit(reduce.text(), '\0'))
      r.axes[i++].thread_tag = tag;
  }
  r.condition = *next++;
  r.sources = take(layout.width);
  r.combiner = {take(layout.width), take(layout.width), take(layout.width), take(layout.width)};
  r.initial = take(layout.initial);
  return r;
}

int Reduction::ComponentOf(const Expr& reduce) {
  return std::bit_cast<ReduceLayout>(reduce.node().payload).component;
}

Expr Reduction::Component(int index) const {
  CHECK_EQ(sources.size(), combiner.results.size());
  std::vector<Expr> operands;
  for (const Axis& axis : axes) operands.insert(operands.end(), {axis.var, axis.extent, axis.min});
  operands.push_back(condition);
  for (const auto* part : {&sources, &combiner.lhs, &combiner.rhs, &combiner.results,
                           &combiner.identities, &initial}) {
    operands.insert(operands.end(), part->begin(), part->end());
  }
  const ReduceLayout layout = {static_cast<uint16_t>(axes.size()),
                               static_cast<uint16_t>(sources.size()),
                               static_cast<uint16_t>(initial.size()), static_cast<uint16_t>(index)};
  std::string thread_tags;
  if (!std::ranges::all_of(axes, &std::string::empty, &Axis::thread_tag)) {
    for (const Axis& axis : axes) thread_tags += axis.thread_tag + '\0';
    thread_tags.pop_back();
  }
  return Expr::Intern({.kind = ExprKind::kReduce,
                       .dtype = sources[index].dtype(),
                       .operands = std::move(operands),
                       .payload = std::bit_cast<int64_t>(layout),
                       .text = std::move(thread_tags)});
}

std::vector<Expr> Reduction::Components() const {
  std::vector<Expr> components;
  components.reserve(sources.size());
  for (int i = 0; i < std::ssize(sources); ++i) components.push_back(Component(i));
  return components;
}

Expr Reduce(ExprKind kind, const Expr& source, std::vector<Axis> axes, const Expr& condition) {
  return Reduction{Combiner::Of(kind, source.dtype()), std::move(axes), {source}, condition}
      .Component(0);
}

DType AccumulatorType(DType dtype) {
  return IsFloat(dtype) && BitWidth(dtype) < 32 ? DType::kF32 : dtype;
}

std::vector<Tensor> Reads(const Expr& e) {
  std::vector<Tensor> tensors;
  absl::flat_hash_set<Tensor> seen;
  for (const Expr& read : ir::Collect(e, ExprKind::kRead)) {
    if (Tensor tensor = Tensor::ReadBy(read); seen.insert(tensor).second) tensors.push_back(tensor);
  }
  return tensors;
}

std::vector<Tensor> Computes(std::span<const Tensor> outputs) {
  std::vector<Tensor> order;
  absl::flat_hash_set<Tensor> seen;
  std::vector<std::pair<Tensor, bool>> stack;  // A tensor, and whether its producers are done.
  for (size_t i = outputs.size(); i-- > 0;) stack.emplace_back(outputs[i], false);
  while (!stack.empty()) {
    const auto [tensor, ready] = stack.back();
    stack.pop_back();
    if (ready) {
      order.push_back(tensor);
    } else if (!tensor.is_placeholder() && seen.insert(tensor).second) {
      stack.emplace_back(tensor, true);
      const std::vector<Tensor> producers = Reads(tensor.body());
      for (size_t i = producers.size(); i-- > 0;) stack.emplace_back(producers[i], false);
    }
  }
  return order;
}

std::vector<Expr> Symbols(const Program& program) {
  std::vector<Expr> roots;
  for (const Tensor& input : program.inputs) {
    roots.insert(roots.end(), input.shape().begin(), input.shape().end());
  }
  for (const Tensor& compute : Computes(program.outputs)) {
    roots.insert(roots.end(), compute.shape().begin(), compute.shape().end());
    roots.push_back(compute.body());
  }
  std::vector<Expr> symbols = ir::PostOrder(roots);
  std::erase_if(symbols, [](const Expr& e) { return !e.is(ExprKind::kSymbol); });
  return symbols;
}

}  // namespace heddle::te
