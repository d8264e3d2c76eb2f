#include "compiler/emit/issue_order.h"

#include <cstdint>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/emit/memory_space.h"
#include "ir/kernel/lower.h"
#include "ir/ops.h"

namespace heddle {
namespace {

namespace ops = ir::ops;
using ir::Node;
using ir::Value;

enum class Urgency : uint8_t { kCopy, kDeviceKernel, kHostKernel, kArrival };

// A list scheduler. The arrival of a copy is a task of its own, between the copy and its readers.
class Scheduler {
 public:
  void Add(const Node& node) {
    const bool is_copy = node.op == &ops::kDeviceCopy;
    if (!is_copy && (!ir::IsLowerable(node) || node.op->stateful || node.results.empty())) {
      Flush();
      order_.push_back(&node);
      return;
    }
    std::vector<int> before;
    for (const Value* operand : node.operands) {
      const Value* value = Origin(operand);
      if (in_flight_.erase(value)) AddArrival(value);
      if (const auto it = sources_.find(value); it != sources_.end()) before.push_back(it->second);
    }
    const int task = AddTask(is_copy ? Task{&node, Urgency::kCopy} : KernelTask(node), before);
    for (const auto& result : node.results) sources_[result.get()] = task;
    if (is_copy && !IsOnHost(node.operands[0]->device)) in_flight_.insert(node.result());
  }

  std::vector<const Node*> Finish() && {
    Flush();
    return std::move(order_);
  }

 private:
  struct Task {
    const Node* node = nullptr;  // Null for an arrival.
    Urgency urgency = Urgency::kArrival;
    std::pair<std::string_view, int> device;
    int unmet = 0;
    std::vector<int> after;
  };

  static Task KernelTask(const Node& node) {
    const ir::VirtualDevice& device = node.result()->device;
    if (IsOnHost(device)) return {&node, Urgency::kHostKernel};
    return {&node, Urgency::kDeviceKernel, {*device.type, device.ordinal.value_or(0)}};
  }

  void AddArrival(const Value* value) {
    std::vector<int> copy;  // None if it was ordered by an earlier Flush.
    if (const auto it = sources_.find(value); it != sources_.end()) copy.push_back(it->second);
    sources_[value] = AddTask({}, copy);
  }

  int AddTask(Task task, const std::vector<int>& before) {
    const int id = static_cast<int>(tasks_.size());
    task.unmet = static_cast<int>(before.size());
    tasks_.push_back(std::move(task));
    for (const int other : before) tasks_[other].after.push_back(id);
    return id;
  }

  void Flush() {
    std::set<std::tuple<Urgency, std::pair<std::string_view, int>, int>> ready;
    const auto offer = [&](int id) {
      if (tasks_[id].unmet == 0) ready.emplace(tasks_[id].urgency, tasks_[id].device, id);
    };
    for (int id = 0; id < std::ssize(tasks_); ++id) offer(id);
    while (!ready.empty()) {
      const Task& task = tasks_[std::get<int>(ready.extract(ready.begin()).value())];
      if (task.node) order_.push_back(task.node);
      for (const int id : task.after) {
        --tasks_[id].unmet;
        offer(id);
      }
    }
    tasks_.clear();
    sources_.clear();
  }

  std::vector<const Node*> order_;
  std::vector<Task> tasks_;                         // Since the last node that cannot move.
  absl::flat_hash_map<const Value*, int> sources_;  // The task after which each can be read.
  absl::flat_hash_set<const Value*> in_flight_;     // Copies whose arrival has no task yet.
};

}  // namespace

std::vector<const Node*> IssueOrder(const ir::Block& block) {
  Scheduler scheduler;
  for (const Node& node : block.nodes) {
    if (node.op != &ops::kConstant && !IsAlias(node)) scheduler.Add(node);
  }
  return std::move(scheduler).Finish();
}

}  // namespace heddle
