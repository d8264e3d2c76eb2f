// The target that compiles kernels to native CPU code.

#include <algorithm>
#include <atomic>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/devices/config.h"
#include "ir/progress.h"
#include "passes/cpu/layout.h"
#include "passes/cpu/packing.h"
#include "passes/cpu/windows.h"
#include "passes/cpu/winograd.h"
#include "plugins/pass_context.h"
#include "plugins/sdk.h"
#include "runtime/host/thread_pool.h"
#include "targets/llvm/cpu.h"
#include "targets/llvm/link.h"
#include "targets/llvm/object.h"
#include "targets/llvm/schedule/schedule.h"
#include "targets/roofline/roofline.h"

namespace heddle::cpu {
namespace {

absl::StatusOr<GeneratedCode> Generate(const ir::Target& target,
                                       std::span<const KernelRequest> requests, int threads) {
  ABSL_ASSIGN_OR_RETURN(const Cpu cpu, FindCpu(target));
  VLOG(1) << "generating code for " << cpu.name << ", with " << cpu.machine.registers
          << " registers of " << cpu.machine.vector_bytes * 8 << " bits";
  GeneratedCode generated = {.plans = std::vector<KernelPlan>(requests.size()),
                             .code = {cpu.architecture, cpu.features}};
  if (requests.empty()) return generated;

  std::atomic<bool> uses_amx = false;

  std::vector<std::string> objects(requests.size());
  const auto generate = [&](int64_t i) {
    VLOG(2) << "kernel" << i << " computes " << te::ToString(requests[i].program);
    schedule::Schedule schedule =
        ScheduleKernel(requests[i], cpu.machine, absl::StrCat("kernel", i));
    for (const loop::Function& function : schedule.functions) {
      if (loop::UnitThatHoldsSums(function.body)) uses_amx = true;
    }
    objects[i] = CompileToObject(schedule.functions, cpu);
    generated.plans[i] = std::move(schedule.plan);
  };
  ABSL_RETURN_IF_ERROR(ir::InParts(std::ssize(requests), [&](ir::RunPart run) {
    runtime::ThreadPool(threads).ParallelFor(std::ssize(requests),
                                             [&](int64_t begin, int64_t end, int) {
                                               for (int64_t i = begin; i < end; ++i)
                                                 run([&] { generate(i); });
                                             });
  }));
  // A process may be refused AMX, and should then still run what has no need of it.
  if (!uses_amx || cpu.emulates_amx)
    std::erase_if(generated.code.features,
                  [](const auto& name) { return name.starts_with("amx"); });
  ABSL_ASSIGN_OR_RETURN(generated.code.image, LinkSharedObject(objects));
  return generated;
}

absl::StatusOr<double> EstimateKernel(const ir::Target&, const te::Program& program) {
  // The program is taken to run on as many cores as the compiler has, which share their memory.
  static const double kCores = runtime::AvailableCpus();
  const Roofline roofline = {.operations_per_second = 60e9 * kCores,
                             .bytes_per_second = std::min(15e9 * kCores, 100e9),
                             .launch_seconds = 0.5e-6};
  return roofline.Seconds(program);
}

const TargetDef kTarget = {
    .name = "llvm",
    .description = "Native code for x86-64 and AArch64 CPUs.",
    .generate = Generate,
    .shares_buffers = true,
    .estimate_kernel = EstimateKernel,
    .runs_loops = true,
};

const PassDef kLayoutPass = {
    .name = "cpu_layout",
    .description = "Stores each tensor with the axis that its kernels vectorise last.",
    .phase = Phase::kLayout,
    .target = "llvm",
    .run = ChooseLayouts,
};

template <absl::StatusOr<bool> (*kPass)(ir::Module&, const Machine&)>
absl::StatusOr<bool> ForMachine(ir::Module& module, PassContext& context) {
  const ir::Target* target = context.config->FindTarget(ir::kCpuType);
  if (!target || target->kind != kTarget.name) return false;
  ABSL_ASSIGN_OR_RETURN(const Cpu cpu, FindCpu(*target));
  return kPass(module, cpu.machine);
}

const PassDef kWinogradPass = {
    .name = "cpu_winograd",
    .description = "Computes 3 by 3 convolutions with fewer multiplications.",
    .phase = Phase::kLayout,
    .after = {"cpu_layout"},
    .target = "llvm",
    .run = ForMachine<UseWinograd>,
};

const PassDef kWindowsPass = {
    .name = "cpu_windows",
    .description = "Pools large windows one axis at a time.",
    .phase = Phase::kLayout,
    .after = {"cpu_layout"},
    .target = "llvm",
    .run = [](ir::Module& module, PassContext&) { return SeparateWindows(module); },
};

const PassDef kPackingPass = {
    .name = "cpu_packing",
    .description = "Converts and pads a contraction's activations once, to suit the CPU.",
    .phase = Phase::kLayout,
    .after = {"cpu_layout", "cpu_winograd"},
    .target = "llvm",
    .run = ForMachine<PackOperands>,
};

}  // namespace
}  // namespace heddle::cpu

HEDDLE_PLUGIN("llvm", heddle::Entry(heddle::cpu::kTarget), heddle::Entry(heddle::cpu::kLayoutPass),
              heddle::Entry(heddle::cpu::kWindowsPass), heddle::Entry(heddle::cpu::kWinogradPass),
              heddle::Entry(heddle::cpu::kPackingPass));
