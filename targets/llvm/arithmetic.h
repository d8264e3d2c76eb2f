// The LLVM IR of each arithmetic kind of expression. It must agree with ir/analysis/arithmetic.h.

#pragma once

#include <span>

#include "ir/expr.h"
#include "llvm/IR/IRBuilder.h"

namespace heddle::cpu {

// The type of a value in registers, where a bool is one bit and a 16-bit float an integer.
llvm::Type* TypeOf(llvm::LLVMContext& context, DType dtype, int lanes = 1);

// Computes `e` from the values of its operands. ExpandMath and ExpandHalves have left it alone.
llvm::Value* EmitArithmetic(llvm::IRBuilder<>& b, const ir::Expr& e,
                            std::span<llvm::Value* const> operands);

// u8(round(x) + zero) for 8 lanes of f32, by AVX2's saturating packs. LLVM would clamp the lanes,
// and then take four shuffles to narrow them.
llvm::Value* EmitPackedCodes(llvm::IRBuilder<>& b, llvm::Value* x, int zero);

}  // namespace heddle::cpu
