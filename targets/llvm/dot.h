#pragma once

#include "ir/kernel/loop.h"
#include "llvm/IR/IRBuilder.h"
#include "targets/llvm/cpu.h"

namespace heddle::cpu {

// Returns the new sums, given the values of the statement's three expressions. If the CPU has no
// instruction for it, this is plain vector arithmetic.
llvm::Value* EmitDot(llvm::IRBuilder<>& builder, const Cpu& cpu, const loop::VectorMma& dot,
                     llvm::Value* sums, llvm::Value* a, llvm::Value* b);

}  // namespace heddle::cpu
