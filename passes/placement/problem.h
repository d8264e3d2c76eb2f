// Placement with the IR left out: tasks, the tensors between them, and what each choice costs.

#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace heddle::placement {

// Whole numbers, so that undoing a move restores a total exactly.
using Nanoseconds = int64_t;

inline constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
inline constexpr int kNowhere = -1;

// Devices, tasks and tensors are known by their indices.
struct Problem {
  struct Task {
    // By device. It cannot run where there is none, and can run somewhere.
    std::vector<std::optional<Nanoseconds>> time;
    std::vector<int> tensors;  // Those that it reads or writes.
  };

  // A tensor takes room on every device that uses it, from its first task through its last. It is
  // copied once to each of them from its producer's.
  struct Tensor {
    int64_t bytes = 0;
    // A weight has none. It is never copied, and takes its room throughout.
    std::optional<int> producer;
    // By device: the time between there and the host, which every copy passes through.
    std::vector<Nanoseconds> transfer;
  };

  std::vector<int64_t> capacity;  // By device, in bytes.
  std::vector<Task> tasks;        // In the order in which they run.
  std::vector<Tensor> tensors;

  int device_count() const { return static_cast<int>(capacity.size()); }
};

using Assignment = std::vector<int>;  // The device of each task.

// Less is better, and fitting matters more than speed.
struct Cost {
  int64_t excess_bytes = 0;  // Beyond the devices' capacities.
  Nanoseconds time = 0;      // Of all kernels and copies, one after another.

  friend auto operator<=>(const Cost&, const Cost&) = default;
};

}  // namespace heddle::placement
