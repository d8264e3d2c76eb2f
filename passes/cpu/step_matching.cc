#include "passes/cpu/step_matching.h"

#include <algorithm>
#include <optional>

namespace heddle::cpu {
namespace {

// The most that the weights of one sign in a 16-bit sum may add up to.
constexpr int kLimit = INT16_MAX / UINT8_MAX;
constexpr size_t kHalves = size_t{2} * Step::kColumns;
// Partners are sought among this many steps. More find little more, and take longer.
constexpr int64_t kWindow = 128;

// The weights that a step adds to each half of each lane: the positive, and then the negative.
using Load = std::array<uint8_t, 2 * kHalves>;

Load LoadOf(const Step& step, bool flipped) {
  Load load;
  for (size_t half = 0; half < kHalves; ++half) {
    const int even = step.weights[2 * half];
    const int odd = flipped ? -step.weights[2 * half + 1] : step.weights[2 * half + 1];
    const int up = std::max(even, 0) + std::max(odd, 0);
    // An i8 has no 128.
    load[half] = odd > INT8_MAX ? UINT8_MAX : up;
    load[kHalves + half] = std::min<int>(up - even - odd, UINT8_MAX);
  }
  return load;
}

// Neither is over the limit by itself.
bool FitTogether(const Load& a, const Load& b) {
  uint8_t over = 0;
  for (size_t i = 0; i < a.size(); ++i)
    over |= std::max<uint8_t>(a[i], kLimit - b[i]) - static_cast<uint8_t>(kLimit - b[i]);
  return over == 0;
}

// A step, and the ways to take it: plain, and flipped.
struct Candidate {
  explicit Candidate(const Step& step)
      : step(step), loads{LoadOf(step, false), LoadOf(step, true)} {
    for (const bool flipped : {false, true}) {
      fits[flipped] = std::ranges::max(loads[flipped]) <= kLimit;
      int cubes = 0;
      for (const int load : loads[flipped]) cubes += load * load * load;
      if (fits[flipped]) heaviness = std::min(heaviness, cubes);
    }
  }

  Step Taken(bool flipped) const {
    Step taken = step;
    taken.flipped = flipped;
    for (size_t i = 1; flipped && i < taken.weights.size(); i += 2)
      taken.weights[i] = static_cast<int8_t>(-taken.weights[i]);
    return taken;
  }

  Step step;
  std::array<Load, 2> loads;
  std::array<bool, 2> fits = {};
  int heaviness = INT32_MAX;
};

// A step that fits neither way is taken twice, with half of each weight.
void AddCandidates(Step step, std::vector<Candidate>& candidates) {
  if (const Candidate& whole = candidates.emplace_back(step); whole.fits[0] || whole.fits[1])
    return;
  Step half = step;
  for (size_t i = 0; i < step.weights.size(); ++i) {
    half.weights[i] /= 2;
    step.weights[i] = static_cast<int8_t>(step.weights[i] - half.weights[i]);
  }
  candidates.back() = Candidate(half);
  candidates.emplace_back(step);
}

std::optional<StepPair> Pair(const Candidate& a, const Candidate& b) {
  for (const bool x : {false, true}) {
    for (const bool y : {false, true}) {
      if (a.fits[x] && b.fits[y] && FitTogether(a.loads[x], b.loads[y]))
        return StepPair{a.Taken(x), b.Taken(y)};
    }
  }
  return std::nullopt;
}

// The heaviest step that is left takes the heaviest partner that it can.
void Match(const std::vector<Candidate>& candidates, std::vector<StepPair>& pairs) {
  std::vector<const Candidate*> left;
  left.reserve(candidates.size());
  for (const Candidate& candidate : candidates) left.push_back(&candidate);
  std::ranges::stable_sort(left, {}, &Candidate::heaviness);
  while (!left.empty()) {
    const Candidate& own = *left.back();
    left.pop_back();
    std::optional<StepPair> pair;
    for (auto other = left.end(); !pair && other != left.begin();) {
      pair = Pair(own, **--other);
      if (pair) left.erase(other);
    }
    pairs.push_back(pair ? *pair : StepPair{own.Taken(!own.fits[0]), Step()});
  }
}

}  // namespace

std::vector<StepPair> MatchSteps(std::span<const int8_t> panel) {
  const int64_t depth = std::ssize(panel) / Step::kColumns;
  const int64_t steps = depth / Step::kChannels;
  const int64_t windows = (steps + kWindow - 1) / kWindow;
  std::vector<StepPair> pairs;
  std::vector<Candidate> candidates;
  for (int64_t window = 0; window < windows; ++window) {
    candidates.clear();
    for (int64_t i = window * steps / windows; i < (window + 1) * steps / windows; ++i) {
      Step step = {.first = static_cast<int32_t>(i * Step::kChannels)};
      for (int64_t column = 0; column < Step::kColumns; ++column) {
        std::copy_n(&panel[column * depth + step.first], Step::kChannels,
                    &step.weights[column * Step::kChannels]);
      }
      AddCandidates(step, candidates);
    }
    Match(candidates, pairs);
  }
  return pairs;
}

}  // namespace heddle::cpu
