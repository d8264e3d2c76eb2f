// Runs hipRTC's optimised bitcode on this machine. Shared variables, accesses to memory and AMD's
// intrinsics are handed to the simulator, and LLVM compiles the rest as it is.

#include <ranges>

#include "absl/status/status_macros.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "tests/simulator/amdgpu_intrinsics.h"
#include "tests/simulator/block.h"
#include "tests/simulator/kernel.h"

namespace heddle::simulator {
namespace {

constexpr unsigned kSharedSpace = 3;
constexpr unsigned kConstantSpace = 4;

template <void (*kCheck)(Span, size_t)>
void CheckAccess(void* start, size_t bytes, size_t alignment) {
  if (!IsOnOwnStack(start)) kCheck({start, bytes}, alignment);
}

void CallIntrinsic(amdgpu::Intrinsic intrinsic, void* const* operands, void* result, uintptr_t site,
                   int64_t wave_size) {
  intrinsic({operands, result, site, wave_size});
}

template <typename T>
absl::StatusOr<T> Unwrap(llvm::Expected<T> expected) {
  if (!expected) return absl::InvalidArgumentError(toString(expected.takeError()));
  return std::move(*expected);
}

// Rewrites one function for the host.
class Instrumenter {
 public:
  Instrumenter(llvm::Function& function, Kernel& kernel, int wave_size)
      : function_(function),
        kernel_(kernel),
        wave_size_(wave_size),
        builder_(function.getContext()) {}

  absl::Status Run() {
    std::vector<llvm::Instruction*> all;
    for (llvm::Instruction& instruction : instructions(function_)) all.push_back(&instruction);
    for (llvm::Instruction* instruction : all) {
      builder_.SetInsertPoint(instruction);
      PlaceShared(*instruction);
      CheckAccesses(*instruction);
      if (auto* call = dyn_cast<llvm::CallInst>(instruction)) {
        ABSL_RETURN_IF_ERROR(Redirect(*call));
      } else if (isa<llvm::FenceInst>(instruction)) {
        instruction->eraseFromParent();
      }
    }
    function_.setAttributes({});
    function_.setCallingConv(llvm::CallingConv::C);
    return absl::OkStatus();
  }

 private:
  llvm::Constant* Address(const void* address, llvm::Type* type) {
    return llvm::ConstantExpr::getIntToPtr(builder_.getInt64(reinterpret_cast<uintptr_t>(address)),
                                           type);
  }

  template <typename... Parameters>
  void CallHost(void (*function)(Parameters...), llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    builder_.CreateCall(llvm::FunctionType::get(builder_.getVoidTy(), types, false),
                        Address(reinterpret_cast<void*>(function), builder_.getPtrTy()), arguments);
  }

  void PlaceShared(llvm::Instruction& instruction) {
    for (llvm::Use& use : instruction.operands()) {
      auto* variable = dyn_cast<llvm::GlobalVariable>(use.get());
      if (!variable || variable->getAddressSpace() != kSharedSpace) continue;
      void*& place = shared_[variable];
      if (!place)
        place = AddShared(kernel_, layout().getTypeAllocSize(variable->getValueType())).start;
      use.set(Address(place, variable->getType()));
    }
  }

  void Check(void (*check)(void*, size_t, size_t), llvm::Value* pointer, llvm::Value* bytes,
             llvm::MaybeAlign alignment) {
    if (pointer->getType()->getPointerAddressSpace() == kConstantSpace) return;
    CallHost(check, {pointer, builder_.CreateZExt(bytes, builder_.getInt64Ty()),
                     builder_.getInt64(alignment.valueOrOne().value())});
  }

  void CheckAccesses(llvm::Instruction& instruction) {
    const auto size_of = [&](const llvm::Value* value) {
      return builder_.getInt64(layout().getTypeStoreSize(value->getType()));
    };
    if (auto* load = dyn_cast<llvm::LoadInst>(&instruction))
      Check(CheckAccess<CheckLoad>, load->getPointerOperand(), size_of(load), load->getAlign());
    if (auto* store = dyn_cast<llvm::StoreInst>(&instruction)) {
      Check(store->isVolatile() ? CheckAccess<CheckVolatileStore> : CheckAccess<CheckStore>,
            store->getPointerOperand(), size_of(store->getValueOperand()), store->getAlign());
    }
    if (auto* copy = dyn_cast<llvm::MemTransferInst>(&instruction))
      Check(CheckAccess<CheckLoad>, copy->getRawSource(), copy->getLength(),
            copy->getSourceAlign());
    if (auto* fill = dyn_cast<llvm::MemIntrinsic>(&instruction))
      Check(CheckAccess<CheckStore>, fill->getRawDest(), fill->getLength(), fill->getDestAlign());
  }

  // Intrinsics never overlap in time, so those with like operands share their places.
  llvm::Value* Spill(llvm::Type* type, size_t number) {
    llvm::Value*& place = spills_[{type, number}];
    if (!place) place = llvm::IRBuilder<>(&*function_.getEntryBlock().begin()).CreateAlloca(type);
    return place;
  }

  absl::Status Redirect(llvm::CallInst& call) {
    // An empty statement of assembly only hides a value from the optimiser.
    if (const auto* assembly = dyn_cast<llvm::InlineAsm>(call.getCalledOperand())) {
      if (!assembly->getAsmString().empty() || call.arg_size() != 1)
        return absl::InvalidArgumentError("unknown inline assembly");
      call.replaceAllUsesWith(call.getArgOperand(0));
      call.eraseFromParent();
      return absl::OkStatus();
    }
    llvm::StringRef name = call.getCalledFunction() ? call.getCalledFunction()->getName() : "";
    call.setCallingConv(llvm::CallingConv::C);
    if (!name.consume_front("llvm.amdgcn.")) return absl::OkStatus();
    const amdgpu::Intrinsic intrinsic = amdgpu::FindIntrinsic(name);
    if (!intrinsic)
      return absl::InvalidArgumentError("unknown intrinsic llvm.amdgcn." + name.str());

    llvm::Type* pointer = builder_.getPtrTy();
    llvm::Value* operands = Spill(llvm::ArrayType::get(pointer, call.arg_size()), 0);
    for (unsigned i = 0; i < call.arg_size(); ++i) {
      llvm::Value* place = Spill(call.getArgOperand(i)->getType(), i);
      builder_.CreateStore(call.getArgOperand(i), place);
      builder_.CreateStore(place, builder_.CreateConstGEP1_32(pointer, operands, i));
    }
    const bool has_result = !call.getType()->isVoidTy();
    llvm::Value* result = has_result ? Spill(call.getType(), call.arg_size()) : operands;
    static uint64_t sites = 0;
    CallHost(CallIntrinsic, {Address(reinterpret_cast<void*>(intrinsic), pointer), operands, result,
                             builder_.getInt64(++sites), builder_.getInt64(wave_size_)});
    if (has_result) call.replaceAllUsesWith(builder_.CreateLoad(call.getType(), result));
    call.eraseFromParent();
    return absl::OkStatus();
  }

  const llvm::DataLayout& layout() const { return function_.getDataLayout(); }

  llvm::Function& function_;
  Kernel& kernel_;
  int wave_size_;
  llvm::IRBuilder<> builder_;
  std::map<const llvm::GlobalVariable*, void*> shared_;
  std::map<std::pair<llvm::Type*, size_t>, llvm::Value*> spills_;
};

// Adds a function that calls `kernel` with the words of an array.
void AddEntry(llvm::Function& kernel, const std::string& name) {
  llvm::IRBuilder<> builder(kernel.getContext());
  auto* entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false),
      llvm::Function::ExternalLinkage, name, kernel.getParent());
  builder.SetInsertPoint(llvm::BasicBlock::Create(kernel.getContext(), "", entry));
  std::vector<llvm::Value*> arguments;
  for (const llvm::Argument& parameter : kernel.args()) {
    arguments.push_back(builder.CreateLoad(
        parameter.getType(),
        builder.CreateConstGEP1_32(builder.getInt64Ty(), entry->getArg(0), parameter.getArgNo())));
  }
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

bool IsKernel(const llvm::GlobalValue& value) {
  const auto* function = dyn_cast<llvm::Function>(&value);
  return function && function->getCallingConv() == llvm::CallingConv::AMDGPU_KERNEL;
}

// Leaves only what the kernels use, with no shared variable hidden in a constant expression.
void Prune(llvm::Module& module) {
  if (llvm::GlobalVariable* used = module.getNamedGlobal("llvm.compiler.used"))
    used->eraseFromParent();
  for (llvm::GlobalObject& object : module.global_objects()) {
    object.setComdat(nullptr);
    if (!object.isDeclaration() && !IsKernel(object))
      object.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
  llvm::ModuleAnalysisManager analyses;
  llvm::GlobalDCEPass().run(module, analyses);
  std::vector<llvm::Constant*> shared;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.getAddressSpace() == kSharedSpace) shared.push_back(&variable);
  }
  llvm::convertUsersOfConstantsToInstructions(shared);
}

absl::StatusOr<std::unique_ptr<llvm::orc::LLJIT>> NewJit() {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  ABSL_ASSIGN_OR_RETURN(llvm::orc::JITTargetMachineBuilder machine,
                        Unwrap(llvm::orc::JITTargetMachineBuilder::detectHost()));
  machine.setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  return Unwrap(llvm::orc::LLJITBuilder().setJITTargetMachineBuilder(machine).create());
}

}  // namespace

absl::StatusOr<Module> LoadAmdgpuBitcode(std::string_view bitcode) {
  auto context = std::make_unique<llvm::LLVMContext>();
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<llvm::Module> module,
                        Unwrap(llvm::parseBitcodeFile({bitcode, "kernels"}, *context)));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<llvm::orc::LLJIT> jit, NewJit());
  module->setTargetTriple(jit->getTargetTriple());
  module->setDataLayout(jit->getDataLayout());
  Prune(*module);

  const auto has_narrow_waves = [](const llvm::Function& function) {
    return IsKernel(function) && function.getFnAttribute("target-features")
                                     .getValueAsString()
                                     .contains("+wavefrontsize32");
  };
  const int wave_size = std::ranges::any_of(*module, has_narrow_waves) ? 32 : 64;
  Module result = {.code = jit};
  for (llvm::Function& function : *module) {
    Kernel helper;
    Kernel& kernel = IsKernel(function) ? result.kernels[function.getName().str()] : helper;
    kernel.argument_count = static_cast<int>(function.arg_size());
    if (!function.isDeclaration())
      ABSL_RETURN_IF_ERROR(Instrumenter(function, kernel, wave_size).Run());
  }
  for (const std::string& name : std::views::keys(result.kernels))
    AddEntry(*module->getFunction(name), name + ".entry");
  llvm::cantFail(jit->addIRModule({std::move(module), std::move(context)}));
  for (auto& [name, kernel] : result.kernels) {
    ABSL_ASSIGN_OR_RETURN(const llvm::orc::ExecutorAddr entry,
                          Unwrap(jit->lookup(name + ".entry")));
    kernel.run = [entry](std::span<const uint64_t> arguments) {
      entry.toPtr<void(const uint64_t*)>()(arguments.data());
    };
  }
  return result;
}

}  // namespace heddle::simulator
