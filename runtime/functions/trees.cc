// Descends decision trees.

#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/functions/call.h"

namespace heddle::host {
namespace {

// A task takes a block of rows through a block of trees, all of which stay in the first-level
// cache.
constexpr int64_t kMostDescents = 1024;
constexpr int64_t kMostRows = 64;
constexpr int kOutcomes = 4;

template <typename T>
struct Forest {
  // All descents take one step at a time, and those that reach a leaf drop out. So the core has
  // many independent loads in flight, and no branch to mispredict. Returns false for a bad table.
  bool Descend(int64_t first_row, int64_t rows, int64_t first_tree, int64_t trees) const {
    struct Descent {
      int32_t node;
      uint16_t row;
      uint16_t tree;
    };
    std::array<Descent, kMostDescents> active;
    std::array<Descent, kMostDescents> done;
    size_t active_count = 0;
    size_t done_count = 0;
    const auto sort = [&](const Descent& descent, size_t& kept) {
      active[kept] = done[done_count] = descent;
      kept += descent.node >= 0;
      done_count += descent.node < 0;
    };
    for (uint16_t tree = 0; tree != trees; ++tree) {
      for (uint16_t row = 0; row != rows; ++row)
        sort({roots[first_tree + tree], row, tree}, active_count);
    }
    const T* const block = x.data() + first_row * width;
    for (size_t depth = 0; active_count > 0; ++depth) {
      if (depth == features.size()) return false;
      size_t kept = 0;
      for (size_t i = 0; i < active_count; ++i) {
        Descent descent = active[i];
        const auto node = static_cast<size_t>(descent.node);
        if (node >= features.size() || static_cast<uint64_t>(features[node]) >= width) return false;
        const T value = block[descent.row * width + features[node]];
        const T threshold = thresholds[node];
        descent.node = children[kOutcomes * node + !(value < threshold) + !(value <= threshold) +
                                (value != value)];
        sort(descent, kept);
      }
      active_count = kept;
    }
    for (const auto& [node, row, tree] : std::span(done).first(done_count))
      leaves[(first_row + row) * roots.size() + first_tree + tree] = ~node;
    return true;
  }

  std::span<const T> x;
  size_t width;
  std::span<const int32_t> roots;
  std::span<const int32_t> features;
  std::span<const T> thresholds;
  std::span<const int32_t> children;
  std::span<int32_t> leaves;
};

// (x[rows, width], roots[trees], features[n], thresholds[n], children[n, 4]) -> leaves[rows, trees]
//
// A root or a child is a branch's index, or the complement of a leaf's. A branch's children are for
// a feature that is less than its threshold, equal, greater and NaN.
template <typename T>
absl::Status FindLeavesOf(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const auto x, call.Input<T>(0, 2));
  ABSL_ASSIGN_OR_RETURN(const auto roots, call.Input<int32_t>(1, 1));
  ABSL_ASSIGN_OR_RETURN(const auto features, call.Input<int32_t>(2, 1));
  ABSL_ASSIGN_OR_RETURN(const auto thresholds, call.Input<T>(3, 1));
  ABSL_ASSIGN_OR_RETURN(const auto children, call.Input<int32_t>(4, 2));
  if (thresholds.shape != features.shape || children.shape != Dims({features.shape[0], kOutcomes}))
    return Invalid("each branch needs a feature, a threshold and ", kOutcomes, " children");
  const int64_t rows = x.shape[0];
  const int64_t trees = roots.shape[0];
  ABSL_ASSIGN_OR_RETURN(const auto leaves, call.Output<int32_t>(0, {rows, trees}));
  if (leaves.empty()) return absl::OkStatus();

  const Forest<T> forest = {x.elements,
                            static_cast<size_t>(x.shape[1]),
                            roots.elements,
                            features.elements,
                            thresholds.elements,
                            children.elements,
                            leaves};
  const int64_t height = std::min(rows, kMostRows);
  const int64_t breadth = kMostDescents / height;
  const int64_t row_blocks = (rows + height - 1) / height;
  std::atomic<bool> is_sound = true;
  call.ParallelFor(row_blocks * ((trees + breadth - 1) / breadth), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end && is_sound; ++task) {
      const int64_t row = task % row_blocks * height;
      const int64_t tree = task / row_blocks * breadth;
      if (!forest.Descend(row, std::min(height, rows - row), tree, std::min(breadth, trees - tree)))
        is_sound = false;
    }
  });
  return is_sound ? absl::OkStatus()
                  : Invalid("a tree has a cycle, or names a node or a feature that does not exist");
}

absl::Status FindLeaves(Call& call) {
  return call.Holds<float>(0) ? FindLeavesOf<float>(call) : FindLeavesOf<double>(call);
}

constexpr HeddlePluginEntry kFunctions[] = {Function<FindLeaves, 5, 1>("find_leaves")};
const Registration kRegistration(kFunctions);

}  // namespace
}  // namespace heddle::host
