#include "targets/llvm/globals.h"

#include <new>

#include "glog/logging.h"
#include "llvm-c/Target.h"
#include "llvm/Support/ErrorHandling.h"

namespace heddle::cpu {
namespace {

// LLVM takes much of its memory from malloc, whose failures the process's handler would not see.
void OnBadAlloc(void*, const char* reason, bool) {
  if (const std::new_handler handler = std::get_new_handler()) handler();
  LOG(FATAL) << "out of memory in LLVM: " << reason;
}

void Initialize() {
  llvm::install_bad_alloc_error_handler(OnBadAlloc);
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

}  // namespace

std::shared_mutex& LlvmGlobals() {
  static auto* const kMutex = [] {
    Initialize();
    return new std::shared_mutex;
  }();
  return *kMutex;
}

}  // namespace heddle::cpu
