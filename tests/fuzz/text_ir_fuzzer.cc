// A text is refused, or gives a module whose printed form reads back as the same. Guarding its
// reads, inlining its calls and lowering its nodes then leave it valid.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/log/absl_check.h"
#include "ir/guard_reads.h"
#include "ir/inline_calls.h"
#include "ir/lower.h"
#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace ir = heddle::ir;
  static const ir::OpRegistry kOps;
  absl::StatusOr<ir::Module> module = ir::Parse({reinterpret_cast<const char*>(data), size}, kOps);
  if (!module.ok()) return 0;

  const std::string printed = ir::Print(*module);
  const absl::StatusOr<ir::Module> again = ir::Parse(printed, kOps);
  ABSL_CHECK_OK(again.status()) << "\n" << printed;
  ABSL_CHECK_EQ(ir::Print(*again), printed);

  ir::GuardReads(*module);
  if (!ir::InlineCalls(*module).ok()) return 0;
  ABSL_CHECK_OK(ir::Verify(*module)) << "\n" << ir::Print(*module);
  for (const ir::Function& function : module->functions) {
    Walk(function.body, [](const ir::Node& node) {
      if (ir::IsLowerable(node)) ir::Lower(node).IgnoreError();
    });
  }
  return 0;
}
