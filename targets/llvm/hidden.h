#pragma once

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"

namespace heddle::cpu {

// Passes `value` through an empty statement of assembly, in a register that `constraint` names, so
// that LLVM knows nothing of it. Statements that have side effects stay in their order.
inline llvm::Value* Hidden(llvm::IRBuilder<>& builder, llvm::Value* value, const char* constraint,
                           bool has_side_effects = false) {
  llvm::FunctionType* identity =
      llvm::FunctionType::get(value->getType(), {value->getType()}, false);
  llvm::CallInst* call =
      builder.CreateCall(llvm::InlineAsm::get(identity, "", constraint, has_side_effects), {value});
  call->setDoesNotThrow();
  call->addFnAttr(llvm::Attribute::WillReturn);
  has_side_effects ? call->setOnlyAccessesInaccessibleMemory() : call->setDoesNotAccessMemory();
  return call;
}

}  // namespace heddle::cpu
