#pragma once

#include "ir/kernel/loop.h"
#include "targets/llvm/cpu.h"

namespace llvm {
class Module;
}

namespace heddle::cpu {

// Adds `function` to `module`, with the signature runtime::KernelSignature.
void EmitFunction(const loop::Function& function, const Cpu& cpu, llvm::Module& module);

}  // namespace heddle::cpu
