#include "passes/placement/search.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>
#include <utility>

#include "passes/placement/ledger.h"

namespace heddle::placement {
namespace {

constexpr int kMostSweeps = 8;
// A run of this many tasks may start at any task.
constexpr size_t kShortRun = 8;
// How many partial assignments the exact search visits before it gives up.
constexpr int kMostBranches = 1 << 18;

// Starts from whole devices, moves runs of neighbouring tasks while that helps, and then looks for
// better by branch and bound.
class Searcher {
 public:
  explicit Searcher(const Problem& problem) : problem_(problem), ledger_(problem) {
    for (int task = 0; task < std::ssize(problem.tasks); ++task) {
      const auto& times = problem.tasks[task].time;
      if (std::ranges::count_if(times, [](const auto& time) { return time.has_value(); }) > 1) {
        open_.push_back(task);
      } else {
        ledger_.Move(task, NextDevice(task, kNowhere));
      }
    }
  }

  Assignment Run() && {
    for (int device = 0; device < problem_.device_count(); ++device) {
      Fill(DevicesFrom(device));
      Record();
    }
    ledger_.MoveAll(best_);
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      MoveRuns();
      if (!Record()) break;
    }
    BranchAndBound();
    return std::move(best_);
  }

 private:
  const std::optional<Nanoseconds>& Time(int task, int device) const {
    return problem_.tasks[task].time[device];
  }

  // The first device after `device` that the task can run on.
  int NextDevice(int task, int device) const {
    while (++device < problem_.device_count()) {
      if (Time(task, device)) return device;
    }
    return kNowhere;
  }

  // Keeps the ledger's assignment if it is the best so far.
  bool Record() {
    if (ledger_.cost() >= best_cost_) return false;
    best_cost_ = ledger_.cost();
    best_ = ledger_.assignment();
    return true;
  }

  void Clear() {
    for (const int task : open_) ledger_.Move(task, kNowhere);
  }

  // `first`, and then the other devices from the fastest to the slowest.
  std::vector<int> DevicesFrom(int first) const {
    std::vector<Nanoseconds> totals(problem_.device_count());
    for (const int task : open_) {
      const Nanoseconds slowest = *std::ranges::max(problem_.tasks[task].time);
      for (int device = 0; Nanoseconds& total : totals) {
        total += Time(task, device++).value_or(slowest);
      }
    }
    std::vector<int> devices(totals.size());
    std::iota(devices.begin(), devices.end(), 0);
    std::ranges::stable_sort(
        devices, {}, [&](int device) { return std::pair(device != first, totals[device]); });
    return devices;
  }

  // Gives each device tasks until it is full, which cuts a chain of layers in few places.
  void Fill(std::vector<int> devices) {
    Clear();
    for (const int task : open_) {
      int chosen = kNowhere;
      int64_t least_excess = kUnlimited;
      for (const int device : devices) {
        if (!Time(task, device)) continue;
        ledger_.Move(task, device);
        if (const int64_t excess = ledger_.cost().excess_bytes; excess < least_excess) {
          least_excess = excess;
          chosen = device;
        }
      }
      ledger_.Move(task, chosen);
      if (chosen != devices[0] && Time(task, devices[0])) {
        std::ranges::rotate(devices, devices.begin() + 1);
      }
    }
  }

  // One task seldom gains enough to pay for its copies, but a run of them pays for the same few.
  // Like the marks on a ruler, runs that are twice as long start at half as many places.
  void MoveRuns() {
    for (size_t start = 0; start < open_.size(); ++start) {
      const size_t longest = start == 0 ? open_.size() : kShortRun << std::countr_zero(start);
      const auto run = std::span(open_).subspan(start, std::min(longest, open_.size() - start));
      for (int device = 0; device < problem_.device_count(); ++device) MoveBestPrefix(run, device);
    }
  }

  void MoveBestPrefix(std::span<const int> run, int device) {
    Cost least = ledger_.cost();
    undo_.clear();
    for (const int task : run) {
      const int old = ledger_.assignment()[task];
      if (old == device || !Time(task, device)) continue;
      undo_.emplace_back(task, old);
      ledger_.Move(task, device);
      if (const Cost cost = ledger_.cost(); cost < least) {
        least = cost;
        undo_.clear();
      }
    }
    for (const auto& [task, old] : undo_) ledger_.Move(task, old);
  }

  void BranchAndBound() {
    // The least time that the open tasks from each one on can add.
    std::vector<Nanoseconds> rest(open_.size() + 1);
    for (size_t i = open_.size(); i-- > 0;) {
      Nanoseconds fastest = kUnlimited;
      for (const auto& time : problem_.tasks[open_[i]].time) {
        fastest = std::min(fastest, time.value_or(kUnlimited));
      }
      rest[i] = rest[i + 1] + fastest;
    }
    Clear();
    int depth = open_.empty() ? -1 : 0;
    for (int branch = 0; depth >= 0 && branch < kMostBranches; ++branch) {
      const int task = open_[depth];
      const int device = NextDevice(task, ledger_.assignment()[task]);
      ledger_.Move(task, device);
      Cost bound = ledger_.cost();
      bound.time += rest[depth + 1];
      if (device == kNowhere) {
        --depth;
      } else if (depth + 1 == std::ssize(open_)) {
        Record();
      } else if (bound < best_cost_) {
        ++depth;
      }
    }
  }

  const Problem& problem_;
  Ledger ledger_;
  std::vector<int> open_;  // The tasks that have a choice.
  std::vector<std::pair<int, int>> undo_;
  Assignment best_;
  Cost best_cost_ = {kUnlimited, kUnlimited};
};

}  // namespace

Assignment Search(const Problem& problem) { return Searcher(problem).Run(); }

}  // namespace heddle::placement
