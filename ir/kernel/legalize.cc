#include "ir/kernel/legalize.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/expr_walk.h"
#include "ir/kernel/narrow_cast.h"
#include "ir/transforms/te_rewrite.h"

namespace heddle::te {
namespace {

using ir::ExprKind;

// The type that stands for `dtype`. For a narrow one, it holds a code (ir/kernel/narrow_cast.h). A
// string's handle is no i64, which the index rules would take never to overflow.
DType StandIn(DType dtype) {
  return IsNarrow(dtype) ? DType::kU8 : dtype == DType::kString ? DType::kU64 : dtype;
}

bool IsLegal(DType dtype) { return StandIn(dtype) == dtype; }

bool IsLegal(const Program& program) {
  std::vector<Expr> bodies;
  for (const Tensor& compute : Computes(program.outputs)) bodies.push_back(compute.body());
  const auto is_legal = [](const auto& x) { return IsLegal(x.dtype()); };
  return std::ranges::all_of(program.inputs, is_legal) &&
         std::ranges::all_of(ir::PostOrder(bodies), is_legal);
}

// Where the elements of a tensor lie in its bytes, if several share one.
class Packing {
 public:
  explicit Packing(const Tensor& tensor)
      : bits_(BitWidth(tensor.dtype())), per_byte_(8 / bits_), shape_(tensor.shape()) {
    // Schedules do better with the tensor's own axes, which can stay if its rows are whole bytes.
    if (!shape_.empty() && ir::CanProve(Eq(FloorMod(shape_.back(), per_byte_), 0))) {
      kept_ = std::ssize(shape_) - 1;
    }
    run_ = {shape_.begin() + kept_, shape_.end()};
  }

  static bool IsNeeded(const Tensor& tensor) { return BitWidth(tensor.dtype()) < 8; }

  Shape ByteShape() const {
    Shape shape(shape_.begin(), shape_.begin() + kept_);
    shape.push_back(ir::Simplify(CeilDiv(ir::Product(run_), per_byte_)));
    return shape;
  }

  // The code of an element.
  Expr Read(const Tensor& bytes, std::vector<Expr> indices) const {
    const Expr position = ir::FlattenIndex(std::span(indices).subspan(kept_), run_);
    indices.resize(kept_);
    indices.push_back(FloorDiv(position, per_byte_));
    // CPUs can shift each 32-bit lane of a vector by its own count, but not each byte.
    const Expr shifted =
        Make(ExprKind::kShr, {Cast(DType::kU32, bytes(std::move(indices))),
                              Cast(DType::kU32, FloorMod(position, per_byte_) * bits_)});
    return Cast(DType::kU8, And(shifted, ir::Int(DType::kU32, (1 << bits_) - 1)));
  }

  // The bytes of a compute of codes. Each is computed whole, so no two threads write to one.
  Tensor Pack(const Tensor& codes) const {
    const Expr length = ir::Simplify(ir::Product(run_));
    return Compute(codes.label(), ByteShape(), [&](Indices i) {
      Expr byte = ir::Int(DType::kU8, 0);
      if (length == 0) return byte;
      for (int slot = 0; slot < per_byte_; ++slot) {
        const Expr position = i.back() * per_byte_ + slot;
        std::vector<Expr> element(i.begin(), i.end() - 1);
        for (Expr& index : ir::UnflattenIndex(position, run_)) element.push_back(std::move(index));
        const Expr code = codes.is_reduction() ? codes(element) : ExpandRead(codes(element));
        const Expr placed = Make(ExprKind::kShl, {code, ir::Int(DType::kU8, slot * bits_)});
        const Expr exists = slot == 0 || kept_ > 0 ? ir::Bool(true) : Lt(position, length);
        byte = Or(byte, If(exists, placed, ir::Int(DType::kU8, 0)));
      }
      return byte;
    });
  }

 private:
  int bits_;
  int per_byte_;
  Shape shape_;
  int64_t kept_ = 0;  // The leading axes that the bytes have too.
  Shape run_;         // The others, whose elements are packed end to end.
};

Expr StandInConstant(const Expr& constant) {
  const DType dtype = constant.dtype();
  if (dtype == DType::kString) return ir::Int(StandIn(dtype), *constant.AsInt());
  uint8_t code = 0;
  IsFloat(dtype) ? StoreFloat(dtype, &code, 0, *constant.AsFloat())
                 : StoreInt(dtype, &code, 0, *constant.AsInt());
  return ir::Int(DType::kU8, code);
}

// Only inputs and outputs are packed. The computes between them hold a code per byte.
class Legalizer {
 public:
  Program Run(const Program& program) && {
    Program legal = {.requirements = program.requirements};
    for (const Tensor& input : program.inputs) {
      const Shape shape = Packing::IsNeeded(input) ? Packing(input).ByteShape() : input.shape();
      legal.inputs.push_back(Placeholder(input.name(), StandIn(input.dtype()), shape));
      tensors_[input] = legal.inputs.back();
    }
    for (const Tensor& compute : Computes(program.outputs)) AddCompute(compute);
    for (const Tensor& output : program.outputs) {
      const Tensor& plain = tensors_.at(output);
      legal.outputs.push_back(Packing::IsNeeded(output) ? Packing(output).Pack(plain) : plain);
    }
    return legal;
  }

 private:
  void AddCompute(const Tensor& compute) {
    if (tensors_.contains(compute)) return;
    if (!compute.is_reduction()) {
      tensors_[compute] = Compute(compute.label(), compute.axes(), {Rewrite(compute.body())})[0];
      return;
    }
    // The components of a reduction stay the outputs of one compute.
    std::vector<Expr> bodies;
    for (const Expr& body : compute.op()->bodies) bodies.push_back(Rewrite(body));
    for (const Tensor& output : Compute(compute.label(), compute.axes(), std::move(bodies))) {
      tensors_[Tensor(compute.op(), output.output())] = output;
    }
  }

  // Unlike ir::Rewrite, this changes types, so each node must be seen with its old operands too.
  Expr Rewrite(const Expr& root) {
    for (const Expr& e : ir::PostOrder(root)) {
      if (exprs_.contains(e)) continue;
      std::vector<Expr> operands;
      for (const Expr& operand : e.operands()) operands.push_back(exprs_.at(operand));
      Expr legal = RewriteNode(e, std::move(operands));
      exprs_.emplace(e, std::move(legal));
    }
    return exprs_.at(root);
  }

  Expr RewriteNode(const Expr& e, std::vector<Expr> operands) const {
    const DType dtype = e.dtype();
    switch (e.kind()) {
      case ExprKind::kInt:
      case ExprKind::kFloat:
        return IsLegal(dtype) ? e : StandInConstant(e);
      case ExprKind::kVar:
        return IsLegal(dtype) ? e : ir::Var(e.text(), StandIn(dtype));
      case ExprKind::kFail:
        return ir::Fail(StandIn(dtype), e.text());
      case ExprKind::kBitcast:
        return Bitcast(StandIn(dtype), operands[0]);
      case ExprKind::kCast: {
        const DType from = e.operand(0).dtype();
        const Expr value = IsNarrow(from) ? DecodeNarrow(from, operands[0]) : operands[0];
        return IsNarrow(dtype) ? EncodeNarrow(dtype, value) : Cast(StandIn(dtype), value);
      }
      case ExprKind::kRead: {
        const Tensor tensor = Tensor::ReadBy(e);
        const Tensor& legal = tensors_.at(tensor);
        return tensor.is_placeholder() && Packing::IsNeeded(tensor)
                   ? Packing(tensor).Read(legal, std::move(operands))
                   : legal(std::move(operands));
      }
      case ExprKind::kReduce:  // Rebuilt from its parts, since its type may have changed.
        return Reduction::Of(WithOperands(e, std::move(operands)))
            .Component(Reduction::ComponentOf(e));
      default:
        return WithOperands(e, std::move(operands));
    }
  }

  absl::flat_hash_map<Tensor, Tensor> tensors_;
  ir::ExprMap exprs_;
};

}  // namespace

Program Legalize(const Program& program) {
  return IsLegal(program) ? program : Legalizer().Run(program);
}

}  // namespace heddle::te
