// Times the device planner on graphs of several shapes and sizes:
//
//   ./bazelw run //benchmarks:plan_scaling
//
// It runs on the main thread's stack, and reports the least CPU time of a few runs. Annotations
// count as nodes. Time is linear if the last column stays level.

#include <algorithm>
#include <ctime>
#include <iostream>
#include <limits>
#include <vector>

#include "absl/strings/str_format.h"
#include "glog/logging.h"
#include "ir/builder.h"
#include "ir/devices/annotations.h"
#include "ir/devices/config.h"
#include "ir/ops.h"
#include "passes/device_planning/device_planning.h"

namespace heddle {
namespace {

namespace ops = ir::ops;
using ir::Builder;
using ir::Value;

constexpr int kRuns = 3;

const ir::VirtualDevice& Device(size_t index) {
  static const std::vector<ir::VirtualDevice> kDevices = {{"cpu"}, {"cuda", 0}, {"cuda", 1}};
  return kDevices[index % kDevices.size()];
}

Value* Free(Builder& b, Value* value) {
  return ir::OnDevice(b, value, {}, ir::AnnotationForm::kFree).value();
}

// Each of these adds a few nodes to a graph whose input is `x`, and returns the next `last`.

// One set of equal devices, as deep as the graph.
Value* Chain(Builder& b, Value* x, Value* last, size_t) {
  return b.Emit(ops::kNeg, {last}).value();
}

// Every node reads the input, so all of them share two copies.
Value* Wide(Builder& b, Value* x, Value*, size_t step) {
  Value* y = b.Emit(ops::kNeg, {Free(b, x)}).value();
  y->device = Device(step);
  return y;
}

// As an imported model is placed: a pin on each node, and a free annotation on each operand.
Value* Pinned(Builder& b, Value* x, Value* last, size_t step) {
  Value* y = b.Emit(ops::kAdd, {Free(b, last), Free(b, x)}).value();
  y->device = Device(step / 100);
  return y;
}

// A copy after every node.
Value* Alternating(Builder& b, Value*, Value* last, size_t step) {
  return ir::OnDevice(b, b.Emit(ops::kNeg, {last}).value(), Device(step)).value();
}

// Nothing but annotations, each around the last.
Value* Nested(Builder& b, Value*, Value* last, size_t step) {
  return ir::OnDevice(b, last, Device(step)).value();
}

// Each loop has a condition for the host to read, and a copy to hoist.
Value* Loops(Builder& b, Value* x, Value* last, size_t step) {
  std::vector<ir::Block> blocks(1);
  ir::Block& body = blocks[0];
  Builder inner(body);
  Value* next = inner.Emit(ops::kAdd, {body.AddParam(x->type), Free(inner, last)}).value();
  next->device = Device(step);
  body.results = {inner.Emit(ops::kLt, {next, next}).value(), next};
  Value* go = b.Scalar(DType::kBool, 1);
  return b.EmitNode(ops::kLoop, {go, Free(b, last)}, {{"symbols", ir::Exprs{}}}, std::move(blocks))
      .value()
      ->result();
}

using Step = decltype(&Chain);

ir::Module Build(Step step, size_t nodes) {
  ir::Module module;
  ir::Function& function = module.functions.emplace_back();
  Value* x = function.body.AddParam({DType::kF32, {}});
  Builder b(function.body);
  Value* last = step(b, x, x, 0);
  size_t per_step = 0;
  ir::Walk(function.body, [&](const ir::Node&) { ++per_step; });
  for (size_t i = 1; i * per_step < nodes; ++i) last = step(b, x, last, i);
  function.body.results = {last};
  function.inputs = {{"x"}};
  function.outputs = {{"y"}};
  return module;
}

void Measure(const char* name, Step step, size_t nodes, const ir::CompilationConfig& config) {
  double seconds = std::numeric_limits<double>::infinity();
  int copies = 0;
  for (int run = 0; run < kRuns; ++run) {
    ir::Module module = Build(step, nodes);
    const std::clock_t start = std::clock();
    const absl::Status status = passes::PlanDevices(module, config).status();
    seconds = std::min(seconds, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    CHECK(status.ok()) << status;
    copies = 0;
    ir::Walk(module.functions[0].body,
             [&](const ir::Node& node) { copies += node.op == &ops::kDeviceCopy; });
  }
  std::cout << absl::StrFormat("%-12s %8d %8d %8.3f %8.2f", name, nodes, copies, seconds,
                               seconds * 1e6 / static_cast<double>(nodes))
            << std::endl;
}

void Run() {
  const ir::CompilationConfig config =
      ir::CompilationConfig::Create({.kinds = {{"llvm", "cpu"}, {"cuda", "cuda"}},
                                     .targets = {{"llvm"}, {"cuda", {{"arch", "sm_90"}}}},
                                     .default_type = "cuda"})
          .value();
  std::cout << "graph           nodes   copies  seconds  us/node\n";
  for (const auto& [name, step] : {std::pair("chain", &Chain),
                                   {"wide", Wide},
                                   {"pinned", Pinned},
                                   {"alternating", Alternating},
                                   {"nested", Nested},
                                   {"loops", Loops}}) {
    for (const size_t nodes : {25'000, 50'000, 100'000, 200'000})
      Measure(name, step, nodes, config);
  }
}

}  // namespace
}  // namespace heddle

int main() { heddle::Run(); }
