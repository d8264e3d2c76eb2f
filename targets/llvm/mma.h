#pragma once

#include "ir/kernel/matrix_unit.h"
#include "llvm/IR/IRBuilder.h"

namespace heddle::cpu {

// Calls the intrinsic of a unit that works in vector registers, and returns the new sums.
llvm::Value* EmitMma(llvm::IRBuilder<>& builder, const loop::MatrixUnit& unit, llvm::Value* sums,
                     llvm::Value* a, llvm::Value* b);

// Emits AMX's instructions. Tiles 0 to 3 hold the sums, 4 and 5 rows of `a`, and 6 and 7 columns of
// `b`. Only these touch them, so they are configured once for all of a thread's tasks.
class Amx {
 public:
  // The first element of an operand, and the bytes between its runs.
  struct Operand {
    llvm::Value* first;
    llvm::Value* stride;
  };

  explicit Amx(llvm::IRBuilder<>& builder) : b_(builder) {}

  void Configure();
  void Multiply(const loop::MatrixUnit& unit, const Operand& a, const Operand& b);
  void Drain(llvm::Value* place);
  void Release();

 private:
  void Call(std::string_view intrinsic, llvm::ArrayRef<llvm::Value*> arguments);

  llvm::IRBuilder<>& b_;
};

}  // namespace heddle::cpu
