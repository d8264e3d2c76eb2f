#include "tests/conformance/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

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
using ir::Exprs;
using ir::Ints;
using ir::Result;
using ir::Shape;
using ir::Value;

constexpr int kMostRank = 4;
constexpr int64_t kMostElements = 6000;

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed), dynamic_(seed % 2 == 1) {}

  ir::Module Generate() && {
    AddInput({n_, m_});
    Shape shape(1 + Below(kMostRank));
    do {
      for (Expr& dim : shape) dim = Dim();
    } while (Size(shape) > kMostElements);
    values_ = {AddInput(shape)};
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

  // The number of elements in the largest run.
  int64_t Size(const Shape& shape) const {
    return Substitute(Product(shape), {{n_, 5}, {m_, 19}}).AsInt().value();
  }

  Value* AddInput(const Shape& shape) {
    function_.inputs.push_back({absl::StrCat("x", function_.inputs.size())});
    return function_.body.AddParam({DType::kF32, shape});
  }

  // An earlier value, a constant or a new input.
  Value* Operand(Shape shape) {
    for (Expr& dim : shape) dim = Simplify(dim);
    if (Value* old = Pick(values_); old->type.shape == shape) return old;
    std::vector<int64_t> dims;
    for (const Expr& dim : shape) {
      if (dim.AsInt()) dims.push_back(*dim.AsInt());
    }
    if (dims.size() < shape.size() || Below(3) == 0) return AddInput(shape);
    std::vector<double> elements(Size(shape));
    for (double& element : elements) element = Below(201) / 100.0 - 1;
    return b_.Constant(Tensor::FromFloats(DType::kF32, dims, elements));
  }

  Result Scaled(const Result& x, double factor) {
    return b_.Emit(ops::kMul, {x, b_.Scalar(DType::kF32, factor)});
  }

  Result Step(Value* x) {
    const int axis = Below(x->type.rank());
    switch (Below(18)) {  // clang-format off
      case 0: return b_.Emit(*Pick<const ir::OpDef*>({&ops::kTanh, &ops::kAbs, &ops::kNeg}), {x});
      case 1: case 2: return Binary(x);
      case 3: case 4: return Transpose(x);
      case 5: case 6: return Reshape(x, axis);
      case 7: return Slice(x, axis);
      case 8: return Grow(x, axis);
      case 9: case 10: return Reduce(x, axis);
      case 11: case 12: case 13: return Matmul(x);
      case 14: return Gather(x, axis);
      case 15: return Attention(x);
      default: return Window(x);
    }  // clang-format on
  }

  Result Binary(Value* x) {
    Shape shape = x->type.shape;
    for (Expr& dim : shape) dim = dim == 1 ? Dim() : Below(4) == 0 ? 1 : dim;
    if (Below(3) == 0) shape.erase(shape.begin());
    return b_.Emit(*Pick<const ir::OpDef*>({&ops::kAdd, &ops::kSub, &ops::kMul, &ops::kMax}),
                   {x, Operand(shape)});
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
    const int64_t extent = x->type.shape[axis].AsInt().value_or(0);
    if (extent == 0) return x;
    Ints indices(1 + Below(10));
    for (int64_t& index : indices) index = Below(2 * extent) - extent;
    return b_.Emit(ops::kGather,
                   {x, b_.Constant(Tensor::FromInts(DType::kI64, {std::ssize(indices)}, indices))},
                   {{"axis", int64_t{axis}}});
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
        return b_.Emit(ops::kConcat, {x, Operand(shape)}, {{"axis", int64_t{axis}}});
      default:
        before[axis] = Below(3);
        after[Below(x->type.rank())] = 1;
        return b_.Emit(ops::kPad, {x, Operand({})}, {{"before", before}, {"after", after}});
    }
  }

  Result Reduce(Value* x, int axis) {
    Ints axes = {axis};
    if (axis > 0 && Below(3) == 0) axes.insert(axes.begin(), Below(axis));
    Shape reduced;
    for (const int64_t i : axes) reduced.push_back(x->type.shape[i]);
    switch (Below(4)) {
      case 0:
        return b_.Emit(ops::kSoftmax, {x}, {{"axis", int64_t{axis}}, {"log", int64_t{0}}});
      case 1:
        return b_.Emit(ops::kNormalize, {x}, {{"axes", axes}, {"epsilon", 0.5}});
      case 2:
        return b_.Emit(ops::kTanh, {b_.Emit(ops::kReduce, {x},
                                            {{"axes", axes}, {"combiner", std::string("max")}})});
      default:
        return Averaged(
            b_.Emit(ops::kReduce, {x}, {{"axes", axes}, {"combiner", std::string("add")}}),
            reduced);
    }
  }

  // Brings a sum of this many terms of either sign back to about 1.
  Result Averaged(const Result& sum, const Shape& terms) {
    return Size(terms) < 10 ? sum : Scaled(sum, 1 / std::sqrt(Size(terms)));
  }

  Result Matmul(Value* x) {
    if (x->type.rank() < 2) return x;
    const bool on_left = Below(4) != 0;
    Shape shape = x->type.shape;
    const Expr depth = shape.end()[on_left ? -1 : -2];
    shape.resize(Below(2) == 0 ? 0 : shape.size() - 2);
    shape.insert(shape.end(), {depth, Dim()});
    if (!on_left) std::swap(shape.end()[-1], shape.end()[-2]);
    Value* other = Operand(shape);
    return Averaged(b_.Emit(ops::kMatmul, {on_left ? x : other, on_left ? other : x}), {depth});
  }

  // The chain that fusion takes for attention, along whichever axes.
  Result Attention(Value* x) {
    ABSL_ASSIGN_OR_RETURN(Value * scores, Matmul(x));
    if (Size(scores->type.shape) > kMostElements) return x;
    ABSL_ASSIGN_OR_RETURN(Value * weights, Reduce(scores, Below(scores->type.rank())));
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
    return Averaged(b_.Emit(ops::kConv, {x, Operand(filters)}, attrs), filter);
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
  return {.name = absl::StrCat("seed_", seed),
          .text = ir::Print(Generator(seed).Generate()),
          .runs = {{"n=5 m=19"}, {"n=1 m=2"}, {"n=0 m=1"}, {"n=3 m=0"}}};
}

}  // namespace heddle::conformance
