#include "api/explain/explanation.h"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/compiler.h"
#include "api/record.h"
#include "ir/config.h"
#include "ir/expr_walk.h"
#include "ir/host_reads.h"
#include "ir/index.h"
#include "ir/lower.h"
#include "ir/ops.h"
#include "runtime/context.h"
#include "runtime/memory_plan.h"
#include "runtime/sizes.h"

namespace heddle::explain {
namespace {

using Kind = Step::Kind;
using runtime::Buffer;
using runtime::Program;

std::string NameOf(const ir::VirtualDevice& device) {
  return absl::StrCat(device.type.value_or(std::string(ir::kCpuType)), ":",
                      device.ordinal.value_or(0));
}

std::string NameOf(const Program& program, runtime::DeviceId id) {
  if (id == runtime::kHost) return NameOf({});
  return NameOf({.type = program.devices[id].driver, .ordinal = program.devices[id].ordinal});
}

// What the compiler's cost models take a symbol to be.
int64_t TypicalSize() { return ir::Estimate(ir::Symbol("n")); }

void AddRead(int read, Step& step) {
  if (std::ranges::count(step.reads, read) == 0) step.reads.push_back(read);
}

// Lists the steps of a planned and lowered module.
class GraphReader {
 public:
  GraphReader(const CompilationRecord& record, const Dimensions& dimensions) : record_(record) {
    for (const auto& [name, value] : dimensions) symbols_[ir::Symbol(name)] = value;
  }

  std::vector<Step> Read() && {
    const ir::Function& entry = record_.module.functions.front();
    for (size_t i = 0; const auto& param : entry.body.params) {
      Add({.kind = Kind::kInput, .name = entry.inputs[i++].name}, {}, {param.get()});
    }
    ReadBlock(entry.body, 0);
    for (size_t i = 0; ir::Value* result : entry.body.results) {
      Step step = {.kind = Kind::kOutput, .name = entry.outputs[i++].name};
      Describe({result}, step);
      Add(std::move(step), {result}, {});
    }
    for (const ir::Function& callee : std::span(record_.module.functions).subspan(1)) {
      Add({.kind = Kind::kOther, .name = "function " + callee.name}, {}, ParamsOf(callee.body));
      ReadBlock(callee.body, 1);
    }
    return std::move(steps_);
  }

 private:
  using Values = std::vector<ir::Value*>;

  static Values ParamsOf(const ir::Block& block) {
    Values params;
    for (const auto& param : block.params) params.push_back(param.get());
    return params;
  }

  int64_t BytesOf(const ir::Value* value) const {
    return ir::Estimate(ir::Substitute(value->type.bytes(), symbols_));
  }

  void Describe(const Values& results, Step& step) const {
    if (step.device.empty()) {
      step.device = NameOf(results.empty() ? ir::VirtualDevice() : results[0]->device);
    }
    for (const ir::Value* result : results) {
      absl::StrAppend(&step.type, step.type.empty() ? "" : ", ", ToString(result->type));
      step.bytes += BytesOf(result);
    }
  }

  void Add(Step step, const Values& operands, const Values& results) {
    Describe(results, step);
    for (const ir::Value* operand : operands) {
      if (AsConstant(operand)) {
        step.weight_bytes += BytesOf(operand);
      } else {
        AddRead(producers_.at(operand), step);
      }
    }
    for (const ir::Value* result : results) producers_[result] = static_cast<int>(steps_.size());
    steps_.push_back(std::move(step));
  }

  void ReadBlock(const ir::Block& block, int depth) {
    for (const ir::Node& node : block.nodes) {
      if (node.op == &ir::ops::kConstant || node.op == &ir::ops::kRequire) continue;
      if (node.op == &ir::ops::kDeviceCopy) {
        ReadCopy(node, depth);
        continue;
      }
      Step step = {.name = std::string(node.op->name), .nodes = node.sources, .depth = depth};
      if (const auto found = record_.launches.find(&node); found != record_.launches.end()) {
        step.launches = found->second;
      }
      Values operands = node.operands;
      if (ir::IsHostCall(node)) {
        step.kind = Kind::kHostCall;
        step.name = node.attrs.Get<std::string>("function");
      } else if (!ir::IsLowerable(node)) {
        step.kind = Kind::kOther;
        // Control flow has a step ahead of each block, and one after them all for its results.
        for (const ir::Block& inner : node.blocks) {
          Step head = step;
          if (&inner != &node.blocks.front()) head.name = "else";
          Add(std::move(head), node.operands, ParamsOf(inner));
          ReadBlock(inner, depth + 1);
          if (&inner == &node.blocks.front()) operands.clear();
          operands.insert(operands.end(), inner.results.begin(), inner.results.end());
        }
        if (!node.blocks.empty()) step.name.insert(0, "end ");
      }
      Add(std::move(step), operands, node.Results());
    }
  }

  void ReadCopy(const ir::Node& node, int depth) {
    const ir::Value* operand = node.operands[0];
    const int source = producers_.at(operand);
    const ir::VirtualDevice& from = operand->device;
    const ir::VirtualDevice& to = node.result()->device;
    if (NameOf(from) == NameOf(to) && from.scope == to.scope) {
      producers_[node.result()] = source;
      return;
    }
    const Step& producer = steps_[source];
    Add({.kind = Kind::kCopy,
         .name = producer.nodes.empty() ? producer.name : producer.nodes.back(),
         .depth = depth,
         .from = NameOf(from),
         .between_nodes = producer.kind != Kind::kInput},
        node.operands, node.Results());
  }

  const CompilationRecord& record_;
  ir::ExprMap symbols_;
  absl::flat_hash_map<const ir::Value*, int> producers_;
  std::vector<Step> steps_;
};

// Lists the steps of a program alone. The first step to touch a buffer is taken to write it.
class ProgramReader {
 public:
  ProgramReader(const Program& program, std::span<const int64_t> sizes)
      : program_(program), sizes_(sizes) {}

  std::vector<Step> Read() && {
    for (const runtime::Port& port : program_.inputs) {
      Add({.kind = Kind::kInput, .name = port.name}, {port.buffer});
    }
    for (int32_t index = 0; const runtime::Instruction& instruction : program_.instructions) {
      std::visit([&](const auto& one) { ReadInstruction(one, index); }, instruction);
      ++index;
    }
    for (const runtime::Port& port : program_.outputs) {
      Add({.kind = Kind::kOutput, .name = port.name}, {port.buffer});
      steps_.back().bytes = sizes_[program_.buffers[port.buffer].bytes];
    }
    return std::move(steps_);
  }

 private:
  static Step Launched(Kind kind, std::string name, const std::string& label, int32_t index) {
    return {.kind = kind,
            .name = std::move(name),
            .nodes = absl::StrSplit(label, ", "),
            .launches = {index}};
  }

  void ReadInstruction(const runtime::Launch& launch, int32_t index) {
    Add(Launched(Kind::kKernel, program_.kernels[launch.kernel].symbol, launch.label, index),
        launch.buffers);
  }

  void ReadInstruction(const runtime::HostCall& call, int32_t index) {
    std::vector<runtime::BufferId> buffers;
    for (const auto* operands : {&call.inputs, &call.outputs}) {
      for (const runtime::HostCall::Operand& operand : *operands) buffers.push_back(operand.buffer);
    }
    Add(Launched(Kind::kHostCall, program_.host_functions[call.function], call.label, index),
        buffers);
  }

  void ReadInstruction(const runtime::Copy& copy, int32_t) {
    const runtime::DeviceId from = program_.buffers[copy.from].device;
    if (from == program_.buffers[copy.to].device) return Forward(copy.from, copy.to);
    Step step = {
        .kind = Kind::kCopy, .from = NameOf(program_, from), .between_nodes = copy.between_nodes};
    if (const auto writer = writers_.find(copy.from); writer != writers_.end()) {
      const Step& producer = steps_[writer->second];
      step.name = producer.nodes.empty() ? producer.name : producer.nodes.back();
    }
    Add(std::move(step), {copy.from, copy.to});
    steps_.back().bytes = sizes_[copy.bytes];
  }

  void ReadInstruction(const runtime::Move& move, int32_t) { Forward(move.from, move.to); }
  void ReadInstruction(const auto&, int32_t) {}

  void Forward(runtime::BufferId from, runtime::BufferId to) {
    if (const auto writer = writers_.find(from); writer != writers_.end()) {
      const int step = writer->second;
      writers_[to] = step;
    }
  }

  void Add(Step step, const std::vector<runtime::BufferId>& buffers) {
    const int index = static_cast<int>(steps_.size());
    step.device = NameOf({});
    for (const runtime::BufferId id : buffers) {
      const Buffer& buffer = program_.buffers[id];
      step.device = NameOf(program_, buffer.device);
      if (buffer.kind == Buffer::Kind::kConstant) {
        step.weight_bytes += program_.constants[buffer.index].bytes;
      } else if (const auto [writer, fresh] = writers_.try_emplace(id, index); fresh) {
        step.bytes += sizes_[buffer.bytes];
      } else if (writer->second != index) {
        AddRead(writer->second, step);
      }
    }
    steps_.push_back(std::move(step));
  }

  const Program& program_;
  const std::span<const int64_t> sizes_;
  absl::flat_hash_map<runtime::BufferId, int> writers_;
  std::vector<Step> steps_;
};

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

absl::StatusOr<Device> DescribeDevice(const Program& program, runtime::DeviceId id,
                                      std::span<const int64_t> sizes) {
  Device device = {.name = NameOf(program, id)};
  std::set<int32_t> constants;
  std::vector<runtime::Block> blocks;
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

absl::StatusOr<Explanation> Explain(const Compiled& compiled, const Dimensions& dimensions) {
  const Program& program = compiled.program;
  Explanation explanation;
  auto& [devices, nodes, steps, notes] = explanation;
  const std::vector<int64_t> sizes = SizesOf(program, dimensions, notes);
  for (runtime::DeviceId id = runtime::kHost; id < std::ssize(program.devices); ++id) {
    ABSL_ASSIGN_OR_RETURN(devices.emplace_back(), DescribeDevice(program, id, sizes));
  }
  std::ranges::sort(devices.begin() + 1, devices.end(), {}, &Device::name);

  if (!compiled.record) {
    steps = ProgramReader(program, sizes).Read();
    nodes = ListNodes({}, steps);
    for (Node& node : nodes) node.reason = "settled when the file was compiled";
    notes.emplace_back(
        "A compiled file keeps its launches, copies and memory. For reasons, types, control flow "
        "and folded nodes, explain its model with the same options.");
    return explanation;
  }
  const CompilationRecord& record = *compiled.record;
  steps = GraphReader(record, dimensions).Read();
  nodes = ListNodes(record.source_nodes, steps);
  for (Node& node : nodes) GiveReason(record, steps, node);
  for (const AvailableDevice& available : record.devices) {
    const std::string name = NameOf(available.device);
    auto device = std::ranges::find(devices, name, &Device::name);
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
