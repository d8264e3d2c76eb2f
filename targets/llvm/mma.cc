#include "targets/llvm/mma.h"

#include <utility>
#include <vector>

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Intrinsics.h"

namespace heddle::cpu {

llvm::Value* EmitMma(llvm::IRBuilder<>& builder, const loop::MatrixUnit& unit, llvm::Value* sums,
                     llvm::Value* a, llvm::Value* b) {
  namespace id = llvm::Intrinsic;
  const id::ID intrinsic = id::lookupIntrinsicID(unit.spelling);
  std::vector<llvm::Type*> overloads;
  if (id::isOverloaded(intrinsic)) {
    llvm::Type* type = b->getType();
    overloads = {sums->getType(),
                 unit.b.dtype == DType::kBF16 ? type->getWithNewType(builder.getBFloatTy()) : type};
  }
  llvm::Function* callee =
      id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(), intrinsic, overloads);

  // The instruction has a word of `a` in each lane.
  llvm::Type* operand = callee->getFunctionType()->params().back();
  a = builder.CreateVectorSplat(unit.n, builder.CreateBitCast(a, builder.getInt32Ty()));
  a = builder.CreateBitCast(a, operand);
  b = builder.CreateBitCast(b, operand);
  if (unit.takes_b_first) std::swap(a, b);
  if (unit.accumulates) return builder.CreateCall(callee, {sums, a, b});

  // LLVM would regroup a run of additions into trees, for which a tile has no registers left. An
  // empty statement of assembly hides each sum from it.
  llvm::FunctionType* identity = llvm::FunctionType::get(sums->getType(), {sums->getType()}, false);
  return builder.CreateCall(llvm::InlineAsm::get(identity, "", "=v,0", /*hasSideEffects=*/false),
                            {builder.CreateAdd(sums, builder.CreateCall(callee, {a, b}))});
}

}  // namespace heddle::cpu
