#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/placement/problem.h"

namespace heddle::placement {

// Keeps the cost of an assignment up to date as tasks move. Every task starts nowhere, and placing
// one never lowers either part of the cost.
class Ledger {
 public:
  explicit Ledger(const Problem& problem);

  const Assignment& assignment() const { return assignment_; }
  Cost cost() const;
  // The most that `device` holds at once. It is known only if that could exceed its capacity.
  std::optional<int64_t> peak_bytes(int device) const;

  // `device` is one that the task can run on, or kNowhere.
  void Move(int task, int device);
  void MoveAll(const Assignment& assignment);

 private:
  struct Lifetime {
    int first;
    int last;
  };

  // The bytes in use at each step, as a segment tree, so that a change takes logarithmic time.
  class Occupancy {
   public:
    explicit Occupancy(size_t steps);
    void Add(Lifetime lifetime, int64_t bytes);
    int64_t peak() const { return spans_[1].peak; }

   private:
    // The leaves hold the change at each step.
    struct Span {
      int64_t sum = 0;
      int64_t peak = 0;  // Of the sums of its prefixes.
    };
    void Change(size_t step, int64_t bytes);

    std::vector<Span> spans_;
  };

  int& users(int tensor, int device) { return users_[tensor * problem_.device_count() + device]; }
  Nanoseconds CopyTime(int tensor);

  const Problem& problem_;
  Assignment assignment_;
  Nanoseconds time_ = 0;
  std::vector<int> users_;
  std::vector<Lifetime> lifetimes_;                    // By tensor.
  std::vector<Nanoseconds> copy_times_;                // By tensor.
  std::vector<std::optional<Occupancy>> occupancies_;  // By device.
};

}  // namespace heddle::placement
