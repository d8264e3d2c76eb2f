#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace heddle::simulator::amdgpu {

// One call of an intrinsic, whose operands and result are in memory.
struct Call {
  template <typename T>
  T Get(int operand) const {
    T value;
    std::memcpy(&value, operands[operand], sizeof(value));
    return value;
  }
  template <typename T>
  void Return(T value) const {
    std::memcpy(result, &value, sizeof(value));
  }

  void* const* operands;
  void* result;
  uintptr_t site;
  int64_t wave_size;
};

using Intrinsic = void (*)(const Call&);

// Takes what follows "llvm.amdgcn.". Returns null for one that the simulator lacks.
Intrinsic FindIntrinsic(std::string_view name);

}  // namespace heddle::simulator::amdgpu
