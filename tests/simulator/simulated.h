// For tests that run under with_simulator.sh.

#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "tests/vendor/double.h"

namespace heddle::simulator {

// A function of the simulator's, or of the vendors' libraries that it stands for.
template <typename Function>
Function* FindSimulated(const char* symbol) {
  const std::string file = std::string(std::getenv("HEDDLE_GPU_LIBRARY_PATH")) + "/libcuda.so.1";
  return reinterpret_cast<Function*>(dlsym(dlopen(file.c_str(), RTLD_NOW), symbol));
}

inline vendor::testing::Double& TheDouble() {
  return *FindSimulated<vendor::testing::Double*()>("heddle_vendor_double")();
}

}  // namespace heddle::simulator
