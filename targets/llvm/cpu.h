#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/device.h"
#include "passes/cpu/machine.h"

namespace llvm {
class Target;
}

namespace heddle::cpu {

// The CPU that code is generated for.
struct Cpu {
  std::string architecture;  // "x86_64" or "aarch64".
  std::string name;          // LLVM's. It guides instruction scheduling, and enables nothing.
  // All that the code may use. The runtime can check for each of these before it runs any.
  std::vector<std::string> features;
  Machine machine;
  const llvm::Target* backend = nullptr;
  bool emulates_amx = false;

  bool Has(std::string_view feature) const;
  std::string Triple() const { return architecture + "-unknown-linux-gnu"; }
};

// Reads the options of an `llvm` target:
//
//   arch=x86_64|aarch64   The default is this machine's.
//   cpu=NAME              An LLVM CPU name, such as x86-64-v3 or neoverse-n1. The default is
//                         "native" on this machine's architecture, and "generic" on the other.
//   test_schedules=NAME   Schedules as for this CPU, of either architecture, with plain loops in
//                         the place of its matrix units. It is private, for our tests.
//   test_amx=emulated     Uses AMX whatever the CPU, which the process must emulate.
absl::StatusOr<Cpu> FindCpu(const ir::Target& target);

}  // namespace heddle::cpu
