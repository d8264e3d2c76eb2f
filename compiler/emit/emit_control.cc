#include <algorithm>
#include <utility>
#include <variant>

#include "absl/status/status_macros.h"
#include "base/invalid.h"
#include "compiler/emit/emitter.h"
#include "ir/ops.h"

namespace heddle {
namespace {

using ir::Expr;
using ir::Node;
using ir::Value;
using runtime::Buffer;
using runtime::SizeId;

const ir::VirtualDevice& DeviceOfResult(const ir::Function& function, size_t index) {
  const ir::VirtualDevice& recorded = function.outputs[index].device;
  return recorded.unconstrained() ? function.body.results[index]->device : recorded;
}

}  // namespace

absl::Status Emitter::EmitIf(const Node& node) {
  std::vector<Slot> slots;
  for (size_t i = 0; const Value* result : node.Results()) {
    slots.push_back(DeclareSlot(result, node.blocks[0].results[i++]));
  }
  const SizeId condition = sizes_.NewVariable(/*late=*/true);
  EmitLoad(condition, node.operands[0]);
  int skip = EmitJumpUnless(condition);
  for (const ir::Block& branch : node.blocks) {
    sizes_.EnterScope();
    ABSL_RETURN_IF_ERROR(EmitBlock(branch));
    Assign(slots, branch.results, liveness_.DeadAfter(branch));
    sizes_.LeaveScope();
    const int leave = &branch == &node.blocks[0] ? EmitJumpUnless(sizes_.Of(0)) : -1;
    LandHere(std::exchange(skip, leave));
  }
  return absl::OkStatus();
}

void Emitter::EmitLoopAsKernel(const Node& node, const Kernels::Use& use) {
  for (const auto& [symbol, height] : use.heights) sizes_.BindIfFresh(symbol, sizes_.Of(height));
  buffers_.NewFor(node.result(0), IdOf(node.result(0)->device));  // The counter, which is unused.
  EmitKernel(node, use);
}

absl::Status Emitter::EmitLoop(const Node& node) {
  if (const auto use = kernels_.uses.find(&node); use != kernels_.uses.end()) {
    EmitLoopAsKernel(node, use->second);
    return absl::OkStatus();
  }
  const ir::Block& body = node.blocks[0];
  sizes_.EnterScope();  // For the symbols of the body's parameters.
  std::vector<Slot> slots;
  for (size_t i = 1; const auto& param : body.params) {
    slots.push_back(DeclareSlot(param.get(), node.operands[i++]));
  }
  const SizeId condition = sizes_.NewVariable(/*late=*/true);
  EmitLoad(condition, node.operands[0]);
  bool scatters = false;
  ir::Walk(body, [&](const Node& inner) { scatters |= inner.op == &ir::ops::kScatter; });
  Assign(slots, std::span(node.operands).subspan(1), {}, /*for_writing=*/scatters);
  // The body may pass memory from any slot to any other.
  if (std::ranges::any_of(slots, [&](const Slot& s) { return buffers_.IsProtected(s.buffer); })) {
    for (const Slot& slot : slots) buffers_.Protect(slot.buffer);
  }

  const int top = EmitJumpUnless(condition);
  const auto first_inner = static_cast<BufferId>(program_.buffers.size());
  ABSL_RETURN_IF_ERROR(EmitBlock(body));
  EmitLoad(condition, body.results[0]);
  Assign(slots, std::span(body.results).subspan(1), liveness_.DeadAfter(body));
  EmitJumpUnless(sizes_.Of(0), top);
  buffers_.KeepThroughLoop(top, first_inner);
  LandHere(top);
  sizes_.LeaveScope();

  for (int i = 0; const Slot& slot : slots) {
    const Value* result = node.result(i++);
    buffers_.Bind(result, slot.buffer);
    for (const auto& [axis, variable] : slot.variables) {
      sizes_.BindIfFresh(result->type.shape[axis], variable);
    }
  }
  return absl::OkStatus();
}

// `value` has symbols of its own wherever it differs from `sample`.
Emitter::Slot Emitter::DeclareSlot(const Value* value, const Value* sample) {
  Slot slot;
  for (int axis = 0; axis < value->type.rank(); ++axis) {
    if (value->type.shape[axis] == sample->type.shape[axis]) continue;
    slot.variables.emplace_back(axis, sizes_.Define(value->type.shape[axis], /*late=*/true));
  }
  const DeviceId device = IdOf(value->device);
  slot.buffer = slot.variables.empty()
                    ? buffers_.Declare(value->type.bytes(), device, /*handed_on=*/true)
                    : buffers_.AddEmpty(device);
  buffers_.Bind(value, slot.buffer);
  return slot;
}

// Assigns all slots at once, since a value may be a slot's old contents. A dynamic slot takes over
// a block, and one in the arena is copied into. In between, the values in `dead` are released.
void Emitter::Assign(std::span<const Slot> slots, std::span<Value* const> values,
                     std::span<const Value* const> dead, bool for_writing) {
  absl::flat_hash_set<BufferId> assigned;
  for (const Slot& slot : slots) assigned.insert(slot.buffer);
  std::vector<runtime::Copy> copies;
  std::vector<runtime::Move> moves;
  for (size_t i = 0; Value* const& value : values) {
    const BufferId to = slots[i++].buffer;
    const DeviceId device = buffers_.device(to);
    BufferId from = buffers_.Find(value, device);
    if (from == to) {
      buffers_.Disown(value);
    } else if (buffers_.IsDynamic(to)) {
      from = buffers_.Own(value, device, for_writing);
      if (assigned.contains(from)) {
        const BufferId aside = buffers_.AddEmpty(device);
        buffers_.Emit(runtime::Move{std::exchange(from, aside), aside});
      }
      moves.push_back({from, to});
    } else {
      if (assigned.contains(from)) {
        from = buffers_.NewTemporary(value->type.bytes(), device);
        buffers_.EmitCopy(value, from);
      }
      copies.push_back({from, to, program_.buffers[to].bytes});
    }
  }
  for (const runtime::Copy& copy : copies) buffers_.Emit(copy);
  buffers_.Release(dead);
  for (const runtime::Move& move : moves) buffers_.Emit(move);
  AssignSizes(slots, values);
}

void Emitter::AssignSizes(std::span<const Slot> slots, std::span<Value* const> values) {
  std::vector<runtime::SetSize> settings;
  absl::flat_hash_set<SizeId> assigned;
  for (size_t i = 0; i < slots.size(); ++i) {
    for (const auto& [axis, variable] : slots[i].variables) {
      SizeId extent = sizes_.Of(values[i]->type.shape[axis]);
      if (extent == variable) continue;
      if (assigned.contains(extent)) {
        // It is about to be overwritten.
        const SizeId snapshot = sizes_.NewVariable(/*late=*/true);
        buffers_.Emit(runtime::SetSize{snapshot, std::exchange(extent, snapshot)});
      }
      settings.push_back({variable, extent});
      assigned.insert(variable);
    }
  }
  for (const runtime::SetSize& setting : settings) buffers_.Emit(setting);
}

void Emitter::EmitLoad(SizeId variable, const Value* value) {
  const BufferId buffer = buffers_.Fetch(value, runtime::kHost);
  buffers_.Emit(runtime::LoadSize{variable, buffer, value->type.dtype});
}

int Emitter::EmitJumpUnless(SizeId condition, int target) {
  buffers_.AwaitAll();
  return buffers_.Emit(runtime::JumpUnless{condition, target});
}

void Emitter::LandHere(int jump) {
  buffers_.AwaitAll();
  std::get<runtime::JumpUnless>(program_.instructions[jump]).target = here();
}

absl::Status Emitter::EmitCall(const Node& node) {
  const auto& name = node.attrs.Get<std::string>("callee");
  const ir::Function* callee = module_.Find(name);
  if (callee == nullptr) {
    return Invalid(Describe(node), ": there is no function \"", name, "\"");
  }
  runtime::Call call = {.function = Intern(callees_, callee),
                        .dimensions = DimensionsOf(node.operands),
                        .node = Describe(node)};
  for (size_t i = 0; const auto& param : callee->body.params) {
    call.arguments.push_back(buffers_.Fetch(node.operands[i++], IdOf(param->device)));
  }
  for (size_t i = 0; const Value* result : node.Results()) {
    call.results.push_back(buffers_.AddEmpty(IdOf(DeviceOfResult(*callee, i++))));
    buffers_.Bind(result, call.results.back());
    ReceiveShape(result->type, call.variables);
  }
  buffers_.AwaitAll();
  buffers_.Emit(std::move(call));
  return absl::OkStatus();
}

absl::Status Emitter::EmitCallee(const ir::Function& function) {
  const auto size_of = [](const auto& table) { return static_cast<int32_t>(table.size()); };
  sizes_.StartFunction();
  runtime::Function callee = {.instructions = {here()},
                              .sizes = {size_of(program_.sizes)},
                              .buffers = {size_of(program_.buffers)}};
  for (const auto& param : function.body.params) {
    callee.parameters.push_back(
        buffers_.Add({.kind = Buffer::Kind::kArgument, .device = IdOf(param->device)}));
    buffers_.Bind(param.get(), callee.parameters.back());
    ReceiveShape(param->type, callee.variables);
  }
  ABSL_RETURN_IF_ERROR(EmitBlock(function.body));

  runtime::Return leave = {.dimensions = DimensionsOf(function.body.results)};
  for (size_t i = 0; Value* const& result : function.body.results) {
    leave.results.push_back(buffers_.Own(result, IdOf(DeviceOfResult(function, i++))));
  }
  buffers_.AwaitAll();
  buffers_.Emit(std::move(leave));

  callee.instructions.end = here();
  callee.sizes.end = size_of(program_.sizes);
  callee.buffers.end = size_of(program_.buffers);
  program_.functions.push_back(std::move(callee));
  return absl::OkStatus();
}

std::vector<SizeId> Emitter::DimensionsOf(std::span<Value* const> values) {
  std::vector<SizeId> dimensions;
  for (const Value* value : values) {
    for (const Expr& dim : value->type.shape) dimensions.push_back(sizes_.Of(dim));
  }
  return dimensions;
}

void Emitter::ReceiveShape(const ir::Type& type, std::vector<SizeId>& variables) {
  for (const Expr& dim : type.shape) {
    sizes_.BindIfFresh(dim, variables.emplace_back(sizes_.NewVariable(/*late=*/true)));
  }
}

}  // namespace heddle
