#include "passes/simplify/integer_sums.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/ops.h"
#include "passes/simplify/dequantized.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Expr;
using ir::Keep;
using ir::Node;
using ir::Shape;
using ir::Value;

// The axes, of a tensor of this rank, along which a parameter that broadcasts to it varies.
std::vector<int> VaryingAxes(const Value* parameter, int rank) {
  std::vector<int> axes;
  for (int i = 0; parameter && i < parameter->type.rank(); ++i) {
    if (parameter->type.shape[i] != 1) axes.push_back(rank - parameter->type.rank() + i);
  }
  return axes;
}

// A parameter that varies along one axis at most, as one for `axis` of a tensor of this rank.
ir::Result Along(Value* parameter, int axis, int rank, Builder& b) {
  Shape shape;
  if (const Expr size = parameter->type.size(); size != 1) {
    shape.assign(rank - axis, 1);
    shape[0] = size;
  }
  if (shape == parameter->type.shape) return parameter;
  return b.Emit(ops::kReshape, {parameter}, {{"shape", shape}});
}

// The axis of a transpose's or reshape's result that `axis` of its operand becomes, if one does.
std::optional<int> Follow(const Node& node, int axis) {
  if (node.op == &ops::kTranspose) {
    const auto& perm = node.attrs.Get<ir::Ints>("perm");
    return std::ranges::find(perm, axis) - perm.begin();
  }
  const std::span<const Expr> from = node.operands[0]->type.shape;
  const std::span<const Expr> to = node.result()->type.shape;
  for (int i = 0; node.op == &ops::kReshape && i < std::ssize(to); ++i) {
    if (to[i] == from[axis] &&
        CanProve(Eq(Product(to.subspan(i + 1)), Product(from.subspan(axis + 1))))) {
      return i;
    }
  }
  return std::nullopt;
}

bool Combines(const Node& node, std::string_view combiner) {
  return (node.op == &ops::kReduce || node.op == &ops::kPool) &&
         node.attrs.Get<std::string>("combiner") == combiner;
}

// The maximum of no floats is -infinity, which no code stands for.
bool AlwaysHasElements(const Node& node) {
  const Shape& shape = node.operands[0]->type.shape;
  if (node.op == &ops::kReduce) {
    return std::ranges::all_of(node.attrs.Get<ir::Ints>("axes"),
                               [&](int64_t axis) { return CanProve(Lt(0, shape[axis])); });
  }
  const auto& window = node.attrs.Get<ir::Ints>("window");
  for (size_t i = 0; i < window.size(); ++i) {
    const Expr padding =
        Max(node.attrs.Get<ir::Exprs>("before")[i], node.attrs.Get<ir::Exprs>("after")[i]);
    const bool dense = node.attrs.Get<ir::Ints>("dilations")[i] == 1;
    if (!CanProve(Lt(padding, dense ? window[i] : 1))) return false;
  }
  return true;
}

// Whether each element of the result is an element of an operand, and the same one whether those
// are codes or what they stand for.
bool PicksElements(const Node& node, const Dequantized& x) {
  for (const ir::OpDef* op :
       {&ops::kReshape, &ops::kTranspose, &ops::kSlice, &ops::kGather, &ops::kConcat}) {
    if (node.op == op) return true;
  }
  const Tensor* scale = x.scale ? AsConstant(x.scale) : nullptr;
  const bool increases = !x.scale || (scale && scale->size() == 1 && scale->FloatAt(0) > 0);
  return Combines(node, "max") && increases && !IsNarrow(x.codes->type.dtype) &&
         AlwaysHasElements(node);
}

// What a sum of products looks like from one of its operands.
struct Term {
  int axis = -1;         // The one that a scale may vary along.
  int result_axis = -1;  // What that becomes.
};
struct Sum {
  Expr length;
  std::vector<Term> operands;
};

std::optional<Sum> SumOf(const Node& node) {
  const ir::Type& x = node.operands[0]->type;
  const int rank = node.result()->type.rank();
  if (node.op == &ops::kMatmul) {
    const int right_rank = node.operands[1]->type.rank();
    return Sum{x.shape.back(), {{x.rank() - 2, rank - 2}, {right_rank - 1, rank - 1}}};
  }
  if (node.op == &ops::kConv)
    return Sum{Product(std::span(node.operands[1]->type.shape).subspan(1)), {{0, 0}, {0, 1}}};
  if (!Combines(node, "add")) return std::nullopt;
  Expr length = 1;
  const bool pools = node.op == &ops::kPool;
  for (const int64_t i : node.attrs.Get<ir::Ints>(pools ? "window" : "axes"))
    length = length * (pools ? Expr(i) : x.shape[i]);
  return Sum{length, {Term{}}};
}

}  // namespace

ir::Replacement MoveCodes(const Node& node, Builder& b) {
  if (!node.op->is_pure() || node.operands.empty()) return Keep();
  std::optional<Dequantized> x = Dequantized::Match(node.operands[0]);
  if (!x || !PicksElements(node, *x)) return Keep();

  std::vector<ir::Result> operands(node.operands.begin(), node.operands.end());
  for (size_t i = 0; i < (node.op == &ops::kConcat ? operands.size() : 1); ++i) {
    const std::optional<Dequantized> part = Dequantized::Match(node.operands[i]);
    if (!part || !part->HasParametersOf(*x)) return Keep();
    operands[i] = part->codes;
  }
  for (Value** parameter : {&x->zero, &x->scale}) {
    if (!*parameter) continue;
    const std::vector<int> axes = VaryingAxes(*parameter, x->codes->type.rank());
    const std::optional<int> axis = axes.empty() ? 0 : Follow(node, axes[0]);
    if (axes.size() > 1 || !axis) return Keep();
    if (!axes.empty() && (*parameter)->type.size() != x->codes->type.shape[axes[0]]) return Keep();
    ABSL_ASSIGN_OR_RETURN(*parameter, Along(*parameter, *axis, node.result()->type.rank(), b));
  }
  ABSL_ASSIGN_OR_RETURN(x->codes, b.Emit(*node.op, operands, node.attrs));
  return ir::ReplaceWith(x->Emit(b));
}

ir::Replacement SumCodes(const Node& node, Builder& b) {
  if (!node.op->is_pure() || node.operands.empty()) return Keep();
  const std::optional<Sum> sum = SumOf(node);
  if (!sum) return Keep();

  std::vector<Dequantized> factors;
  int64_t largest_term = 1;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const std::optional<Dequantized> x = Dequantized::Match(node.operands[i]);
    if (!x) return Keep();
    for (const int axis : VaryingAxes(x->scale, x->codes->type.rank())) {
      if (axis != sum->operands[i].axis) return Keep();
    }
    largest_term *= (1 << BitWidth(x->codes->type.dtype)) - 1;
    factors.push_back(*x);
  }
  if (!CanProve(Le(sum->length, std::numeric_limits<int32_t>::max() / largest_term))) return Keep();

  std::vector<ir::Result> centered;
  std::optional<ir::Result> scale;
  for (size_t i = 0; i < factors.size(); ++i) {
    centered.push_back(factors[i].Centered(DType::kI32, b));
    if (!factors[i].scale) continue;
    const ir::Result own =
        Along(factors[i].scale, sum->operands[i].result_axis, node.result()->type.rank(), b);
    scale = scale ? b.Emit(ops::kMul, {*scale, own}) : own;
  }
  const ir::Result total =
      b.Emit(ops::kCast, {b.Emit(*node.op, centered, node.attrs)}, {{"to", DType::kF32}});
  return ir::ReplaceWith(scale ? b.Emit(ops::kMul, {total, *scale}) : total);
}

ir::Replacement ShareZeroPoint(const Node& node, Builder& b) {
  if (node.op != &ops::kSub || node.operands[0]->type != node.result()->type) return Keep();
  const Tensor* zeros = AsConstant(node.operands[1]);
  if (!zeros || zeros->size() < 2 || !WidenedCodes(node.operands[0])) return Keep();
  // All elements are alike if the bytes equal themselves, shifted by one element.
  const std::span<const std::byte> bytes(zeros->data(), zeros->bytes());
  const int64_t width = ByteSize(zeros->dtype(), 1);
  if (!std::equal(bytes.begin() + width, bytes.end(), bytes.begin())) return Keep();
  return ir::ReplaceWith(
      b.Emit(ops::kSub, {node.operands[0], b.Constant({zeros->dtype(), {}, zeros->storage()})}));
}

}  // namespace heddle::passes
