// Loads of vectors whose lanes are masked, or not adjacent. A gather instruction takes a cycle or
// more for each lane, so where the lanes lie close together, these load all between them and
// permute.

#pragma once

#include "llvm/IR/IRBuilder.h"
#include "targets/llvm/cpu.h"

namespace heddle::cpu {

// Lanes that `mask` turns off are zero, and touch no memory.
llvm::Value* EmitMaskedLoad(llvm::IRBuilder<>& b, const Cpu& cpu, llvm::Type* type,
                            llvm::Value* first, llvm::Value* mask);

// Lanes that `mask` turns off are zero, and memory is touched only between the others. It may be
// null.
llvm::Value* EmitStridedLoad(llvm::IRBuilder<>& b, const Cpu& cpu, llvm::FixedVectorType* type,
                             llvm::Value* first, int stride, llvm::Value* mask);

// Whether `cpu` can permute such a vector by indices that are data.
bool CanPermute(const Cpu& cpu, const llvm::FixedVectorType& type);

// Gathers base[offsets], where `mask` and the scalar `needed` hold. Finding how far apart the lanes
// are takes long, so the offsets and the mask should stay the same throughout the innermost loop.
llvm::Value* EmitNearGather(llvm::IRBuilder<>& b, llvm::FixedVectorType* type, llvm::Value* base,
                            llvm::Value* offsets, llvm::Value* mask, llvm::Value* needed);

}  // namespace heddle::cpu
