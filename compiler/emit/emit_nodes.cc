#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/emit/emitter.h"
#include "ir/devices/host_reads.h"
#include "ir/expr_walk.h"
#include "ir/ops.h"

namespace heddle {
namespace {

namespace ops = ir::ops;
using ir::Expr;
using ir::Node;
using ir::Value;
using runtime::kHost;

std::string LabelOf(const Node& node) {
  return node.sources.empty() ? std::string(node.op->name) : absl::StrJoin(node.sources, ", ");
}

}  // namespace

absl::Status Emitter::EmitBlock(const ir::Block& block) {
  for (const Node* node : liveness_.order(block)) {
    ABSL_RETURN_IF_ERROR(EmitNode(*node));
    buffers_.Release(liveness_.DeadAfter(*node));
  }
  return absl::OkStatus();
}

absl::Status Emitter::EmitNode(const Node& node) {
  if (node.op == &ops::kIf) return EmitIf(node);
  if (node.op == &ops::kLoop) return EmitLoop(node);
  if (node.op == &ops::kCall) return EmitCall(node);

  if (const auto use = kernels_.uses.find(&node); use != kernels_.uses.end()) {
    EmitKernel(node, use->second);
  } else if (ir::IsHostCall(node)) {
    EmitHostCall(node);
  } else if (node.op == &ops::kAppend) {
    EmitAppend(node);
  } else if (node.op == &ops::kDeviceCopy) {
    const Value* operand = node.operands[0];
    buffers_.EmitCopy(operand, buffers_.NewFor(node.result(), IdOf(node.result()->device)),
                      /*between_nodes=*/!inputs_.contains(operand));
  } else if (node.op == &ops::kRequire) {
    EmitCheck({node.attrs.Get<ir::Exprs>("condition")[0],
               absl::StrCat(Describe(node), ": ", node.attrs.Get<std::string>("message"))});
  } else if (node.op == &ops::kGuard) {
    const ir::Attrs& attrs = node.attrs;
    buffers_.Emit(runtime::Guard{
        attrs.Get<std::string>("choice"), sizes_.Of(attrs.Get<ir::Exprs>("value")[0]),
        attrs.Get<int64_t>("assumed"), attrs.Get<int64_t>("likely_values")});
  } else if (node.op == &ops::kReadSizes) {
    EmitReadSizes(node);
  } else {
    return absl::UnimplementedError(absl::StrCat(Describe(node), " has no tensor expression"));
  }
  return absl::OkStatus();
}

void Emitter::EmitKernel(const Node& node, const Kernels::Use& use) {
  for (const te::Requirement& requirement : use.requirements) EmitCheck(requirement);
  if (use.plan < 0) return;
  const KernelPlan& plan = kernels_.generated[use.target].plans[use.plan];
  const DeviceId device = IdOf(node.result()->device);

  // The plan's buffers. An operand is fetched only if a step reads it, since a constant that is
  // packed or written into the code need not be stored as well.
  std::vector<std::optional<BufferId>> ids(use.inputs.size());
  for (const Value* result : use.outputs) {
    ids.emplace_back(use.scatters ? buffers_.Overwrite(node.operands[0], result, device)
                                  : buffers_.NewFor(result, device));
  }
  for (const auto& [input, packing] : plan.packed) {
    const int weight = buffers_.weights().Add(*AsConstant(use.inputs[input]), &packing);
    ids.emplace_back(buffers_.AddWeight(weight, device));
  }
  for (const Expr& bytes : plan.temporaries) ids.emplace_back(buffers_.NewTemporary(bytes, device));

  for (int kernel = FirstKernel(use, device); const KernelPlan::Step& step : plan.steps) {
    runtime::Launch launch = {.kernel = kernel++,
                              .tasks = sizes_.Of(step.tasks),
                              .scratch_bytes = sizes_.Of(step.scratch_bytes),
                              .label = LabelOf(node),
                              .flops = sizes_.Of(step.flops)};
    for (const Expr& size : step.sizes)
      launch.sizes.push_back(sizes_.Of(Substitute(size, use.offsets)));
    for (const int i : step.buffers) {
      if (!ids[i]) ids[i] = buffers_.Fetch(use.inputs[i], device);
      launch.buffers.push_back(*ids[i]);
    }
    emitted_.launches[&node].push_back(buffers_.Emit(std::move(launch)));
  }
}

void Emitter::EmitHostCall(const Node& node) {
  runtime::HostCall call = {
      .function = Intern(program_.host_functions, node.attrs.Get<std::string>("function")),
      .node = Describe(node),
      .label = LabelOf(node)};
  for (Value* const& operand : node.operands) {
    call.inputs.push_back(
        {operand->type.dtype, DimensionsOf({&operand, 1}), buffers_.Fetch(operand, kHost)});
  }

  std::vector<std::pair<Expr, SizeId>> chosen;  // The dimensions that hold a fresh symbol.
  for (const Value* result : node.Results()) {
    runtime::HostCall::Operand& output = call.outputs.emplace_back();
    output.dtype = result->type.dtype;
    const size_t chosen_before = chosen.size();
    for (const Expr& dim : result->type.shape) {
      if (sizes_.Knows(dim)) {
        output.shape.push_back(sizes_.Of(dim));
        continue;
      }
      const SizeId variable = sizes_.NewVariable(/*late=*/true);
      output.shape.push_back(variable);
      call.variables.push_back(variable);
      chosen.emplace_back(dim, variable);
    }
    output.buffer = chosen.size() > chosen_before ? buffers_.AddEmpty(kHost)
                                                  : buffers_.Declare(result->type.bytes(), kHost,
                                                                     liveness_.IsHandedOn(result));
    buffers_.Bind(result, output.buffer);
  }
  emitted_.launches[&node].push_back(buffers_.Emit(std::move(call)));

  for (const auto& [dim, variable] : chosen) sizes_.BindIfFresh(dim, variable);
  for (const auto& [dim, variable] : chosen) {
    const runtime::NamedSize expected = Named(dim);
    if (expected.size == variable) continue;
    buffers_.Emit(
        runtime::Check{sizes_.Equal(expected.size, variable),
                       absl::StrCat(Describe(node), ": the sizes of its results do not agree"),
                       {expected, {"the size given for it", variable}}});
  }
}

void Emitter::EmitAppend(const Node& node) {
  const DeviceId device = IdOf(node.result()->device);
  const Value* rows = node.operands[1];
  const BufferId buffer = buffers_.Own(node.operands[0], device);
  buffers_.Emit(
      runtime::Append{buffers_.Fetch(rows, device), buffer, sizes_.Of(rows->type.bytes())});
  buffers_.Bind(node.result(), buffer);
}

void Emitter::EmitReadSizes(const Node& node) {
  const Value* operand = node.operands[0];
  const BufferId buffer = buffers_.Fetch(operand, kHost);
  for (int64_t i = 0; const Expr& symbol : node.attrs.Get<ir::Exprs>("symbols")) {
    buffers_.Emit(
        runtime::LoadSize{sizes_.Define(symbol, /*late=*/true), buffer, operand->type.dtype, i++});
    if (operand->type.dtype == DType::kBool) flags_.insert(symbol);
    if (!ir::IsSignedSymbol(symbol)) {
      EmitCheck({Le(0, symbol), absl::StrCat(Describe(node), ": a size is negative")});
    }
  }
}

void Emitter::EmitCheck(const te::Requirement& requirement) {
  runtime::Check check = {sizes_.Of(requirement.condition), requirement.message};
  for (const Expr& symbol : ir::Collect(requirement.condition, ir::ExprKind::kSymbol)) {
    if (!flags_.contains(symbol)) check.shown.push_back(Named(symbol));
  }
  buffers_.Emit(std::move(check));
}

}  // namespace heddle
