#include "tests/conformance/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/expr_walk.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/text/printer.h"

namespace heddle::conformance {
namespace {

namespace ops = ir::ops;
using ir::Expr;
using ir::ExprKind;
using ir::Exprs;
using ir::Ints;
using ir::Result;
using ir::Shape;
using ir::Value;
using enum DType;
using Ops = std::vector<const ir::OpDef*>;

constexpr int kMostRank = 4;
constexpr int64_t kMostElements = 6000;

// Whether sums and functions of this type are accurate enough to build on.
bool IsWideFloat(DType dtype) { return dtype == kF32 || dtype == kF64; }

// Whether every target must compute the very same value. Only such a value may be compared, or cast
// to another type, since that can turn one rounding into any error.
bool IsExact(const Value* value) {
  const Ops rounding = {&ops::kAdd,  &ops::kSub,     &ops::kMul,     &ops::kDiv,      &ops::kTanh,
                        &ops::kErf,  &ops::kSigmoid, &ops::kSoftmax, &ops::kReduce,   &ops::kMatmul,
                        &ops::kConv, &ops::kPool,    &ops::kCompute, &ops::kNormalize};
  absl::flat_hash_set<const Value*> seen;
  for (std::vector<const Value*> stack = {value}; !stack.empty();) {
    const Value* top = stack.back();
    stack.pop_back();
    if (!top->node || !IsWideFloat(top->type.dtype) || !seen.insert(top).second) continue;
    if (absl::c_linear_search(rounding, top->node->op)) return false;
    stack.insert(stack.end(), top->node->operands.begin(), top->node->operands.end());
  }
  return true;
}

class Generator {
 public:
  Generator(uint32_t seed, bool dynamic) : random_(seed), dynamic_(dynamic) {}

  ir::Module Generate() && {
    AddInput(kF32, {n_, m_});
    Shape shape(1 + Below(kMostRank));
    do {
      for (Expr& dim : shape) dim = Dim();
    } while (Size(shape) > kMostElements);
    values_ = {AddInput(Below(2) == 0 ? kF32 : AnyType(), shape)};
    for (int steps = 2 + Below(9); steps > 0; --steps) {
      // A step that does not suit its operand fails, and what it has built is left dead.
      const Result next = Step(Below(5) == 0 ? Pick(values_) : values_.back());
      if (!next.ok() || (*next)->type.rank() > kMostRank) continue;
      if (Size((*next)->type.shape) <= kMostElements) values_.push_back(*next);
    }
    function_.body.results = {values_.back(), Below(3) == 0 ? Pick(values_) : values_.back()};
    function_.outputs = {{"last"}, {"other"}};
    ir::Module module;
    ir::RemoveDeadNodes(function_.body);
    module.functions.push_back(std::move(function_));
    return module;
  }

 private:
  int Below(int64_t limit) { return static_cast<int>(random_() % limit); }
  template <typename T>
  T Pick(const std::vector<T>& choices) {
    return choices[Below(std::ssize(choices))];
  }

  Expr Dim() {
    if (dynamic_ && Below(3) == 0) return Pick<Expr>({n_, m_});
    return Below(40) == 0 ? 0 : Pick<int>({1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33});
  }

  DType AnyType() {
    if (Below(4) == 0) return Pick<DType>({kI4, kU4, kU2, kF4E2M1, kF8E4M3FN, kF8E5M2FNUZ});
    return Pick<DType>({kF32, kF64, kF64, kF16, kBF16, kI8, kU8, kI16, kI32, kI64, kU64, kBool});
  }

  // The number of elements in the largest run.
  int64_t Size(const Shape& shape) const {
    return Substitute(Product(shape), {{n_, 5}, {m_, 19}}).AsInt().value();
  }

  Value* AddInput(DType dtype, const Shape& shape) {
    function_.inputs.push_back({absl::StrCat("x", function_.inputs.size())});
    return function_.body.AddParam({dtype, shape});
  }

  // A constant or a new input.
  Value* Leaf(DType dtype, const Shape& shape) {
    std::vector<int64_t> dims;
    for (const Expr& dim : shape) {
      if (dim.AsInt()) dims.push_back(*dim.AsInt());
    }
    if (dims.size() < shape.size() || Below(3) == 0) return AddInput(dtype, shape);
    std::vector<double> elements(Size(shape));
    for (double& element : elements) {
      element = IsFloat(dtype) ? Below(2001) / 1000.0 - 1 : Below(19) - 9;
    }
    // The values that rules look for, and those that break careless rules.
    if (IsFloat(dtype) && !elements.empty() && Below(elements.size() == 1 ? 2 : 20) == 0) {
      elements[Below(std::ssize(elements))] = Pick<double>({0, -0.0, 1, -1, -INFINITY, NAN});
    }
    return b_.Constant(Tensor::FromFloats(dtype, dims, elements));
  }

  // An earlier value or a leaf, which may be stored in another type.
  Result Operand(DType dtype, Shape shape) {
    for (Expr& dim : shape) dim = Simplify(dim);
    if (Value* old = Pick(values_); old->type == ir::Type{dtype, shape}) return old;
    return Convert(Leaf(Below(6) == 0 ? AnyType() : dtype, shape), dtype);
  }

  Result WithScalar(const ir::OpDef& op, const Result& x, double scalar) {
    ABSL_RETURN_IF_ERROR(x.status());
    return b_.Emit(op, {x, b_.Scalar((*x)->type.dtype, scalar)});
  }

  // Floats stay near 1, and become integers that differ.
  Result Convert(Value* x, DType to) {
    const DType from = x->type.dtype;
    const auto cast = [&](const Result& y, DType dtype) {
      return b_.Emit(ops::kCast, {y}, {{"to", dtype}});
    };
    if (from == to) return x;
    if (IsFloat(from) && IsInteger(to)) return cast(WithScalar(ops::kMul, cast(x, kF32), 8), to);
    if (!IsInteger(from) || !IsFloat(to)) return cast(x, to);
    const Result scaled = WithScalar(ops::kMul, cast(x, kF32), 0.125);
    return cast(WithScalar(ops::kMax, WithScalar(ops::kMin, scaled, 1), -1), to);
  }

  Result Step(Value* x) {
    const int axis = Below(x->type.rank());
    switch (Below(29)) {  // clang-format off
      case 26: case 27: return Join(x, axis);
      case 28: return Update(x);
      case 0: case 1: return Transpose(x);
      case 2: case 3: return Reshape(x, axis);
      case 4: return Slice(x, axis);
      case 5: case 6: return Grow(x, axis);
      case 7: return Gather(x, axis);
      case 8: return Select(x);
      case 9: return IsExact(x) ? Convert(x, AnyType()) : x;
      case 10: case 11: case 12: return Binary(x);
      default: return Calculate(x, axis);
    }  // clang-format on
  }

  Result Calculate(Value* x, int axis) {
    const DType dtype = x->type.dtype;
    if (!IsWideFloat(dtype) && (!IsInteger(dtype) || IsNarrow(dtype))) {
      ABSL_ASSIGN_OR_RETURN(x, Convert(x, kF32));
    }
    switch (Below(13)) {  // clang-format off
      case 0: case 1: return Unary(x);
      case 2: case 3: case 4: return Reduce(x, axis);
      case 5: case 6: case 7: return Matmul(x);
      case 8: return Attention(x);
      case 9: case 10: return Scatter(x, axis);
      default: return Window(x);
    }  // clang-format on
  }

  Result Unary(Value* x) {
    if (Below(2) == 0 || !IsFloat(x->type.dtype)) {
      return b_.Emit(*Pick(Ops{&ops::kAbs, &ops::kNeg}), {x});
    }
    if (Below(4) > 0) return b_.Emit(*Pick(Ops{&ops::kTanh, &ops::kErf, &ops::kSigmoid}), {x});
    return b_.Emit(ops::kDiv, {x, WithScalar(ops::kAdd, b_.Emit(ops::kAbs, {x}), 1)});
  }

  // A shape that broadcasts with `shape`.
  Shape Partner(Shape shape) {
    for (Expr& dim : shape) dim = dim == 1 ? Dim() : Below(4) == 0 ? 1 : dim;
    while (!shape.empty() && Below(3) == 0) shape.erase(shape.begin());
    return shape;
  }

  Result Binary(Value* x) {
    std::vector<Result> operands = {x, Operand(x->type.dtype, Partner(x->type.shape))};
    std::swap(operands[0], operands[Below(2)]);
    return b_.Emit(*Pick(Ops{&ops::kAdd, &ops::kSub, &ops::kMul, &ops::kMax, &ops::kMin}),
                   operands);
  }

  Result Select(Value* x) {
    const Shape shape = Partner(x->type.shape);
    Value* tested = IsExact(x) ? x : Leaf(kF32, shape);
    const Result limit = Leaf(tested->type.dtype, shape);
    const Result condition = b_.Emit(*Pick(Ops{&ops::kLt, &ops::kLe, &ops::kEq}), {tested, limit});
    return b_.Emit(ops::kSelect, {condition, Operand(x->type.dtype, shape), x});
  }

  Result Transpose(Value* x) {
    Ints perm(x->type.rank());
    std::iota(perm.begin(), perm.end(), 0);
    for (int i = 1; i < x->type.rank(); ++i) std::swap(perm[i], perm[Below(i + 1)]);
    return b_.Emit(ops::kTranspose, {x}, {{"perm", perm}});
  }

  // Merges two axes, splits one, or exchanges two extents.
  Result Reshape(Value* x, int axis) {
    Shape shape = x->type.shape;
    if (axis > 0 && Below(3) == 0) {
      std::swap(shape[axis], shape[Below(axis)]);
    } else if (axis > 0 && Below(2) == 0) {
      shape[axis - 1] = Simplify(shape[axis - 1] * shape[axis]);
      shape.erase(shape.begin() + axis);
    } else {
      int factor = 1 + Below(4);
      while (!CanProve(Eq(FloorMod(shape[axis], factor), 0))) --factor;
      shape[axis] = Simplify(FloorDiv(shape[axis], factor));
      shape.insert(shape.begin() + axis + Below(2), factor);
    }
    return b_.Emit(ops::kReshape, {x}, {{"shape", shape}});
  }

  Result Slice(Value* x, int axis) {
    Shape shape = x->type.shape;
    Exprs starts(shape.size(), 0);
    Exprs steps(shape.size(), 1);
    const int skipped = Below(3);
    const int step = Pick<int>({1, 2, -1, -3});
    steps[axis] = step;
    starts[axis] = step > 0 ? skipped : shape[axis] - (1 + skipped);
    shape[axis] = Simplify(CeilDiv(Max(shape[axis] - skipped, 0), std::abs(step)));
    return b_.Emit(ops::kSlice, {x}, {{"starts", starts}, {"steps", steps}, {"shape", shape}});
  }

  Result Gather(Value* x, int axis) {
    const bool by_element = Below(3) == 0;
    Shape shape = by_element ? x->type.shape : Shape{1};
    shape[by_element ? axis : 0] = Dim();
    // An empty axis has no valid index, so one that may be empty grows first.
    if (!CanProve(Lt(0, x->type.shape[axis]))) {
      Exprs none(x->type.rank(), 0);
      Exprs one = none;
      one[axis] = 1;
      ABSL_ASSIGN_OR_RETURN(
          x, b_.Emit(ops::kPad, {x, Leaf(x->type.dtype, {})}, {{"before", none}, {"after", one}}));
    }
    const Result extent =
        b_.Emit(ops::kSizes, {}, {{"values", Exprs{x->type.shape[axis]}}, {"shape", Ints{}}});
    return b_.Emit(by_element ? ops::kGatherElements : ops::kGather,
                   {x, b_.Emit(ops::kRem, {Leaf(kI64, shape), extent})}, {{"axis", int64_t{axis}}});
  }

  // Combines the slices, or elements, of `x` that have the same key. Some keys match no result.
  Result Scatter(Value* x, int axis) {
    const bool by_element = Below(3) == 0;
    const bool has_base = Below(2) == 0;
    const auto kind = Pick<ExprKind>({ExprKind::kAdd, ExprKind::kAdd, ExprKind::kMax});
    Shape shape = x->type.shape;
    Value* keys = Leaf(Pick<DType>({kI64, kI32}), by_element ? shape : Shape{shape[axis]});
    shape[axis] = Dim();
    ABSL_ASSIGN_OR_RETURN(Value * base, Operand(x->type.dtype, has_base ? shape : Shape{}));
    const auto define = [&](ir::OpContext& context) -> ir::Tensors {
      return std::vector{te::Compute("scatter", shape, [&](te::Indices i) {
        const ir::Axis k = ir::MakeAxis("k", x->type.shape[axis]);
        Exprs from = i;
        from[axis] = k.var;
        const Expr key = Cast(kI64, context.input(1)(by_element ? from : Exprs{k.var}));
        te::Reduction reduction = {
            te::Combiner::Of(kind, x->type.dtype), {k}, {context.input(0)(from)}, Eq(key, i[axis])};
        if (has_base) reduction.initial = {context.input(2)(i)};
        return reduction.Component(0);
      })};
    };
    ABSL_ASSIGN_OR_RETURN(const ir::Node* node, b_.Compute({x, keys, base}, define));
    return node->result();
  }

  // Concatenates values that other steps may use too, so that they can share a buffer.
  Result Join(Value* x, int axis) {
    std::vector<Result> parts = {x};
    for (int more = 1 + Below(5); more > 0; --more) {
      const Result part =
          Below(3) == 0 ? Operand(x->type.dtype, x->type.shape) : Step(Pick(values_));
      if (!part.ok() || (*part)->type.rank() != x->type.rank() ||
          (*part)->type.dtype != x->type.dtype)
        continue;
      Shape shape = (*part)->type.shape;
      shape[axis] = x->type.shape[axis];
      if (shape == x->type.shape && Size((*part)->type.shape) <= kMostElements)
        parts.insert(parts.begin() + Below(std::ssize(parts) + 1), values_.emplace_back(*part));
    }
    return b_.Emit(ops::kConcat, parts, {{"axis", int64_t{axis}}});
  }

  // Scatters slices into `x`. Some keys repeat, and some match nothing.
  Result Update(Value* x) {
    const Shape& shape = x->type.shape;
    const int depth = 1 + Below(x->type.rank());
    const Expr width = Simplify(Product(std::span(shape).subspan(depth)));
    const Expr count = Dim();
    const Result rows =
        b_.Emit(ops::kReshape, {x},
                {{"shape", Shape{Simplify(Product(std::span(shape).first(depth))), width}}});
    const Result updated =
        b_.Emit(ops::kScatter, {rows, Leaf(kI64, {count}), Operand(x->type.dtype, {count, width})},
                {{"combiner", Pick<std::string>({"replace", "max"})}});
    return b_.Emit(ops::kReshape, {updated}, {{"shape", shape}});
  }

  Result Grow(Value* x, int axis) {
    Shape shape = x->type.shape;
    Exprs before(shape.size(), 0);
    Exprs after = before;
    switch (Below(3)) {
      case 0:
        shape.insert(shape.begin(), Dim());
        return b_.Emit(ops::kBroadcast, {x}, {{"shape", shape}});
      case 1:
        if (Below(2) == 0) shape[axis] = Dim();
        return b_.Emit(ops::kConcat, {x, Operand(x->type.dtype, shape)}, {{"axis", int64_t{axis}}});
      default:
        before[axis] = Below(3);
        after[Below(x->type.rank())] = 1;
        return b_.Emit(ops::kPad, {x, Operand(x->type.dtype, {})},
                       {{"before", before}, {"after", after}});
    }
  }

  Result Reduce(Value* x, int axis) {
    Ints axes = {axis};
    if (axis > 0 && Below(3) == 0) axes.insert(axes.begin(), Below(axis));
    Shape reduced;
    for (const int64_t i : axes) reduced.push_back(x->type.shape[i]);
    const auto extreme = Pick<std::string>({"max", "min"});
    const int64_t flag = Below(3) == 0;
    switch (Below(5)) {
      case 0:
        return b_.Emit(ops::kSoftmax, {x}, {{"axis", int64_t{axis}}, {"log", flag}});
      case 1:
        return b_.Emit(ops::kNormalize, {x}, {{"axes", axes}, {"epsilon", 0.5}});
      case 2:
        if (IsExact(x) && reduced.back().AsInt() > 0 && Below(2) == 0) {
          return b_.Emit(ops::kArgReduce, {x},
                         {{"axis", int64_t{axis}}, {"combiner", extreme}, {"last", flag}});
        }
        return b_.Emit(ops::kReduce, {x}, {{"axes", axes}, {"combiner", extreme}});
      default:
        return Averaged(
            b_.Emit(ops::kReduce, {x}, {{"axes", axes}, {"combiner", std::string("add")}}),
            reduced);
    }
  }

  // Brings a sum of this many floats of either sign back to about 1.
  Result Averaged(const Result& sum, const Shape& terms) {
    if (!sum.ok() || !IsFloat((*sum)->type.dtype) || Size(terms) < 10) return sum;
    return WithScalar(ops::kMul, sum, 1 / std::sqrt(Size(terms)));
  }

  Result Matmul(Value* x) {
    if (x->type.rank() < 2) return x;
    const bool on_left = Below(4) != 0;
    Shape shape = x->type.shape;
    const Expr depth = shape.end()[on_left ? -1 : -2];
    shape.resize(Below(2) == 0 ? 0 : shape.size() - 2);
    shape.insert(shape.end(), {depth, Dim()});
    if (!on_left) std::swap(shape.end()[-1], shape.end()[-2]);
    const Result other = Operand(x->type.dtype, shape);
    return Averaged(b_.Emit(ops::kMatmul, {on_left ? x : other, on_left ? other : x}), {depth});
  }

  // The chain that fusion takes for attention, along whichever axes.
  Result Attention(Value* x) {
    ABSL_ASSIGN_OR_RETURN(Value * scores, Matmul(x));
    if (Size(scores->type.shape) > kMostElements) return x;
    if (Below(2) == 0) {
      ABSL_ASSIGN_OR_RETURN(scores, Binary(scores));
    }
    const ir::Attrs over_keys = {{"axis", int64_t{scores->type.rank() - 1}}, {"log", int64_t{0}}};
    ABSL_ASSIGN_OR_RETURN(Value * weights, Below(2) == 0
                                               ? b_.Emit(ops::kSoftmax, {scores}, over_keys)
                                               : Reduce(scores, Below(scores->type.rank())));
    return Matmul(weights);
  }

  // A convolution or a pool, padded so that it fits an image of any size.
  Result Window(Value* x) {
    if (x->type.rank() < 3) return x;
    Ints window;
    Ints strides;
    Ints dilations;
    Exprs padding;
    for (int i = 2; i < x->type.rank(); ++i) {
      window.push_back(Pick<int>({1, 3}));
      strides.push_back(Pick<int>({1, 1, 2}));
      dilations.push_back(Pick<int>({1, 1, 1, 2}));
      padding.emplace_back(window.back() / 2 * dilations.back());
    }
    ir::Attrs attrs = {
        {"strides", strides}, {"dilations", dilations}, {"before", padding}, {"after", padding}};
    if (Below(4) == 0) {
      attrs["window"] = window;
      attrs["combiner"] = Pick<std::string>({"add", "max"});
      return b_.Emit(ops::kPool, {x}, attrs);
    }
    const Expr& channels = x->type.shape[1];
    const int64_t groups = Below(3) == 0 ? std::max<int64_t>(channels.AsInt().value_or(1), 1) : 1;
    attrs["groups"] = groups;
    Shape filter(window.begin(), window.end());
    filter.insert(filter.begin(), FloorDiv(channels, groups));
    Shape filters = filter;
    filters.insert(filters.begin(), groups > 1 ? groups * (1 + Below(2)) : Dim());
    return Averaged(b_.Emit(ops::kConv, {x, Operand(x->type.dtype, filters)}, attrs), filter);
  }

  std::mt19937 random_;
  bool dynamic_;
  const Expr n_ = ir::Symbol("n");
  const Expr m_ = ir::Symbol("m");
  ir::Function function_;
  ir::Builder b_{function_.body};
  std::vector<Value*> values_;
};

}  // namespace

Case RandomGraph(uint32_t seed) {
  const bool dynamic = seed % 2 == 1;
  Case test = {.name = absl::StrCat("seed_", seed),
               .text = ir::Print(Generator(seed, dynamic).Generate()),
               .runs = {{"n=5 m=19"}, {.settings = "n=4 m=9", .spotted = true}}};
  if (dynamic) test.runs.insert(test.runs.end(), {{"n=1 m=2"}, {"n=0 m=1"}, {"n=3 m=0"}});
  return test;
}

}  // namespace heddle::conformance
