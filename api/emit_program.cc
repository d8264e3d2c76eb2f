#include "api/emit_program.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/buffer_table.h"
#include "api/size_table.h"
#include "ir/expr_walk.h"
#include "ir/ops.h"

namespace heddle {
namespace {

namespace ops = ir::ops;
using ir::Expr;
using ir::Node;
using ir::Value;
using runtime::Buffer;
using runtime::BufferId;
using runtime::DeviceId;
using runtime::kHost;
using runtime::SizeId;

class Emitter {
 public:
  Emitter(const Kernels& kernels, GeneratedCode generated,
          const std::optional<ir::VirtualDevice>& device)
      : kernels_(kernels), plans_(std::move(generated.plans)) {
    if (device) {
      program_.devices.push_back({*device->type, *device->ordinal, std::move(generated.code)});
    } else {
      program_.code = std::move(generated.code);
    }
    for (const KernelPlan& plan : plans_) {
      first_kernel_.push_back(static_cast<int>(program_.kernels.size()));
      for (const KernelPlan::Step& step : plan.steps) {
        program_.kernels.emplace_back(step.kernel).device = device ? 0 : kHost;
      }
    }
  }

  absl::StatusOr<runtime::Program> Emit(const ir::Function& function, int threads) && {
    const ir::Block& body = function.body;
    outputs_.insert(body.results.begin(), body.results.end());
    for (const auto& param : body.params) {
      for (const Expr& dim : param->type.shape) {
        if (dim.is(ir::ExprKind::kSymbol)) sizes_.Define(dim, /*late=*/false);
      }
    }
    for (int i = 0; i < std::ssize(body.params); ++i) {
      const Value* param = body.params[i].get();
      const BufferId buffer = buffers_.AddInput(i, param->type.bytes());
      buffers_.Bind(param, buffer);
      program_.inputs.push_back(PortOf(function.inputs[i].name, param, buffer));
    }
    ABSL_RETURN_IF_ERROR(EmitBlock(body));
    for (size_t i = 0; i < body.results.size(); ++i) {
      const Value* result = body.results[i];
      // The caller may keep an output, or write to it, so it must not be an input or a weight.
      const BufferId buffer = result->node && !AsConstant(result) ? buffers_.Use(result, kHost)
                                                                  : CopyOf(result, kHost, true);
      program_.outputs.push_back(PortOf(function.outputs[i].name, result, buffer));
    }
    ABSL_ASSIGN_OR_RETURN(program_.constants, buffers_.weights().Build(threads));
    return std::move(program_);
  }

 private:
  // A value that control flow assigns in more than one place.
  struct Slot {
    const Value* value;
    BufferId buffer;
    std::vector<int> varying_axes;  // Those whose symbols the assignment sets.
  };

  int here() const { return static_cast<int>(program_.instructions.size()); }
  int Append(runtime::Instruction instruction) {
    program_.instructions.push_back(std::move(instruction));
    return here() - 1;
  }

  runtime::Port PortOf(const std::string& name, const Value* value, BufferId buffer) {
    runtime::Port port = {.name = name, .dtype = value->type.dtype, .buffer = buffer};
    for (const Expr& dim : value->type.shape) port.shape.push_back(Named(dim));
    return port;
  }

  runtime::NamedSize Named(const Expr& size) {
    return {size.is(ir::ExprKind::kSymbol) ? size.text() : ir::ToString(size), sizes_.Of(size)};
  }

  DeviceId DeviceOf(const Value* value) const {
    for (DeviceId id = 0; const runtime::Device& device : program_.devices) {
      if (value->device.type == device.driver && value->device.ordinal == device.ordinal) return id;
      ++id;
    }
    return kHost;
  }

  BufferId CopyOf(const Value* value, DeviceId device, bool is_output) {
    const BufferId copy = buffers_.New(value->type.bytes(), device, is_output);
    EmitCopy(buffers_.Use(value, device), copy);
    return copy;
  }

  void EmitCopy(BufferId from, BufferId to) {
    Append(runtime::Copy{buffers_.Use(from), buffers_.Use(to), program_.buffers[to].bytes});
  }

  absl::Status EmitBlock(const ir::Block& block) {
    for (const Node& node : block.nodes) {
      if (const auto use = kernels_.uses.find(&node); use != kernels_.uses.end()) {
        EmitKernel(node, use->second);
      } else if (node.op == &ops::kIf) {
        ABSL_RETURN_IF_ERROR(EmitIf(node));
      } else if (node.op == &ops::kLoop) {
        ABSL_RETURN_IF_ERROR(EmitLoop(node));
      } else if (node.op == &ops::kDeviceCopy) {
        const Value* result = node.result();
        buffers_.Bind(result,
                      CopyOf(node.operands[0], DeviceOf(result), outputs_.contains(result)));
      } else if (node.op == &ops::kRequire) {
        EmitCheck({node.attrs.Get<ir::Exprs>("condition")[0],
                   absl::StrCat(Describe(node), ": ", node.attrs.Get<std::string>("message"))});
      } else if (node.op == &ops::kReadSizes) {
        for (int64_t i = 0; const Expr& symbol : node.attrs.Get<ir::Exprs>("symbols")) {
          EmitLoad(sizes_.Define(symbol, /*late=*/true), node.operands[0], i++);
          if (!ir::IsSignedSymbol(symbol)) {
            EmitCheck({Le(0, symbol), absl::StrCat(Describe(node), ": a size is negative")});
          }
        }
      } else if (node.op != &ops::kConstant) {
        return absl::UnimplementedError(absl::StrCat(Describe(node), " has no tensor expression"));
      }
    }
    return absl::OkStatus();
  }

  void EmitCheck(const te::Requirement& requirement) {
    runtime::Check check = {sizes_.Of(requirement.condition), requirement.message};
    for (const Expr& symbol : ir::Collect(requirement.condition, ir::ExprKind::kSymbol)) {
      check.shown.push_back(Named(symbol));
    }
    Append(std::move(check));
  }

  void EmitLoad(SizeId variable, const Value* value, int64_t element = 0) {
    Append(runtime::LoadSize{variable, buffers_.Use(value, kHost), value->type.dtype, element});
  }

  void EmitKernel(const Node& node, const Kernels::Use& use) {
    for (const te::Requirement& requirement : use.requirements) EmitCheck(requirement);
    const KernelPlan& plan = plans_[use.request];
    if (node.results.empty()) return;
    const DeviceId device = DeviceOf(node.result());
    // The plan's buffers that follow the operands.
    std::vector<BufferId> own;
    for (const Value* result : node.Results()) {
      own.push_back(buffers_.New(result->type.bytes(), device, outputs_.contains(result)));
      buffers_.Bind(result, own.back());
    }
    for (const auto& [input, packing] : plan.packed) {
      own.push_back(buffers_.AddWeight(*AsConstant(node.operands[input]), device, &packing));
    }
    for (const Expr& bytes : plan.temporaries) own.push_back(buffers_.New(bytes, device));

    const int operands = static_cast<int>(node.operands.size());
    for (int kernel = first_kernel_[use.request]; const KernelPlan::Step& step : plan.steps) {
      runtime::Launch launch = {.kernel = kernel++,
                                .tasks = sizes_.Of(step.tasks),
                                .scratch_bytes = sizes_.Of(step.scratch_bytes),
                                .label = node.sources.empty() ? std::string(node.op->name)
                                                              : absl::StrJoin(node.sources, ", "),
                                .flops = sizes_.Of(step.flops)};
      for (const Expr& size : step.sizes) launch.sizes.push_back(sizes_.Of(size));
      for (const int i : step.buffers) {
        launch.buffers.push_back(i < operands ? buffers_.Use(node.operands[i], device)
                                              : buffers_.Use(own[i - operands]));
      }
      Append(std::move(launch));
    }
  }

  // Declares the slot of `value`, which has symbols of its own wherever it differs from `sample`.
  Slot DeclareSlot(const Value* value, const Value* sample, bool is_output) {
    Slot slot = {.value = value};
    for (int axis = 0; axis < value->type.rank(); ++axis) {
      if (value->type.shape[axis] == sample->type.shape[axis]) continue;
      sizes_.Define(value->type.shape[axis], /*late=*/true);
      slot.varying_axes.push_back(axis);
    }
    const SizeId bytes = slot.varying_axes.empty() ? sizes_.Of(value->type.bytes())
                                                   : sizes_.NewVariable(/*late=*/true);
    slot.buffer = buffers_.Declare(bytes, DeviceOf(value), is_output);
    buffers_.Bind(value, slot.buffer);
    return slot;
  }

  // Assigns all slots at once: a value may be a slot's old contents, or be sized by its symbols.
  void Assign(std::span<const Slot> slots, std::span<Value* const> values) {
    std::vector<runtime::SetSize> settings;
    const auto set_later = [&](SizeId variable, const Expr& size) {
      const runtime::SetSize snapshot = {sizes_.NewVariable(/*late=*/true), sizes_.Of(size)};
      Append(snapshot);
      settings.push_back({variable, snapshot.variable});
    };
    std::vector<std::pair<BufferId, BufferId>> copies;
    for (size_t i = 0; i < slots.size(); ++i) {
      const Slot& slot = slots[i];
      const Value* value = values[i];
      if (value == slot.value) continue;
      for (const int axis : slot.varying_axes) {
        set_later(sizes_.Of(slot.value->type.shape[axis]), value->type.shape[axis]);
      }
      if (!slot.varying_axes.empty())
        set_later(program_.buffers[slot.buffer].bytes, value->type.bytes());
      const bool is_slot = std::ranges::find(slots, value, &Slot::value) != slots.end();
      const DeviceId device = DeviceOf(slot.value);
      copies.emplace_back(is_slot ? CopyOf(value, device, false) : buffers_.Use(value, device),
                          slot.buffer);
    }
    for (const runtime::SetSize& setting : settings) Append(setting);
    for (const auto [from, to] : copies) {
      buffers_.AllocateIfDynamic(to);
      EmitCopy(from, to);
    }
  }

  void LandHere(int jump) {
    std::get<runtime::JumpUnless>(program_.instructions[jump]).target = here();
  }

  absl::Status EmitIf(const Node& node) {
    std::vector<Slot> slots;
    for (size_t i = 0; const Value* result : node.Results()) {
      slots.push_back(DeclareSlot(result, node.blocks[0].results[i++], outputs_.contains(result)));
    }
    SizeId condition = sizes_.NewVariable(/*late=*/true);
    EmitLoad(condition, node.operands[0]);
    int skip = Append(runtime::JumpUnless{condition});
    for (const ir::Block& branch : node.blocks) {
      sizes_.EnterScope();
      ABSL_RETURN_IF_ERROR(EmitBlock(branch));
      Assign(slots, branch.results);
      sizes_.LeaveScope();
      const int leave = &branch == &node.blocks[0] ? Append(runtime::JumpUnless{sizes_.Of(0)}) : -1;
      LandHere(std::exchange(skip, leave));
    }
    return absl::OkStatus();
  }

  absl::Status EmitLoop(const Node& node) {
    const ir::Block& body = node.blocks[0];
    std::vector<Slot> slots;
    for (int i = 0; i < std::ssize(body.params); ++i) {
      slots.push_back(DeclareSlot(body.params[i].get(), node.operands[i + 1],
                                  outputs_.contains(node.result(i))));
    }
    const SizeId condition = sizes_.NewVariable(/*late=*/true);
    EmitLoad(condition, node.operands[0]);
    Assign(slots, std::span(node.operands).subspan(1));

    const int top = Append(runtime::JumpUnless{condition});
    const size_t outer_buffers = program_.buffers.size();
    sizes_.EnterScope();
    ABSL_RETURN_IF_ERROR(EmitBlock(body));
    EmitLoad(condition, body.results[0]);
    Assign(slots, std::span(body.results).subspan(1));
    sizes_.LeaveScope();
    // What the body reads from outside must survive until its last iteration.
    for (Buffer& buffer : std::span(program_.buffers).first(outer_buffers)) {
      if (buffer.last_use >= top) buffer.last_use = here();
    }
    Append(runtime::JumpUnless{sizes_.Of(0), top});
    LandHere(top);

    for (int i = 0; const Slot& slot : slots) {
      const Value* result = node.result(i++);
      buffers_.Bind(result, slot.buffer);
      for (const int axis : slot.varying_axes) {
        Append(runtime::SetSize{sizes_.Define(result->type.shape[axis], /*late=*/true),
                                sizes_.Of(slot.value->type.shape[axis])});
      }
    }
    return absl::OkStatus();
  }

  const Kernels& kernels_;
  std::vector<KernelPlan> plans_;
  std::vector<int> first_kernel_;  // Of each plan, in the program's list.
  runtime::Program program_;
  SizeTable sizes_{program_};
  BufferTable buffers_{program_, sizes_};
  absl::flat_hash_set<const Value*> outputs_;
};

}  // namespace

absl::StatusOr<runtime::Program> EmitProgram(const ir::Function& function, const Kernels& kernels,
                                             GeneratedCode generated,
                                             const std::optional<ir::VirtualDevice>& device,
                                             int threads) {
  return Emitter(kernels, std::move(generated), device).Emit(function, threads);
}

}  // namespace heddle
