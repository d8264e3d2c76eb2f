#include "targets/llvm/arithmetic.h"

#include <cmath>
#include <string>

#include "glog/logging.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace heddle::cpu {
namespace {

using enum ir::ExprKind;
using Builder = llvm::IRBuilder<>;
using Operands = std::span<llvm::Value* const>;
using llvm::Value;

Value* Int(Value* like, int64_t value) {
  return llvm::ConstantInt::getSigned(like->getType(), value);
}

Value* EmitSaturatingCast(Builder& b, DType to, llvm::Type* type, Value* x) {
  // On x86, LLVM's saturating intrinsics take a lane at a time.
  if (BitWidth(to) > 16) {
    const auto integer = [&](const ir::Expr& value) {
      return llvm::ConstantInt::get(type, *value.AsInt(), IsSigned(to));
    };
    const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
    const double end = std::ldexp(1, BitWidth(to) - IsSigned(to));
    Value* low = integer(ir::Lowest(to));
    if (IsSigned(to))
      low = b.CreateSelect(b.CreateFCmpORD(x, x), low, llvm::Constant::getNullValue(type));
    Value* result = IsSigned(to) ? b.CreateFPToSI(x, type) : b.CreateFPToUI(x, type);
    result = b.CreateSelect(b.CreateFCmpOGT(x, real(IsSigned(to) ? -end : 0)), result, low);
    return b.CreateSelect(b.CreateFCmpOGE(x, real(end)), integer(ir::Highest(to)), result);
  }
  const auto number = [&](const ir::Expr& value) {
    return llvm::ConstantFP::get(x->getType(), static_cast<double>(*value.AsInt()));
  };
  Value* low = number(ir::Lowest(to));
  Value* high = number(ir::Highest(to));
  if (IsSigned(to)) x = b.CreateSelect(b.CreateFCmpORD(x, x), x, number(0));
  x = b.CreateSelect(b.CreateFCmpOGT(x, low), x, low);
  x = b.CreateSelect(b.CreateFCmpOLT(x, high), x, high);
  return b.CreateTrunc(b.CreateFPToSI(x, type->getWithNewType(b.getInt32Ty())), type);
}

Value* EmitCast(Builder& b, DType from, DType to, llvm::Type* type, Value* x) {
  if (to == DType::kBool) {
    Value* zero = llvm::Constant::getNullValue(x->getType());
    return IsFloat(from) ? b.CreateFCmpUNE(x, zero) : b.CreateICmpNE(x, zero);
  }
  llvm::Type* half = type->getWithNewType(b.getHalfTy());
  if (from == DType::kF16) return b.CreateFPExt(b.CreateBitCast(x, half), type);
  if (to == DType::kF16) return b.CreateBitCast(b.CreateFPTrunc(x, half), type);
  if (IsFloat(from) && IsFloat(to)) return b.CreateFPCast(x, type);
  if (IsFloat(from)) return EmitSaturatingCast(b, to, type, x);
  if (IsFloat(to)) return IsSigned(from) ? b.CreateSIToFP(x, type) : b.CreateUIToFP(x, type);
  return b.CreateIntCast(x, type, IsSigned(from));
}

// Calls the C library's function once per lane.
Value* EmitLibraryCall(Builder& b, const ir::Expr& e, Operands operands) {
  llvm::Type* scalar = operands[0]->getType()->getScalarType();
  const std::string name = std::string(ir::Name(e.kind())) + (e.dtype() == DType::kF32 ? "f" : "");
  const llvm::FunctionCallee callee = b.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(scalar, std::vector(operands.size(), scalar), false));
  const auto call = [&](llvm::ArrayRef<Value*> arguments) {
    llvm::CallInst* result = b.CreateCall(callee, arguments);
    result->setDoesNotAccessMemory();
    return result;
  };
  if (e.lanes() == 1) return call({operands.data(), operands.size()});
  Value* result = llvm::PoisonValue::get(operands[0]->getType());
  for (int lane = 0; lane < e.lanes(); ++lane) {
    std::vector<Value*> arguments;
    for (Value* operand : operands) arguments.push_back(b.CreateExtractElement(operand, lane));
    result = b.CreateInsertElement(result, call(arguments), lane);
  }
  return result;
}

// `y` is returned when either is NaN, which is what one x86 instruction does. Only `x` needs a
// test.
Value* EmitFloatMinMax(Builder& b, bool is_max, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(y)) std::swap(x, y);
  Value* result = b.CreateSelect(is_max ? b.CreateFCmpOGT(x, y) : b.CreateFCmpOLT(x, y), x, y);
  if (!x->getType()->isVectorTy()) return b.CreateSelect(b.CreateFCmpUNO(x, x), x, result);
  // A lane with all its bits set is NaN, and setting them is cheaper than a blend.
  llvm::Type* bits = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(x->getType()));
  Value* is_nan = b.CreateSExt(b.CreateFCmpUNO(x, x), bits);
  return b.CreateBitCast(b.CreateOr(b.CreateBitCast(result, bits), is_nan), x->getType());
}

Value* EmitFloat(Builder& b, const ir::Expr& e, Operands operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  switch (e.kind()) {  // clang-format off
    case kNeg: return b.CreateFNeg(x);
    case kAbs: return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    case kFloor: return b.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x);
    case kCeil: return b.CreateUnaryIntrinsic(llvm::Intrinsic::ceil, x);
    case kRound: return b.CreateUnaryIntrinsic(llvm::Intrinsic::nearbyint, x);
    case kSqrt: return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
    case kAdd: return b.CreateFAdd(x, y);
    case kSub: return b.CreateFSub(x, y);
    case kMul: return b.CreateFMul(x, y);
    case kDiv: return b.CreateFDiv(x, y);
    case kRem: return b.CreateFRem(x, y);
    case kMin: case kMax: return EmitFloatMinMax(b, e.is(kMax), x, y);
    case kEq: return b.CreateFCmpOEQ(x, y);
    case kLt: return b.CreateFCmpOLT(x, y);
    case kLe: return b.CreateFCmpOLE(x, y);
    case kFma: return b.CreateIntrinsic(x->getType(), llvm::Intrinsic::fmuladd, {x, operands[1], y});
    default: return EmitLibraryCall(b, e, operands);
  }  // clang-format on
}

// The divisors that trap, 0 and -1, are replaced by 1 and their results put in afterwards.
Value* EmitDivision(Builder& b, bool is_remainder, bool is_signed, Value* x, Value* y) {
  Value* by_zero = b.CreateICmpEQ(y, Int(y, 0));
  Value* negates = is_signed ? b.CreateICmpEQ(y, Int(y, -1)) : by_zero;
  Value* divisor = b.CreateSelect(b.CreateOr(by_zero, negates), Int(y, 1), y);
  if (is_remainder) return is_signed ? b.CreateSRem(x, divisor) : b.CreateURem(x, divisor);
  Value* quotient = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  return b.CreateSelect(by_zero, Int(x, 0), b.CreateSelect(negates, b.CreateNeg(x), quotient));
}

// For negative x, floor(x / y) is ~(~x / y).
Value* EmitFloorDiv(Builder& b, Value* x, Value* y) {
  Value* divisor = b.CreateSelect(b.CreateICmpSGT(y, Int(y, 0)), y, Int(y, 1));
  Value* sign = b.CreateAShr(x, 63);
  return b.CreateXor(b.CreateUDiv(b.CreateXor(x, sign), divisor), sign);
}

Value* EmitShift(Builder& b, bool left, bool is_signed, Value* x, Value* y) {
  const int bits = static_cast<int>(x->getType()->getScalarSizeInBits());
  Value* fits = b.CreateICmpULT(y, Int(y, bits));
  if (!left && is_signed) return b.CreateAShr(x, b.CreateSelect(fits, y, Int(y, bits - 1)));
  return b.CreateSelect(fits, left ? b.CreateShl(x, y) : b.CreateLShr(x, y), Int(x, 0));
}

Value* EmitInteger(Builder& b, const ir::Expr& e, Operands operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  const bool is_signed = IsSigned(e.operand(0).dtype());
  const auto less = [&] { return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y); };
  switch (e.kind()) {  // clang-format off
    case kNot: return b.CreateNot(x);
    case kNeg: return b.CreateNeg(x);
    case kAbs: return is_signed ? b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse()) : x;
    case kAdd: return b.CreateAdd(x, y);
    case kSub: return b.CreateSub(x, y);
    case kMul: return b.CreateMul(x, y);
    case kFma: return b.CreateAdd(b.CreateMul(x, operands[1]), y);
    case kDiv: case kRem: return EmitDivision(b, e.is(kRem), is_signed, x, y);
    case kFloorDiv: return EmitFloorDiv(b, x, y);
    case kFloorMod: return b.CreateSub(x, b.CreateMul(EmitFloorDiv(b, x, y), y));
    case kMin: return b.CreateSelect(less(), x, y);
    case kMax: return b.CreateSelect(less(), y, x);
    case kAnd: return b.CreateAnd(x, y);
    case kOr: return b.CreateOr(x, y);
    case kXor: return b.CreateXor(x, y);
    case kShl: case kShr: return EmitShift(b, e.is(kShl), is_signed, x, y);
    case kEq: return b.CreateICmpEQ(x, y);
    case kLt: return less();
    case kLe: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    default: LOG(FATAL) << "no integer code for " << ir::Name(e.kind());
  }  // clang-format on
}

llvm::Type* ScalarType(llvm::LLVMContext& context, DType dtype) {
  switch (dtype) {  // clang-format off
    case DType::kBool: return llvm::Type::getInt1Ty(context);
    case DType::kF32: return llvm::Type::getFloatTy(context);
    case DType::kF64: return llvm::Type::getDoubleTy(context);
    default: return llvm::Type::getIntNTy(context, BitWidth(dtype));
  }  // clang-format on
}

}  // namespace

llvm::Type* TypeOf(llvm::LLVMContext& context, DType dtype, int lanes) {
  llvm::Type* scalar = ScalarType(context, dtype);
  return lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, lanes);
}

Value* EmitArithmetic(Builder& b, const ir::Expr& e, Operands operands) {
  llvm::Type* type = TypeOf(b.getContext(), e.dtype(), e.lanes());
  const DType from = e.operand(0).dtype();
  if (e.is(kCast)) return EmitCast(b, from, e.dtype(), type, operands[0]);
  if (e.is(kBitcast)) return b.CreateBitCast(operands[0], type);
  if (e.is(kSelect) || e.is(kIf)) return b.CreateSelect(operands[0], operands[1], operands[2]);
  return IsFloat(from) ? EmitFloat(b, e, operands) : EmitInteger(b, e, operands);
}

Value* EmitPackedCodes(Builder& b, Value* x, int zero) {
  namespace id = llvm::Intrinsic;
  // NaN passes this, and like any float that is out of range it becomes the least i32.
  Value* large = llvm::ConstantFP::get(x->getType(), INT16_MAX);
  Value* words = b.CreateIntrinsic(id::x86_avx_cvt_ps2dq_256,
                                   {b.CreateSelect(b.CreateFCmpOLT(large, x), large, x)});
  Value* halves = b.CreateIntrinsic(
      id::x86_sse2_packssdw_128,
      {b.CreateShuffleVector(words, {0, 1, 2, 3}), b.CreateShuffleVector(words, {4, 5, 6, 7})});
  halves = b.CreateBinaryIntrinsic(id::sadd_sat, halves,
                                   llvm::ConstantInt::getSigned(halves->getType(), zero));
  return b.CreateShuffleVector(b.CreateIntrinsic(id::x86_sse2_packuswb_128, {halves, halves}),
                               {0, 1, 2, 3, 4, 5, 6, 7});
}

}  // namespace heddle::cpu
