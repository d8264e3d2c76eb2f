#include "targets/llvm/cpu.h"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/TargetParser/Host.h"
#include "runtime/host/cpu_features.h"
#include "targets/llvm/globals.h"

namespace heddle::cpu {
namespace {

absl::StatusOr<std::vector<std::string>> FeaturesOf(const Cpu& cpu) {
  const auto describe = [&](const std::string& name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        cpu.backend->createMCSubtargetInfo(cpu.Triple(), name, ""));
  };
  const auto unknown = [&] {
    return absl::InvalidArgumentError(
        absl::StrCat("LLVM knows no ", cpu.architecture, " CPU \"", cpu.name, "\". Try ",
                     cpu.architecture == "x86_64" ? "x86-64-v3 or x86-64-v4, or add arch=aarch64."
                                                  : "neoverse-n1 or generic, or add arch=x86_64."));
  };
  if (!describe("")->isCPUStringValid(cpu.name)) return unknown();
  const auto info = describe(cpu.name);
  if (cpu.architecture == "x86_64" && !info->checkFeatures("+64bit")) return unknown();
  std::vector<std::string> features = runtime::CheckableCpuFeatures(cpu.architecture);
  std::erase_if(features,
                [&](const std::string& feature) { return !info->checkFeatures("+" + feature); });
  return features;
}

// vdpbf16ps gains on Zen. In LLVM's model of Sapphire Rapids it takes two cycles, which is no less
// than the two multiply-adds that it replaces.
bool IsSlowerThanWidening(const loop::MatrixUnit& unit, const Cpu& cpu) {
  const bool is_amd = cpu.Has("sse4a");
  return unit.feature == "avx512bf16" && !is_amd;
}

Machine MachineOf(const Cpu& cpu) {
  Machine machine;
  // Arm loads the operands of two steps at once, and joins two rows in registers.
  if (cpu.Has("neon")) machine = {.registers = 32, .registers_beside_units = 5};
  if (cpu.Has("avx")) machine = {.vector_bytes = 32};
  if (cpu.Has("avx512f")) machine = {.vector_bytes = 64, .registers = 32, .l2_bytes = 1 << 20};
  for (const loop::MatrixUnit& unit : loop::MatrixUnits()) {
    if (!cpu.Has(unit.feature) || IsSlowerThanWidening(unit, cpu)) continue;
    if (unit.holds_sums) machine.tile_units.push_back(&unit);
    if (unit.m * unit.n != machine.Lanes(unit.sums.dtype)) continue;
    (unit.slices() > 1 ? machine.saturating_units : machine.units).push_back(&unit);
  }
  return machine;
}

// An empty name stands for the architecture's default.
absl::StatusOr<Cpu> Describe(Cpu cpu) {
  if (cpu.architecture != "x86_64" && cpu.architecture != "aarch64") {
    return absl::InvalidArgumentError(absl::StrCat("the target llvm has no architecture \"",
                                                   cpu.architecture, "\". Use x86_64 or aarch64."));
  }
  const std::shared_lock lock(LlvmGlobals());
  std::string error;
  cpu.backend = llvm::TargetRegistry::lookupTarget(cpu.Triple(), error);
  if (!cpu.backend) return absl::InternalError(error);

  const bool native =
      cpu.architecture == runtime::HostArchitecture() && (cpu.name.empty() || cpu.name == "native");
  if (native) {
    cpu.name = llvm::sys::getHostCPUName();
    cpu.features = runtime::HostCpuFeatures();
  } else {
    if (cpu.name.empty()) cpu.name = "generic";
    ABSL_ASSIGN_OR_RETURN(cpu.features, FeaturesOf(cpu));
  }
  // Schedules use fixed-width vectors, so scalable ones would only narrow where the code runs.
  std::erase_if(cpu.features,
                [](const std::string& feature) { return feature.starts_with("sve"); });

  if (cpu.emulates_amx)
    cpu.features.insert(cpu.features.end(), {"amx-tile", "amx-int8", "amx-bf16"});

  cpu.machine = MachineOf(cpu);
  if (const int64_t l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE); native && l1 > 0)
    cpu.machine.l1_bytes = l1;
  if (const int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE); native && l2 > 0)
    cpu.machine.l2_bytes = l2;
  return cpu;
}

absl::StatusOr<Machine> MachineNamed(const std::string& name) {
  for (const char* architecture : {"x86_64", "aarch64"}) {
    if (const absl::StatusOr<Cpu> cpu = Describe({architecture, name}); cpu.ok())
      return cpu->machine;
  }
  return absl::InvalidArgumentError(absl::StrCat("LLVM knows no CPU \"", name, "\"."));
}

}  // namespace

bool Cpu::Has(std::string_view feature) const { return std::ranges::count(features, feature) > 0; }

absl::StatusOr<Cpu> FindCpu(const ir::Target& target) {
  Cpu cpu = {.architecture = std::string(runtime::HostArchitecture())};
  std::optional<Machine> schedules;
  for (const auto& [key, value] : target.options) {
    if (key == "arch") {
      cpu.architecture = value;
    } else if (key == "cpu") {
      cpu.name = value;
    } else if (key == "test_amx") {
      cpu.emulates_amx = true;
    } else if (key == "test_schedules") {
      ABSL_ASSIGN_OR_RETURN(schedules, MachineNamed(value));
    } else {
      return absl::InvalidArgumentError(absl::StrCat("the target llvm has no option \"", key,
                                                     "\". It has arch, cpu and memory."));
    }
  }
  ABSL_ASSIGN_OR_RETURN(cpu, Describe(cpu));
  if (schedules) (cpu.machine = *schedules).plain_mma = true;
  return cpu;
}

}  // namespace heddle::cpu
