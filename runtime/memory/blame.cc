#include "runtime/memory/blame.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace heddle::runtime {
namespace {

const std::string* LabelIfUses(const Instruction& instruction, BufferId buffer) {
  if (const auto* launch = std::get_if<Launch>(&instruction)) {
    if (std::ranges::count(launch->buffers, buffer) > 0) return &launch->label;
  } else if (const auto* call = std::get_if<HostCall>(&instruction)) {
    if (std::ranges::count(call->outputs, buffer, &HostCall::Operand::buffer) > 0)
      return &call->label;
  }
  return nullptr;
}

}  // namespace

absl::Status BlameProducer(const absl::Status& failure, const Program& program, BufferId buffer,
                           int64_t bytes, int32_t start) {
  // Sizes saturate.
  const std::string_view cause =
      bytes == INT64_MAX ? "out of memory: its size overflows 64 bits" : failure.message();
  for (size_t i = start; i < program.instructions.size(); ++i) {
    if (const std::string* label = LabelIfUses(program.instructions[i], buffer)) {
      return {failure.code(), absl::StrCat("the result of ", *label, ": ", cause)};
    }
  }
  return failure;
}

}  // namespace heddle::runtime
