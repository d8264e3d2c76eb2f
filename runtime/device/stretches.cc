#include "runtime/device/stretches.h"

#include <algorithm>
#include <span>
#include <variant>

#include "runtime/format/sizes.h"

namespace heddle::runtime {
namespace {

// Tells what is the same in every run with given input shapes.
class Invariants {
 public:
  explicit Invariants(const Program& program)
      : program_(program), fixed_(program.sizes.size(), true) {
    for (const Instruction& instruction : program.instructions) {
      if (const auto* set = std::get_if<SetSize>(&instruction)) fixed_[set->variable] = false;
      if (const auto* load = std::get_if<LoadSize>(&instruction)) fixed_[load->variable] = false;
      if (const auto* call = std::get_if<HostCall>(&instruction)) Vary(call->variables);
      if (const auto* call = std::get_if<Call>(&instruction)) Vary(call->variables);
    }
    for (const Function& function : program.functions) Vary(function.variables);
    for (size_t id = 0; id < fixed_.size(); ++id) {
      const Size& size = program.sizes[id];
      if (!AreFixed(std::span(size.operands).first(OperandCount(size.kind)))) fixed_[id] = false;
    }
  }

  bool IsFixedCheck(const Instruction& instruction) const {
    if (const auto* guard = std::get_if<Guard>(&instruction)) return fixed_[guard->value];
    const auto* check = std::get_if<Check>(&instruction);
    return check && fixed_[check->condition];
  }

  // The device to which `instruction` always gives the same work, or kHost if there is none.
  DeviceId FixedWorkOn(const Instruction& instruction) const {
    if (const auto* launch = std::get_if<Launch>(&instruction)) {
      const DeviceId device = program_.kernels[launch->kernel].device;
      const auto stays = [&](BufferId id) { return StaysOn(device, id); };
      if (fixed_[launch->tasks] && AreFixed(launch->sizes) &&
          std::ranges::all_of(launch->buffers, stays)) {
        return device;
      }
    } else if (const auto* copy = std::get_if<Copy>(&instruction)) {
      const DeviceId device = program_.buffers[copy->to].device;
      // A copy between nodes is counted each time that it runs.
      if (!copy->between_nodes && fixed_[copy->bytes] && StaysOn(device, copy->from) &&
          StaysOn(device, copy->to)) {
        return device;
      }
    }
    return kHost;
  }

 private:
  void Vary(std::span<const SizeId> variables) {
    for (const SizeId id : variables) fixed_[id] = false;
  }

  bool AreFixed(std::span<const SizeId> sizes) const {
    return std::ranges::all_of(sizes, [this](SizeId id) { return fixed_[id]; });
  }

  bool StaysOn(DeviceId device, BufferId id) const {
    const Buffer& buffer = program_.buffers[id];
    return buffer.device == device &&
           (buffer.kind == Buffer::Kind::kArena || buffer.kind == Buffer::Kind::kConstant);
  }

  const Program& program_;
  std::vector<bool> fixed_;  // By size.
};

}  // namespace

std::vector<Stretch> FindStretches(const Program& program) {
  const std::vector<Instruction>& instructions = program.instructions;
  std::vector<bool> is_target(instructions.size() + 1);
  for (const Instruction& instruction : instructions) {
    if (const auto* jump = std::get_if<JumpUnless>(&instruction)) is_target[jump->target] = true;
  }

  const Invariants invariants(program);
  std::vector<Stretch> stretches;
  for (int32_t begin = 0; begin < std::ssize(instructions);) {
    const DeviceId device = invariants.FixedWorkOn(instructions[begin]);
    int32_t end = begin + 1;
    for (int32_t i = end; device != kHost && i < std::ssize(instructions) && !is_target[i]; ++i) {
      if (invariants.IsFixedCheck(instructions[i])) continue;
      if (invariants.FixedWorkOn(instructions[i]) != device) break;
      end = i + 1;
    }
    if (end > begin + 1) stretches.push_back({device, begin, end});
    begin = end;
  }
  return stretches;
}

}  // namespace heddle::runtime
