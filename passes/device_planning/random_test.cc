// Properties of the plans of random programs. tests/random_placement_test.cc runs such programs.

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "ir/analysis/verifier.h"
#include "ir/devices/host_reads.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/test_util.h"
#include "ir/text/printer.h"
#include "passes/device_planning/device_planning.h"
#include "passes/device_planning/random_program.h"
#include "passes/device_planning/test_util.h"

namespace heddle::passes {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;

void ExpectOn(const Value* value, ir::VirtualDevice device) {
  if (AsConstant(value)) return;
  device.scope = value->device.scope;  // A kernel's buffers, and what the host reads, may differ.
  EXPECT_EQ(ToString(value->device), ToString(device));
  EXPECT_TRUE(device.type && device.ordinal && device.target);
}

// Whatever is used is where its user is, and no copy is needless.
void ExpectWellPlaced(const ir::Module& module, const ir::Function& function) {
  std::set<std::pair<const Value*, std::string>> copied;
  ir::Walk(function.body, [&](const Node& node) {
    EXPECT_NE(node.op, &ops::kOnDevice);
    if (node.op == &ops::kDeviceCopy) {
      const Value* operand = node.operands[0];
      EXPECT_FALSE(AsConstant(operand) || DefinedBy(operand, ops::kDeviceCopy));
      EXPECT_FALSE(operand->device == node.result()->device);
      EXPECT_TRUE(copied.emplace(operand, ToString(node.result()->device)).second);
    } else if (node.op == &ops::kCall) {
      const ir::Function& callee = *module.Find(node.attrs.Get<std::string>("callee"));
      for (int i = 0; i < 2; ++i) {
        ExpectOn(node.operands[i], callee.body.params[i]->device);
        ExpectOn(node.result(i), callee.outputs[i].device);
      }
    } else if (node.op == &ops::kIf) {
      for (const ir::Block& branch : node.blocks)
        ExpectOn(branch.results[0], node.result()->device);
    } else if (node.op == &ops::kLoop) {
      for (int i = 0; i < 2; ++i) {
        ExpectOn(node.operands[i + 1], node.result(i)->device);
        ExpectOn(node.blocks[0].params[i].get(), node.result(i)->device);
        ExpectOn(node.blocks[0].results[i + 1], node.result(i)->device);
      }
    } else if (!node.sources.empty() || node.op == &ops::kFused) {  // Not in a fused body.
      for (const Value* operand : node.operands) ExpectOn(operand, node.result()->device);
    }
  });
  for (const Value* read : ir::HostReads(function.body)) ExpectOn(read, CpuAndGpu().host());
  for (int i = 0; i < 2; ++i) ExpectOn(function.body.results[i], function.outputs[i].device);
}

// What a module computes, with no word of where.
std::string PrintUnplaced(ir::Module module) {
  const auto drop_copy = [](Node& node, ir::Builder&) -> ir::Replacement {
    return node.op == &ops::kDeviceCopy ? node.operands : std::vector<Value*>();
  };
  EXPECT_TRUE(ir::RewriteNodes(module, drop_copy).ok());
  const auto clear = [](const auto& values) {
    for (const auto& value : values) value->device = {};
  };
  for (ir::Function& function : module.functions) {
    clear(function.body.params);
    for (ir::Output& output : function.outputs) output.device = {};
    ir::Walk(function.body, [&](Node& node) {
      clear(node.results);
      for (const ir::Block& block : node.blocks) clear(block.params);
    });
  }
  return Print(module);
}

TEST(RandomPlanTest, IsSoundKeepsTheComputationAndIsFinal) {
  const RandomAnnotations annotations = {
      .devices = {R"(on(type = "cpu"))", R"(on(type = "cpu", target = "llvm:cpu=other"))",
                  R"(on(type = "gpu"))", R"(on(type = "gpu", ordinal = 0, target = "cuda"))",
                  R"(on(ordinal = 1))", R"(on(scope = "a"))", R"(on(type = "cpu", scope = "b"))"},
      .kernel_scopes = {R"(on(scope = "a"))", R"(on(scope = "b"))"}};
  const auto plan = [](ir::Module& module) { return PlanDevices(module, CpuAndGpu()); };
  for (uint32_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    const std::string text = MakeRandomProgram(seed, annotations).text;
    SCOPED_TRACE(testing::Message() << "seed " << seed << "\n" << text);
    ir::Module module = ir::ParseModule(text);
    ASSERT_EQ(plan(module).status(), absl::OkStatus());
    ASSERT_EQ(Verify(module), absl::OkStatus());
    for (const ir::Function& function : module.functions) ExpectWellPlaced(module, function);
    ir::ExpectUnchanged(plan, Print(module));
    EXPECT_EQ(PrintUnplaced(std::move(module)),
              PrintUnplaced(ir::ParseModule(MakeRandomProgram(seed).text)));
  }
}

}  // namespace
}  // namespace heddle::passes
