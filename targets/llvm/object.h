#pragma once

#include <span>
#include <string>

#include "ir/kernel/loop.h"
#include "targets/llvm/cpu.h"

namespace heddle::cpu {

// Compiles `functions` to a position-independent ELF object. Calls may run in parallel.
std::string CompileToObject(std::span<const loop::Function> functions, const Cpu& cpu);

}  // namespace heddle::cpu
