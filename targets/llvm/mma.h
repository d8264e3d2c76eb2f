#pragma once

#include "ir/kernel/matrix_unit.h"
#include "llvm/IR/IRBuilder.h"

namespace heddle::cpu {

// Calls the intrinsic of a unit that works in vector registers, and returns the new sums.
llvm::Value* EmitMma(llvm::IRBuilder<>& builder, const loop::MatrixUnit& unit, llvm::Value* sums,
                     llvm::Value* a, llvm::Value* b);

}  // namespace heddle::cpu
