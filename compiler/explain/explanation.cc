#include "compiler/explain/explanation.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/compiler.h"
#include "compiler/explain/steps.h"
#include "compiler/record.h"
#include "ir/index.h"
#include "runtime/exec/context.h"
#include "runtime/format/sizes.h"
#include "runtime/memory/memory_plan.h"

namespace heddle::explain {
namespace {

using Kind = Step::Kind;
using runtime::Buffer;
using runtime::Program;

// What the compiler's cost models take a symbol to be.
int64_t TypicalSize() { return ir::Estimate(ir::Symbol("n")); }

void AddTopsOfRanges(const ir::Function& function, Dimensions& dimensions) {
  for (const auto& param : function.body.params) {
    for (const ir::Expr& dim : param->type.shape) {
      if (const std::optional<ir::SizeHint> range = HintOf(dim))
        dimensions.try_emplace(dim.text(), range->most);
    }
  }
}

// Evaluates Program::sizes, and notes which dimensions had to be guessed.
std::vector<int64_t> SizesOf(const Program& program, const Dimensions& dimensions,
                             std::vector<std::string>& notes) {
  std::vector<int64_t> sizes(program.sizes.size(), TypicalSize());
  std::set<std::string> guessed;
  for (const runtime::Port& port : program.inputs) {
    for (const auto& [name, id] : port.shape) {
      if (program.sizes[id].kind != runtime::Size::Kind::kVariable) continue;
      if (dimensions.contains(name)) {
        sizes[id] = dimensions.at(name);
      } else {
        guessed.insert(name);
      }
    }
  }
  if (!guessed.empty()) {
    notes.push_back(absl::StrCat("Sizes take ", absl::StrJoin(guessed, " and "), " to be ",
                                 TypicalSize(), ". Give --input or --dim for true ones."));
  }
  runtime::EvaluateSizes(program.sizes, sizes);
  return sizes;
}

absl::StatusOr<DeviceUsage> DescribeDevice(const Program& program, runtime::DeviceId id,
                                           std::span<const int64_t> sizes) {
  DeviceUsage device = {.name = NameOf(program, id)};
  std::set<int32_t> constants;
  std::vector<runtime::LiveRange> blocks;
  for (const Buffer& buffer : program.buffers) {
    if (buffer.device != id) continue;
    if (buffer.kind == Buffer::Kind::kArena) {
      blocks.push_back({sizes[buffer.bytes], buffer.first_use, buffer.last_use});
    } else if (buffer.kind == Buffer::Kind::kConstant && constants.insert(buffer.index).second) {
      device.weight_bytes += program.constants[buffer.index].bytes;
    }
  }
  ABSL_ASSIGN_OR_RETURN(const runtime::MemoryPlan plan, runtime::PlanMemory(blocks));
  device.arena_bytes = plan.bytes;
  return device;
}

// Lists `names`, and then any other source nodes of `steps`, each on the device of its last step.
std::vector<Node> ListNodes(std::span<const std::string> names, std::span<const Step> steps) {
  std::vector<Node> nodes;
  absl::flat_hash_map<std::string_view, size_t> positions;
  const auto find = [&](const std::string& name) -> Node& {
    const auto [it, fresh] = positions.try_emplace(name, nodes.size());
    if (fresh) nodes.push_back({name});
    return nodes[it->second];
  };
  for (const std::string& name : names) find(name);
  for (int i = 0; i < std::ssize(steps); ++i) {
    for (const std::string& name : steps[i].nodes) {
      Node& node = find(name);
      node.device = steps[i].device;
      if (node.steps.empty() || node.steps.back() != i) node.steps.push_back(i);
    }
  }
  return nodes;
}

void GiveReason(const CompilationRecord& record, std::span<const Step> steps, Node& node) {
  const std::string default_device = NameOf(record.devices.front().device);
  if (const auto decision = record.decisions.find(node.name); decision != record.decisions.end()) {
    node.device = NameOf(decision->second.device);
    node.reason = decision->second.reason;
  } else if (node.steps.empty()) {
    node.device = default_device;
  } else if (record.devices.size() == 1) {
    node.reason = "the only device";
  } else {
    node.reason = "planned from the model's annotations and the default device";
  }
  if (node.steps.empty()) {
    node.reason = "folded away while compiling, so nothing runs for it";
    return;
  }
  std::set<std::string> others;
  for (const int step : node.steps) {
    if (steps[step].kind != Kind::kOther) others.insert(steps[step].device);
  }
  others.erase(node.device);
  if (!others.empty()) {
    absl::StrAppend(&node.reason, "; part of it runs on ", absl::StrJoin(others, " and "));
  }
}

}  // namespace

absl::StatusOr<Explanation> Explain(const Compiled& compiled, Dimensions dimensions) {
  if (compiled.program.speculation.is_stub) {
    return absl::InvalidArgumentError(
        "the model's plan depends on ranks that only its inputs tell. Fix them with --rank or "
        "--dim.");
  }
  const Program& program = compiled.program;
  Explanation explanation;
  auto& [devices, nodes, steps, notes] = explanation;
  if (compiled.record) AddTopsOfRanges(compiled.record->module.functions[0], dimensions);
  const std::vector<int64_t> sizes = SizesOf(program, dimensions, notes);
  for (runtime::DeviceId id = runtime::kHost; id < std::ssize(program.devices); ++id) {
    ABSL_ASSIGN_OR_RETURN(devices.emplace_back(), DescribeDevice(program, id, sizes));
  }
  std::ranges::sort(devices.begin() + 1, devices.end(), {}, &DeviceUsage::name);

  if (!compiled.record) {
    steps = ListSteps(program, sizes);
    nodes = ListNodes({}, steps);
    for (Node& node : nodes) node.reason = "settled when the file was compiled";
    notes.emplace_back(
        "A compiled file keeps its launches, copies and memory. For reasons, types, control flow "
        "and folded nodes, explain its model with the same options.");
    return explanation;
  }
  const CompilationRecord& record = *compiled.record;
  steps = ListSteps(record, dimensions);
  nodes = ListNodes(record.source_nodes, steps);
  for (Node& node : nodes) GiveReason(record, steps, node);
  for (const AvailableDevice& available : record.devices) {
    const std::string name = NameOf(available.device);
    auto device = std::ranges::find(devices, name, &DeviceUsage::name);
    if (device == devices.end()) device = devices.insert(device, {name});
    device->target = available.device.target->ToString();
    device->capacity_bytes = available.memory_bytes;
  }
  return explanation;
}

void AddTimes(std::span<const runtime::LaunchProfile> profile, int runs, Explanation& explanation) {
  absl::flat_hash_map<int32_t, double> seconds;
  for (const runtime::LaunchProfile& launch : profile) seconds[launch.instruction] = launch.seconds;
  for (Step& step : explanation.steps) {
    for (const int32_t launch : step.launches) {
      step.ms = step.ms.value_or(0) + seconds[launch] * 1e3 / runs;
    }
  }
}

}  // namespace heddle::explain
