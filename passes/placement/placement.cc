#include "passes/placement/placement.h"

#include <list>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "ir/devices/annotations.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/placement/reasons.h"
#include "passes/placement/search.h"
#include "passes/placement/survey.h"

namespace heddle::placement {
namespace {

bool HasAnnotations(const ir::Module& module) {
  bool found = false;
  for (const ir::Function& function : module.functions) {
    ir::Walk(function.body, [&](const ir::Node& node) {
      found |= node.op == &ir::ops::kOnDevice || node.op == &ir::ops::kDeviceCopy;
    });
  }
  return found;
}

// An input goes straight to the device that uses it. If several do, each gets it from the CPU.
std::vector<int> InputDevices(const Survey& survey, const Assignment& assignment) {
  std::vector<std::set<int>> readers(survey.problem.tensors.size());
  for (int task = 0; task < std::ssize(assignment); ++task) {
    for (const int tensor : survey.problem.tasks[task].tensors) {
      if (survey.problem.tensors[tensor].producer != task) readers[tensor].insert(assignment[task]);
    }
  }
  std::vector<int> devices;
  for (const int tensor : survey.inputs) {
    devices.push_back(readers[tensor].size() == 1 ? *readers[tensor].begin() : survey.cpu);
  }
  return devices;
}

void SetDevices(const Survey& survey, const Assignment& assignment, const PassContext& context,
                ir::Function& entry) {
  const auto set = [&](ir::VirtualDevice& device, int chosen) {
    device = ir::WithDefaults(device, context.devices[chosen].device);
  };
  for (int task = 0; const Site& site : survey.sites) {
    for (ir::Value* value : site.values) set(value->device, assignment[task]);
    ++task;
  }
  for (int i = 0; const int device : InputDevices(survey, assignment)) {
    ir::VirtualDevice& param = entry.body.params[i++]->device;
    if (param.unconstrained()) set(param, device);
  }
  // Any other output is left open, and so stays where it is computed.
  for (size_t i = 0; ir::Output& output : entry.outputs) {
    if (AsConstant(entry.body.results[i++]) && output.device.unconstrained()) {
      set(output.device, survey.cpu);
    }
  }
}

absl::Status FreeUses(ir::Builder builder, std::vector<ir::Value*>& uses) {
  for (ir::Value*& use : uses) {
    if (AsConstant(use)) continue;  // Each device gets its own.
    ABSL_ASSIGN_OR_RETURN(use, ir::OnDevice(builder, use, {}, ir::AnnotationForm::kFree));
  }
  return absl::OkStatus();
}

absl::Status FreeAllUses(ir::Block& block) {
  for (auto node = block.nodes.begin(); node != block.nodes.end(); ++node) {
    if (node->op == &ir::ops::kConstant) node->result()->device = {};
    ABSL_RETURN_IF_ERROR(FreeUses({block, node}, node->operands));
    if (ir::IsLowerable(*node)) continue;
    for (ir::Block& inner : node->blocks) ABSL_RETURN_IF_ERROR(FreeAllUses(inner));
  }
  return FreeUses(ir::Builder(block), block.results);
}

}  // namespace

absl::StatusOr<bool> PlaceNodes(ir::Module& module, PassContext& context) {
  if (HasAnnotations(module)) {
    if (context.placement == Placement::kAuto) {
      context.warnings.emplace_back(
          "the model has device annotations of its own, so it is not placed by cost");
    }
    return false;
  }
  bool changed = false;
  for (ir::Function& function : module.functions) changed |= ir::RemoveDeadNodes(function.body);
  ABSL_ASSIGN_OR_RETURN(const Survey survey, SurveyModule(module, context));
  const Assignment assignment = Search(survey.problem);
  ABSL_RETURN_IF_ERROR(CheckRoom(survey.problem, assignment, context));
  RecordDecisions(survey, assignment, context);
  if (context.devices.size() == 1) return changed;

  SetDevices(survey, assignment, context, module.functions.front());
  for (ir::Function& function : module.functions) ABSL_RETURN_IF_ERROR(FreeAllUses(function.body));
  return true;
}

}  // namespace heddle::placement
