#include "passes/placement/search.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"
#include "passes/placement/ledger.h"

namespace heddle::placement {
namespace {

// The definition of an assignment's cost, with nothing incremental about it.
Cost CostOf(const Problem& problem, const Assignment& assignment) {
  Cost cost;
  const int steps = static_cast<int>(assignment.size());
  std::vector<std::vector<int>> users(problem.tensors.size());
  for (int task = 0; task < steps; ++task) {
    cost.time += problem.tasks[task].time[assignment[task]].value();
    for (const int tensor : problem.tasks[task].tensors) users[tensor].push_back(task);
  }
  for (int device = 0; device < problem.device_count(); ++device) {
    std::vector<int64_t> held(steps);
    for (size_t i = 0; i < users.size(); ++i) {
      const auto& [bytes, producer, transfer] = problem.tensors[i];
      if (std::ranges::none_of(users[i], [&](int task) { return assignment[task] == device; })) {
        continue;
      }
      if (producer && assignment[*producer] != device) {
        cost.time += transfer[assignment[*producer]] + transfer[device];
      }
      const int last = producer ? users[i].back() : steps - 1;
      for (int step = producer.value_or(0); step <= last; ++step) held[step] += bytes;
    }
    cost.excess_bytes += std::max<int64_t>(std::ranges::max(held) - problem.capacity[device], 0);
  }
  return cost;
}

bool IsAllowed(const Problem& problem, const Assignment& assignment) {
  return std::ranges::equal(problem.tasks, assignment, [](const Problem::Task& task, int device) {
    return task.time[device].has_value();
  });
}

Cost ExhaustiveOptimum(const Problem& problem) {
  Cost best = {kUnlimited, kUnlimited};
  for (Assignment assignment(problem.tasks.size());;) {
    if (IsAllowed(problem, assignment)) best = std::min(best, CostOf(problem, assignment));
    auto digit = assignment.begin();
    while (digit != assignment.end() && ++*digit == problem.device_count()) *digit++ = 0;
    if (digit == assignment.end()) return best;
  }
}

// A host and two accelerators. Task i makes tensor 2i from weight 2i + 1 and recent results.
Problem RandomProblem(int tasks, int seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto capacity = [&] { return below(2) ? kUnlimited : 60 + below(50 * tasks); };
  Problem problem = {.capacity = {capacity(), capacity(), capacity()}};
  const bool has_obstacles = below(3) == 0;
  for (int i = 0; i < tasks; ++i) {
    const int bytes = 1 + below(40);
    problem.tensors.push_back({bytes, i, {0, 5 + bytes, 10 + bytes / 2}});
    problem.tensors.push_back({below(100)});
    Problem::Task task = {{1 + below(200), 1 + below(100), 1 + below(100)}, {2 * i, 2 * i + 1}};
    if (has_obstacles && below(3) == 0) task.time[1 + below(2)].reset();
    for (int reads = i > 0 ? 1 + below(2) : 0; reads > 0; --reads) {
      task.tensors.push_back(2 * (i - 1 - below(std::min(i, 4))));
    }
    problem.tasks.push_back(task);
  }
  return problem;
}

// Equal layers, each with a weight of 100 bytes. Every tenth result is cheap to copy.
Problem Chain(int tasks, std::vector<int64_t> capacity) {
  Problem problem = {.capacity = std::move(capacity)};
  for (int i = 0; i < tasks; ++i) {
    const Nanoseconds transfer = i % 10 == 9 ? 100 : 1000;
    problem.tensors.push_back({1, i, {0, transfer, transfer}});
    problem.tensors.push_back({100});
    problem.tasks.push_back({{50, 1, 1}, {2 * i, 2 * i + 1, 2 * std::max(i - 1, 0)}});
  }
  return problem;
}

TEST(LedgerTest, AgreesWithTheDefinitionAfterAnyMoves) {
  for (int seed = 0; seed < 20; ++seed) {
    const Problem problem = RandomProblem(13, seed);
    Ledger ledger(problem);
    ledger.MoveAll(Assignment(problem.tasks.size(), 0));
    std::mt19937 random(seed);
    for (int move = 0; move < 100; ++move) {
      const size_t task = random() % problem.tasks.size();
      const size_t device = random() % problem.capacity.size();
      if (!problem.tasks[task].time[device]) continue;
      ledger.Move(static_cast<int>(task), static_cast<int>(device));
      ASSERT_EQ(ledger.cost(), CostOf(problem, ledger.assignment())) << "seed " << seed;
    }
  }
}

TEST(SearchTest, ComesWithinFivePercentOfTheOptimum) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = RandomProblem(4 + seed % 6, seed);
    const Cost found = CostOf(problem, Search(problem));
    const Cost best = ExhaustiveOptimum(problem);
    EXPECT_EQ(found.excess_bytes, best.excess_bytes);
    EXPECT_LE(found.time * 100, best.time * 105);
  }
}

TEST(SearchTest, IsNeverWorseThanOneDeviceThatFits) {
  int compared = 0;
  for (int seed = 0; seed < 20; ++seed) {
    Problem problem = RandomProblem(10 + 10 * seed, seed);
    // Dear copies make a single device hard to beat.
    for (Problem::Tensor& tensor : problem.tensors) {
      for (Nanoseconds& time : tensor.transfer) time *= 1 + seed % 4 * 10;
    }
    const Cost found = CostOf(problem, Search(problem));
    for (int device = 0; device < problem.device_count(); ++device) {
      const Assignment single(problem.tasks.size(), device);
      if (!IsAllowed(problem, single) || CostOf(problem, single).excess_bytes > 0) continue;
      EXPECT_LE(found, CostOf(problem, single)) << "seed " << seed;
      ++compared;
    }
  }
  EXPECT_GT(compared, 10);
}

TEST(SearchTest, CutsALongChainOnceWhereThatIsCheap) {
  constexpr int kTasks = 3000;
  const Problem problem = Chain(kTasks, {kUnlimited, 170'555, 170'555});
  EXPECT_EQ(CostOf(problem, Search(problem)), (Cost{.time = kTasks + 200}));
}

TEST(SearchTest, MovesARunThatNoOneTaskWouldGainFrom) {
  Problem problem = Chain(2000, {kUnlimited, kUnlimited, kUnlimited});
  for (int i = 730; i < 1270; ++i) problem.tasks[i].time = {1, 50, 50};
  EXPECT_EQ(CostOf(problem, Search(problem)), (Cost{.time = 2000 + 200}));
}

}  // namespace
}  // namespace heddle::placement
