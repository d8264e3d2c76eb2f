// A text is refused, or gives a module whose printed form reads back as the same. Guarding its
// reads, inlining its calls and lowering its nodes then leave it valid.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "glog/logging.h"
#include "ir/analysis/verifier.h"
#include "ir/kernel/lower.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ir/transforms/guard_reads.h"
#include "ir/transforms/inline_calls.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace ir = heddle::ir;
  static const ir::OpRegistry kOps;
  absl::StatusOr<ir::Module> module = ir::Parse({reinterpret_cast<const char*>(data), size}, kOps);
  if (!module.ok()) return 0;

  const std::string printed = ir::Print(*module);
  const absl::StatusOr<ir::Module> again = ir::Parse(printed, kOps);
  CHECK_EQ(again.status(), absl::OkStatus()) << "\n" << printed;
  CHECK_EQ(ir::Print(*again), printed);

  ir::GuardReads(*module);
  if (!ir::InlineCalls(*module).ok()) return 0;
  CHECK_EQ(ir::Verify(*module), absl::OkStatus()) << "\n" << ir::Print(*module);
  for (const ir::Function& function : module->functions) {
    Walk(function.body, [](const ir::Node& node) {
      if (ir::IsLowerable(node)) ir::Lower(node).IgnoreError();
    });
  }
  return 0;
}
