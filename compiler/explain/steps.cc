#include "compiler/explain/steps.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "ir/devices/config.h"
#include "ir/devices/host_reads.h"
#include "ir/expr_walk.h"
#include "ir/index.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"

namespace heddle::explain {
namespace {

using Kind = Step::Kind;
using runtime::Buffer;
using runtime::Program;

void Append(Step step, std::vector<Step>& steps) {
  std::ranges::sort(step.reads);
  step.reads.erase(std::ranges::unique(step.reads).begin(), step.reads.end());
  steps.push_back(std::move(step));
}

class GraphReader {
 public:
  GraphReader(const CompilationRecord& record, const Dimensions& dimensions)
      : record_(record), dimensions_(dimensions) {}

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
    return ir::Estimate(ir::Rewrite(value->type.bytes(), [&](const ir::Expr& e) -> ir::Expr {
      if (!e.is(ir::ExprKind::kSymbol)) return e;
      return dimensions_.contains(e.text()) ? dimensions_.at(e.text()) : ir::Symbol(e.text());
    }));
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
        step.reads.push_back(producers_.at(operand));
      }
    }
    for (const ir::Value* result : results) producers_[result] = static_cast<int>(steps_.size());
    Append(std::move(step), steps_);
  }

  void ReadBlock(const ir::Block& block, int depth) {
    for (const ir::Node& node : block.nodes) {
      if (node.op == &ir::ops::kConstant || node.op == &ir::ops::kRequire ||
          node.op == &ir::ops::kGuard)
        continue;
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
      } else if (!ir::IsLowerable(node) && step.launches.empty()) {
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
  const Dimensions& dimensions_;
  absl::flat_hash_map<const ir::Value*, int> producers_;
  std::vector<Step> steps_;
};

// The first step to touch a buffer is taken to write it.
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
        step.reads.push_back(writer->second);
      }
    }
    Append(std::move(step), steps_);
  }

  const Program& program_;
  const std::span<const int64_t> sizes_;
  absl::flat_hash_map<runtime::BufferId, int> writers_;
  std::vector<Step> steps_;
};

}  // namespace

std::string NameOf(const ir::VirtualDevice& device) {
  return absl::StrCat(device.type.value_or(std::string(ir::kCpuType)), ":",
                      device.ordinal.value_or(0));
}

std::string NameOf(const Program& program, runtime::DeviceId id) {
  if (id == runtime::kHost) return NameOf({});
  return NameOf({.type = program.devices[id].driver, .ordinal = program.devices[id].ordinal});
}

std::vector<Step> ListSteps(const CompilationRecord& record, const Dimensions& dimensions) {
  return GraphReader(record, dimensions).Read();
}

std::vector<Step> ListSteps(const Program& program, std::span<const int64_t> sizes) {
  return ProgramReader(program, sizes).Read();
}

}  // namespace heddle::explain
