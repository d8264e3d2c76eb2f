#include "targets/llvm/object.h"

#include <memory>

#include "absl/strings/str_join.h"
#include "glog/logging.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"
#include "targets/llvm/codegen.h"
#include "targets/llvm/globals.h"

namespace heddle::cpu {
namespace {

// Schedules have tiled, vectorised and unrolled already. What is left is to put variables in
// registers, share address arithmetic and move it out of loops.
constexpr char kPipeline[] =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm),early-cse<memssa>,adce)";

void Optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
  passes.run(module, modules);
}

}  // namespace

std::string CompileToObject(std::span<const loop::Function> functions, const Cpu& cpu) {
  const std::shared_lock lock(LlvmGlobals());
  const llvm::Triple triple(cpu.Triple());
  const std::string features =
      absl::StrJoin(cpu.features, ",",
                    [](std::string* out, const std::string& feature) { *out += "+" + feature; });
  const std::unique_ptr<llvm::TargetMachine> machine(cpu.backend->createTargetMachine(
      triple, triple.isX86() ? "x86-64" : "generic", features, {}, llvm::Reloc::PIC_));

  llvm::LLVMContext context;
  llvm::Module module("kernels", context);
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  for (const loop::Function& function : functions) EmitFunction(function, cpu, module);
  const std::string vector_bits = std::to_string(cpu.machine.vector_bytes * 8);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    function.addFnAttr("tune-cpu", cpu.name);
    function.addFnAttr("prefer-vector-width", vector_bits);
    function.addFnAttr("min-legal-vector-width", vector_bits);
  }
  CHECK(!llvm::verifyModule(module, &llvm::errs()));
  Optimize(module, *machine);

  llvm::SmallString<0> object;
  llvm::raw_svector_ostream stream(object);
  llvm::legacy::PassManager passes;
  CHECK(!machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::ObjectFile));
  passes.run(module);
  return std::string(object);
}

}  // namespace heddle::cpu
