#include "targets/llvm/dot.h"

#include <string_view>
#include <utility>
#include <vector>

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace heddle::cpu {
namespace {

using enum DType;
using llvm::Value;
namespace id = llvm::Intrinsic;

struct Instruction {
  std::string_view feature;
  int lanes;
  DType a;
  DType b;
  id::ID intrinsic;
};

// vpmaddubsw is not here, because it saturates.
constexpr Instruction kInstructions[] = {
    {"avx512vnni", 16, kU8, kI8, id::x86_avx512_vpdpbusd_512},
    {"avx512vnni", 16, kI16, kI16, id::x86_avx512_vpdpwssd_512},
    {"avx512bf16", 16, kBF16, kBF16, id::x86_avx512bf16_dpbf16ps_512},
    {"avx512bw", 16, kI16, kI16, id::x86_avx512_pmaddw_d_512},
    {"avxvnni", 8, kU8, kI8, id::x86_avx512_vpdpbusd_256},
    {"avxvnni", 8, kI16, kI16, id::x86_avx512_vpdpwssd_256},
    {"avx2", 8, kI16, kI16, id::x86_avx2_pmadd_wd},
    {"sse2", 4, kI16, kI16, id::x86_sse2_pmadd_wd},
    {"dotprod", 4, kI8, kI8, id::aarch64_neon_sdot},
    {"bf16", 4, kBF16, kBF16, id::aarch64_neon_bfdot},
};

Value* Call(llvm::IRBuilder<>& builder, const Instruction& instruction, Value* sums, Value* a,
            Value* b) {
  std::vector<llvm::Type*> overloads;
  if (id::isOverloaded(instruction.intrinsic)) {
    llvm::Type* type = b->getType();
    overloads = {sums->getType(),
                 instruction.b == kBF16 ? type->getWithNewType(builder.getBFloatTy()) : type};
  }
  llvm::Function* callee = id::getOrInsertDeclaration(builder.GetInsertBlock()->getModule(),
                                                      instruction.intrinsic, overloads);
  llvm::Type* factor = callee->getFunctionType()->params().back();
  a = builder.CreateBitCast(a, factor);
  b = builder.CreateBitCast(b, factor);
  if (callee->arg_size() == 3) return builder.CreateCall(callee, {sums, a, b});
  // LLVM would regroup a run of additions into trees, for which a tile has no registers left. An
  // empty statement of assembly hides each sum from it.
  llvm::FunctionType* identity = llvm::FunctionType::get(sums->getType(), {sums->getType()}, false);
  return builder.CreateCall(llvm::InlineAsm::get(identity, "", "=v,0", /*hasSideEffects=*/false),
                            {builder.CreateAdd(sums, builder.CreateCall(callee, {a, b}))});
}

// Element `place` of each lane's group, in the type of the sums.
Value* Widen(llvm::IRBuilder<>& builder, DType dtype, Value* groups, int place, Value* sums) {
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(sums->getType())->getNumElements();
  Value* part = builder.CreateShuffleVector(
      groups, llvm::createStrideMask(place, 32 / BitWidth(dtype), lanes));
  part = builder.CreateIntCast(part, sums->getType()->getWithNewType(builder.getInt32Ty()),
                               IsSigned(dtype));
  return dtype == kBF16 ? builder.CreateBitCast(builder.CreateShl(part, 16), sums->getType())
                        : part;
}

}  // namespace

Value* EmitDot(llvm::IRBuilder<>& builder, const Cpu& cpu, const loop::VectorMma& dot, Value* sums,
               Value* a, Value* b) {
  const int lanes = dot.sums.lanes();
  Value* word = builder.CreateBitCast(a, builder.getInt32Ty());
  a = builder.CreateBitCast(builder.CreateVectorSplat(lanes, word), b->getType());
  const std::pair types = {dot.a.dtype(), dot.b.dtype()};
  for (const Instruction& instruction : kInstructions) {
    if (instruction.lanes != lanes || !cpu.Has(instruction.feature)) continue;
    if (types == std::pair(instruction.a, instruction.b))
      return Call(builder, instruction, sums, a, b);
    if (types == std::pair(instruction.b, instruction.a))
      return Call(builder, instruction, sums, b, a);
  }
  for (int place = 0; place < dot.a.lanes(); ++place) {
    Value* x = Widen(builder, types.first, a, place, sums);
    Value* y = Widen(builder, types.second, b, place, sums);
    sums = types.first == kBF16 ? builder.CreateFAdd(sums, builder.CreateFMul(x, y))
                                : builder.CreateAdd(sums, builder.CreateMul(x, y));
  }
  return sums;
}

}  // namespace heddle::cpu
