#include "passes/placement/reasons.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"
#include "passes/placement/ledger.h"

namespace heddle::placement {
namespace {

using Kind = Site::Kind;

std::string NameOf(const AvailableDevice& available) {
  return ir::ToString({.type = available.device.type, .ordinal = available.device.ordinal});
}

std::string FormatTime(Nanoseconds time) {
  const auto microseconds = static_cast<double>(time) / 1e3;
  return microseconds < 1e3 ? absl::StrFormat("%.1f us", microseconds)
                            : absl::StrFormat("%.1f ms", microseconds / 1e3);
}

// Compares the task's device with the best of its others.
std::string WeighChoice(const Problem& problem, int task, Ledger& ledger,
                        const PassContext& context) {
  const auto& times = problem.tasks[task].time;
  const int home = ledger.assignment()[task];
  const Cost cost = ledger.cost();
  std::string text = absl::StrCat("placed by cost: about ", FormatTime(*times[home]), " here");
  std::optional<std::pair<Nanoseconds, int>> runner_up;
  for (int device = 0; device < problem.device_count(); ++device) {
    if (device == home || !times[device]) continue;
    ledger.Move(task, device);
    if (ledger.cost().excess_bytes > 0) {
      absl::StrAppend(&text, "; ", NameOf(context.devices[device]), " has no room for it");
    } else if (const std::pair other(ledger.cost().time - cost.time, device);
               !runner_up || other < *runner_up) {
      runner_up = other;
    }
  }
  ledger.Move(task, home);
  if (runner_up) {
    const auto [loss, device] = *runner_up;
    absl::StrAppend(&text, "; moving it to ", NameOf(context.devices[device]), " would ",
                    loss > 0 ? "add " : "save ", FormatTime(std::abs(loss)), " with its copies");
  }
  return text;
}

}  // namespace

absl::Status CheckRoom(const Problem& problem, const Assignment& assignment,
                       const PassContext& context) {
  Ledger ledger(problem);
  ledger.MoveAll(assignment);
  if (ledger.cost().excess_bytes == 0) return absl::OkStatus();
  std::vector<std::string> loads;
  for (int device = 0; device < problem.device_count(); ++device) {
    if (const std::optional<int64_t> peak = ledger.peak_bytes(device)) {
      loads.push_back(absl::StrCat(NameOf(context.devices[device]), " needs ", FormatBytes(*peak),
                                   " and has ", FormatBytes(problem.capacity[device])));
    }
  }
  int64_t weights = 0;
  for (const Problem::Tensor& tensor : problem.tensors) {
    if (!tensor.producer) weights += tensor.bytes;
  }
  const bool automatic = context.placement == Placement::kAuto;
  return absl::ResourceExhaustedError(
      absl::StrCat("the model does not fit in memory. Its weights take ", FormatBytes(weights),
                   ", and ", automatic ? "in the best split that was found, " : "as it is placed, ",
                   absl::StrJoin(loads, "; "), ". ",
                   automatic ? "Add a target, such as llvm, or use smaller inputs."
                             : "Split it with --place or --placement auto."));
}

void RecordDecisions(const Survey& survey, const Assignment& assignment, PassContext& context) {
  const auto importance = [&](int task) {
    return std::pair(survey.sites[task].kind, survey.problem.tasks[task].time[assignment[task]]);
  };
  std::map<std::string, int> main_tasks;
  for (int task = 0; task < std::ssize(survey.sites); ++task) {
    if (!survey.sites[task].node) continue;
    for (const std::string& source : survey.sites[task].node->sources) {
      int& main = main_tasks.try_emplace(source, task).first->second;
      if (importance(task) > importance(main)) main = task;
    }
  }

  Ledger ledger(survey.problem);
  ledger.MoveAll(assignment);
  for (const auto& [source, task] : main_tasks) {
    const Site& site = survey.sites[task];
    auto& [device, reason] = context.decisions[source];
    device = context.devices[assignment[task]].device;
    switch (site.kind) {
      case Kind::kBoundary:
      case Kind::kSlot:
        reason = "its results are kept where they need the fewest copies";
        break;
      case Kind::kHostArithmetic:
        reason = "the host reads its result, which depends on sizes alone";
        break;
      case Kind::kDefault:
        reason = "the default device";
        break;
      case Kind::kAuto:
        reason = WeighChoice(survey.problem, task, ledger, context);
        if (!site.obstacle.empty()) absl::StrAppend(&reason, "; ", site.obstacle);
        break;
      case Kind::kPinned:
        if (reason.empty()) reason = "pinned by the model";
        break;
      case Kind::kFallback:
        reason = site.obstacle;
        break;
    }
  }
}

}  // namespace heddle::placement
