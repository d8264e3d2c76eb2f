#include "compiler/emit/emit_program.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "compiler/emit/emitter.h"
#include "compiler/emit/memory_space.h"

namespace heddle {

using ir::Expr;
using ir::Value;
using runtime::Buffer;
using runtime::BufferId;
using runtime::DeviceId;
using runtime::kHost;

absl::StatusOr<Emitted> Emitter::Emit(int threads, int state_count) && {
  ABSL_RETURN_IF_ERROR(EmitEntry(module_.functions.front(), state_count));
  if (!callees_.empty()) {
    const int over_callees = EmitJumpUnless(sizes_.Of(0));
    buffers_.StartCallees();
    // Each may call more.
    for (size_t i = 0; i < callees_.size(); ++i) ABSL_RETURN_IF_ERROR(EmitCallee(*callees_[i]));
    LandHere(over_callees);
  }
  for (const runtime::Port& port : program_.outputs) {
    program_.buffers[port.buffer].last_use = here();
  }
  for (const GeneratedCode& generated : kernels_.generated) program_.code.push_back(generated.code);
  program_.strings = module_.strings.texts();
  ABSL_ASSIGN_OR_RETURN(program_.constants, buffers_.weights().Build(threads));
  return std::move(emitted_);
}

absl::Status Emitter::EmitEntry(const ir::Function& function, size_t state_count) {
  const ir::Block& body = function.body;
  for (const auto& param : body.params) {
    for (const Expr& dim : param->type.shape) {
      if (dim.is(ir::ExprKind::kSymbol)) sizes_.Define(dim, /*late=*/false);
    }
  }
  for (size_t i = 0; const auto& param : body.params) {
    const bool is_state = i + state_count >= body.params.size();
    const ir::Input& input = function.inputs[i++];
    buffers_.Bind(param.get(),
                  is_state ? AddState(param.get(), input) : AddParameter(param.get(), input));
    inputs_.insert(param.get());
  }
  ABSL_RETURN_IF_ERROR(EmitBlock(body));
  const size_t visible = body.results.size() - state_count;
  for (size_t i = 0; Value* const& result : std::span(body.results).first(visible)) {
    BufferId buffer = buffers_.Find(result, kHost);
    // The caller may keep an output, or write to it, so it must not be an input.
    if (program_.buffers[buffer].kind == Buffer::Kind::kInput) buffer = buffers_.Own(result, kHost);
    const ir::Output& output = function.outputs[i++];
    program_.outputs.push_back(PortOf(output.name, output.role, result->type, buffer));
  }
  for (size_t i = visible; runtime::State& state : program_.states) {
    const BufferId buffer = buffers_.Own(body.results[i], buffers_.device(state.input.buffer));
    state.output = PortOf(function.outputs[i].name, Role::kTensor, body.results[i]->type, buffer);
    ++i;
  }
  buffers_.AwaitAll();
  inputs_.clear();
  return absl::OkStatus();
}

BufferId Emitter::AddParameter(const Value* param, const ir::Input& input) {
  const DeviceId device = IdOf(param->device);
  if (const std::optional<Tensor>& initial = input.initial) {
    const int constant = buffers_.weights().AddUnshared(*initial);
    program_.weights.push_back({input.name, initial->dtype(), initial->shape(), constant});
    return buffers_.AddWeight(constant, device);
  }
  const BufferId buffer =
      buffers_.Add({.kind = device == kHost ? Buffer::Kind::kInput : Buffer::Kind::kArena,
                    .index = static_cast<int32_t>(program_.inputs.size()),
                    .bytes = sizes_.Of(param->type.bytes()),
                    .device = device});
  program_.inputs.push_back(PortOf(input.name, input.role, param->type, buffer));
  return buffer;
}

// The buffer is dynamic, so that `append` may take it over.
BufferId Emitter::AddState(const Value* param, const ir::Input& input) {
  const BufferId buffer = buffers_.Add({.kind = Buffer::Kind::kDynamic,
                                        .bytes = sizes_.Of(param->type.bytes()),
                                        .device = IdOf(param->device)});
  buffers_.Protect(buffer);
  program_.states.push_back({.input = PortOf(input.name, Role::kTensor, param->type, buffer)});
  return buffer;
}

runtime::Port Emitter::PortOf(const std::string& name, Role role, const ir::Type& type,
                              BufferId buffer) {
  runtime::Port port = {.name = name, .dtype = type.dtype, .buffer = buffer, .role = role};
  for (const Expr& dim : type.shape) port.shape.push_back(Named(dim));
  return port;
}

runtime::NamedSize Emitter::Named(const Expr& size) {
  return {size.is(ir::ExprKind::kSymbol) ? size.text() : ir::ToString(size), sizes_.Of(size)};
}

DeviceId Emitter::IdOf(const ir::VirtualDevice& device) {
  if (IsOnHost(device)) return kHost;
  return Intern(program_.devices, runtime::DeviceSpec{*device.type, device.ordinal.value_or(0)});
}

int Emitter::FirstKernel(const Kernels::Use& use, DeviceId device) {
  const auto [it, fresh] =
      first_kernels_.try_emplace({use.target, use.plan, device}, program_.kernels.size());
  if (fresh) {
    for (const KernelPlan::Step& step : kernels_.generated[use.target].plans[use.plan].steps) {
      runtime::Kernel& kernel = program_.kernels.emplace_back(step.kernel);
      kernel.device = device;
      kernel.code = use.target;
    }
  }
  return it->second;
}

absl::StatusOr<Emitted> EmitProgram(const ir::Module& module, const Kernels& kernels, int threads,
                                    int state_count) {
  return Emitter(module, kernels).Emit(threads, state_count);
}

}  // namespace heddle
