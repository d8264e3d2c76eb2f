// libsimulator.so stands in for NVIDIA's and AMD's run-time libraries, and runs GPU code on the
// CPU. It passes each compilation on to the real NVRTC or hipRTC, and gives back PTX or optimised
// bitcode in the place of machine code. with_simulator.sh runs a program under it.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

namespace heddle::simulator {

// Comes ahead of the code in an image.
struct ImageHeader {
  std::array<char, 7> magic = {'s', 'i', 'm', 'u', 'l', 'a', 't'};
  bool is_ptx = false;
  uint64_t bytes = 0;
};

// A context with this many guard bytes has every access to them reported, reads too.
inline constexpr size_t kGuardBytes = 256;

// If a test sets this, it edits each source ahead of its compiler.
extern "C" std::function<void(std::string&)>* heddle_simulator_edit();

}  // namespace heddle::simulator
