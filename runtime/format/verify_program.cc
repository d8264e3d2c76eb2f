#include "runtime/format/verify_program.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/limits.h"
#include "runtime/format/sizes.h"

namespace heddle::runtime {
namespace {

bool InRange(int64_t index, const auto& table) { return index >= 0 && index < std::ssize(table); }

class Verifier {
 public:
  explicit Verifier(const Program& program)
      : program_(program), function_at_(program.instructions.size() + 1) {}

  // Each table refers only to those checked before it.
  absl::Status Run() {
    CheckEach("size", program_.sizes);
    CheckEach("constant", program_.constants);
    CheckEach("weight", program_.weights);
    CheckEach("initializer", program_.speculation.initializers);
    CheckEach("kernel", program_.kernels);
    CheckEach("buffer", program_.buffers);
    CheckEach("input", program_.inputs);
    CheckEach("output", program_.outputs);
    CheckEach("state", program_.states);
    CheckEach("function", program_.functions);
    CheckEach("instruction", program_.instructions);
    return status_;
  }

 private:
  template <typename T>
  void CheckEach(std::string_view noun, const std::vector<T>& table) {
    noun_ = noun;
    for (index_ = 0; index_ < std::ssize(table) && status_.ok(); ++index_) Visit(table[index_]);
  }

  bool Require(bool condition, std::string_view complaint) {
    if (!condition) {
      status_.Update(absl::InvalidArgumentError(
          absl::StrCat("the program is malformed: ", noun_, " ", index_, " ", complaint)));
    }
    return condition;
  }

  bool RequireSize(SizeId id) {
    return Require(InRange(id, program_.sizes), "refers to a size that does not exist");
  }

  void RequireSizes(std::span<const NamedSize> sizes) {
    for (const NamedSize& named : sizes) RequireSize(named.size);
  }

  void RequireSizes(std::span<const SizeId> ids) {
    for (const SizeId id : ids) RequireSize(id);
  }

  void RequireVariables(std::span<const SizeId> ids) {
    for (const SizeId id : ids) RequireVariable(id);
  }

  bool RequireRange(const Range& range, const auto& table) {
    return Require(0 <= range.begin && range.begin <= range.end && range.end <= std::ssize(table),
                   "has a range that does not exist");
  }

  void RequireVariable(SizeId id) {
    if (!RequireSize(id)) return;
    Require(program_.sizes[id].kind == Size::Kind::kVariable, "sets a size that is no variable");
  }

  bool RequireBuffer(BufferId id) {
    return Require(InRange(id, program_.buffers), "refers to a buffer that does not exist");
  }

  template <typename... Kinds>
  void RequireBufferOfKind(BufferId id, Kinds... kinds) {
    if (!RequireBuffer(id)) return;
    Require(((program_.buffers[id].kind == kinds) || ...), "uses the wrong kind of buffer");
  }

  void RequireDevice(DeviceId id) {
    Require(id == kHost || InRange(id, program_.devices), "is on a device that does not exist");
  }

  void RequireBufferOn(DeviceId device, BufferId id) {
    if (!RequireBuffer(id)) return;
    Require(program_.buffers[id].device == device, "uses a buffer that is on the wrong device");
  }

  void RequireOneDevice(BufferId a, BufferId b) {
    if (RequireBuffer(a)) RequireBufferOn(program_.buffers[a].device, b);
  }

  void RequireDynamic(BufferId id) { RequireBufferOfKind(id, Buffer::Kind::kDynamic); }

  void RequireWritable(BufferId id) {
    RequireBufferOfKind(id, Buffer::Kind::kArena, Buffer::Kind::kDynamic);
  }

  bool RequireDType(DType dtype) {
    return Require(DTypeFromNumber(static_cast<int>(dtype)).has_value(), "has an unknown type");
  }

  void RequireRank(const auto& shape) {
    Require(std::ssize(shape) <= kMaxRank, "has too many dimensions");
  }

  void Visit(const Size& size) {
    if (!Require(size.kind <= Size::Kind::kSelect, "is of an unknown kind")) return;
    for (SizeId operand : std::span(size.operands).first(OperandCount(size.kind))) {
      Require(operand >= 0 && operand < index_, "has an operand that does not come before it");
    }
  }

  void Visit(const Constant& constant) {
    Require(constant.bytes == 0 || (constant.bytes > 0 && constant.storage), "has no contents");
  }

  void Visit(const Weight& weight) {
    RequireRank(weight.shape);
    if (!RequireDType(weight.dtype) || !Require(InRange(weight.constant, program_.constants),
                                                "refers to a constant that does not exist")) {
      return;
    }
    Require(CheckedByteSize(weight.dtype, weight.shape).value_or(-1) ==
                program_.constants[weight.constant].bytes,
            "differs in size from its constant");
  }

  void Visit(const Kernel& kernel) {
    RequireDevice(kernel.device);
    Require(kernel.interpreted || InRange(kernel.code, program_.code),
            "refers to code that does not exist");
    if (kernel.device == kHost) return;
    Require(!kernel.interpreted, "is interpreted, but on a device");
    Require(kernel.threads > 0, "has no threads");
  }

  void Visit(const Buffer& buffer) {
    RequireDevice(buffer.device);
    switch (buffer.kind) {
      case Buffer::Kind::kInput:
        Require(InRange(buffer.index, program_.inputs), "refers to an input that does not exist");
        Require(buffer.device == kHost, "is an input, but on a device");
        return;
      case Buffer::Kind::kConstant:
        Require(InRange(buffer.index, program_.constants),
                "refers to a constant that does not exist");
        return;
      case Buffer::Kind::kArena:
        Require(buffer.first_use <= buffer.last_use, "dies before its first use");
        [[fallthrough]];
      case Buffer::Kind::kDynamic:
        RequireSize(buffer.bytes);
        return;
      case Buffer::Kind::kArgument:
        return;
    }
    Require(false, "is of an unknown kind");
  }

  void Visit(const Port& port) {
    RequireDType(port.dtype);
    RequireRank(port.shape);
    RequireSizes(port.shape);
    Require(port.role <= Role::kValues, "has an unknown role");
    if (!RequireBuffer(port.buffer)) return;
    using enum Buffer::Kind;
    const Buffer& buffer = program_.buffers[port.buffer];
    if (noun_ == "input") {
      RequireBufferOfKind(port.buffer, buffer.device == kHost ? kInput : kArena);
    } else {
      RequireBufferOfKind(port.buffer, kArena, kDynamic, kConstant);
      Require(buffer.kind != kArena || buffer.last_use >= std::ssize(program_.instructions),
              "dies before the end");
    }
  }

  void Visit(const State& state) {
    Visit(state.input);
    Visit(state.output);
    Visit(Move{state.output.buffer, state.input.buffer});
    Require(state.input.dtype == state.output.dtype &&
                state.input.shape.size() == state.output.shape.size(),
            "changes its type");
    Require(state.growing_axis >= -1 && state.growing_axis < std::ssize(state.input.shape),
            "grows along no axis");
  }

  void Visit(const Function& function) {
    RequireRange(function.sizes, program_.sizes);
    RequireRange(function.buffers, program_.buffers);
    RequireVariables(function.variables);
    for (const BufferId id : function.parameters) RequireBufferOfKind(id, Buffer::Kind::kArgument);
    const auto [begin, end] = function.instructions;
    if (!RequireRange(function.instructions, program_.instructions)) return;
    Require(begin < end && std::holds_alternative<Return>(program_.instructions[end - 1]),
            "does not end in a return");
    for (int32_t i = begin; i < end; ++i) {
      Require(std::exchange(function_at_[i], &function) == nullptr, "overlaps another");
    }
  }

  void Visit(const Instruction& instruction) {
    std::visit([this](const auto& alternative) { Visit(alternative); }, instruction);
  }

  void Visit(const Launch& launch) {
    if (!Require(InRange(launch.kernel, program_.kernels),
                 "refers to a kernel that does not exist")) {
      return;
    }
    const DeviceId device = program_.kernels[launch.kernel].device;
    for (BufferId buffer : launch.buffers) RequireBufferOn(device, buffer);
    RequireSizes(launch.sizes);
    for (SizeId size : {launch.tasks, launch.scratch_bytes, launch.flops}) RequireSize(size);
  }

  void Visit(const Allocate& allocate) { RequireDynamic(allocate.buffer); }

  void Visit(const Release& release) { RequireDynamic(release.buffer); }

  void Visit(const Move& move) {
    RequireDynamic(move.from);
    RequireDynamic(move.to);
    RequireOneDevice(move.from, move.to);
  }

  void Visit(const Append& append) {
    RequireDynamic(append.to);
    RequireOneDevice(append.from, append.to);
    Require(append.from != append.to, "appends a buffer to itself");
    RequireSize(append.bytes);
  }

  void Visit(const Copy& copy) {
    RequireBuffer(copy.from);
    RequireWritable(copy.to);
    RequireSize(copy.bytes);
  }

  void Visit(const Await& await) { RequireWritable(await.buffer); }

  void Visit(const ComputeSize& compute) { RequireSize(compute.size); }

  void Visit(const SetSize& set) {
    RequireVariable(set.variable);
    RequireSize(set.value);
  }

  void Visit(const LoadSize& load) {
    RequireVariable(load.variable);
    RequireBufferOn(kHost, load.buffer);
    Require(load.element >= 0, "loads a negative element");
    if (RequireDType(load.dtype)) Require(!IsFloat(load.dtype), "loads a size from floats");
  }

  void Visit(const Check& check) {
    RequireSize(check.condition);
    RequireSizes(check.shown);
  }

  void Visit(const Guard& guard) { RequireSize(guard.value); }

  void Visit(const Initializer& initializer) { RequireDType(initializer.dtype); }

  void Visit(const JumpUnless& jump) {
    RequireSize(jump.condition);
    if (!Require(InRange(jump.target, function_at_), "jumps out of the program")) return;
    Require(function_at_[jump.target] == function_at_[index_], "jumps into another function");
  }

  void Visit(const HostCall& call) {
    Require(InRange(call.function, program_.host_functions),
            "refers to a host function that does not exist");
    for (const auto* operands : {&call.inputs, &call.outputs}) {
      for (const HostCall::Operand& operand : *operands) {
        RequireDType(operand.dtype);
        RequireSizes(operand.shape);
        RequireBufferOn(kHost, operand.buffer);
      }
    }
    for (const HostCall::Operand& output : call.outputs) RequireWritable(output.buffer);
    RequireVariables(call.variables);
  }

  void Visit(const Call& call) {
    if (!Require(InRange(call.function, program_.functions),
                 "refers to a function that does not exist")) {
      return;
    }
    const Function& callee = program_.functions[call.function];
    const auto& leave = std::get<Return>(program_.instructions[callee.instructions.end - 1]);
    if (!Require(call.arguments.size() == callee.parameters.size() &&
                     call.dimensions.size() == callee.variables.size() &&
                     call.results.size() == leave.results.size() &&
                     call.variables.size() == leave.dimensions.size(),
                 "does not match its callee")) {
      return;
    }
    RequireSizes(call.dimensions);
    RequireVariables(call.variables);
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      RequireOneDevice(call.arguments[i], callee.parameters[i]);
    }
    for (size_t i = 0; i < call.results.size(); ++i) Visit(Move{leave.results[i], call.results[i]});
  }

  void Visit(const Return& leave) {
    const Function* function = function_at_[index_];
    Require(function && index_ == function->instructions.end - 1, "returns, but ends no function");
    RequireSizes(leave.dimensions);
    for (const BufferId id : leave.results) RequireDynamic(id);
  }

  const Program& program_;
  // By instruction, and for the end of the program. Null outside all functions.
  std::vector<const Function*> function_at_;
  absl::Status status_;
  // The entry being checked.
  std::string_view noun_;
  int64_t index_ = 0;
};

}  // namespace

absl::Status VerifyProgram(const Program& program) { return Verifier(program).Run(); }

bool HaveOneSignature(const Program& a, const Program& b) {
  const auto alike = [](const Port& x, const Port& y) {
    const bool ranks_agree =
        x.role == Role::kTensor || x.role == Role::kHead || x.shape.size() == y.shape.size();
    return x.name == y.name && x.role == y.role && ranks_agree;
  };
  return std::ranges::equal(a.inputs, b.inputs, alike) &&
         std::ranges::equal(a.outputs, b.outputs, alike) && a.states.size() == b.states.size();
}

}  // namespace heddle::runtime
