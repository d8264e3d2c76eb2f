// What a compiled model does, where and why, as plain data for render.h.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace heddle {

struct Compiled;
namespace runtime {
struct LaunchProfile;
}

namespace explain {

// Devices are named as in "cpu:0".
struct DeviceUsage {
  std::string name;
  std::string target;  // Empty if it is not known.
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
  std::optional<int64_t> capacity_bytes;
};

// A node of the model as its author wrote it.
struct Node {
  std::string name;
  std::string device;
  std::string reason;
  std::vector<int> steps;  // Those that compute it. There are none if it was folded away.
};

// A vertex of the graph that runs.
struct Step {
  enum class Kind : uint8_t { kInput, kKernel, kHostCall, kCopy, kOther, kOutput };

  Kind kind = Kind::kKernel;
  std::string device;
  std::string name;                // Of the input, output, op, host function or copied value.
  std::vector<std::string> nodes;  // The source nodes that it computes.
  std::vector<int> reads;          // The earlier steps whose results it uses.
  int depth = 0;                   // How many branches, loops and called functions it is within.
  std::string type;                // Of its results. Empty if it is not known.
  int64_t bytes = 0;               // Of its results.
  int64_t weight_bytes = 0;        // Of the constants that it reads.
  std::string from;                // For a copy: its source device.
  bool between_nodes = false;      // For a copy: false if it is of an input or an output.
  std::vector<int32_t> launches;   // The indices of its instructions.
  std::optional<double> ms;        // In one run, as measured.

  bool is_launched() const { return kind == Kind::kKernel || kind == Kind::kHostCall; }
};

struct Explanation {
  std::vector<DeviceUsage> devices;
  std::vector<Node> nodes;
  std::vector<Step> steps;
  std::vector<std::string> notes;  // What the reader should know of its limits.
};

using Dimensions = std::map<std::string, int64_t>;

// Sizes are for these values of the inputs' symbolic dimensions. Any other is at the top of its
// range, or else typical. Without Compiled::record, there are no reasons, types or folded nodes.
absl::StatusOr<Explanation> Explain(const Compiled& compiled, Dimensions dimensions);

// Adds the times of a profile that spans `runs` runs.
void AddTimes(std::span<const runtime::LaunchProfile> profile, int runs, Explanation& explanation);

}  // namespace explain
}  // namespace heddle
