#include "compiler/ahead_of_time.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <set>

#include "absl/status/status_macros.h"
#include "glog/logging.h"
#include "plugins/importer.h"
#include "runtime/exec/inputs.h"

namespace heddle {
namespace {

using runtime::Guard;
using runtime::Program;

// A small model gets every variant that it could need, and a large one few.
constexpr int kMostLaunchesOfSmallModel = 32;
constexpr size_t kMostTries = 64;
constexpr size_t kMostInstructions = 2000;

// Each way to give `count` inputs likely ranks, with those first in which they are nearest alike.
std::vector<std::vector<int>> LikelyRanks(size_t count) {
  std::vector<std::vector<int>> ways;
  for (int rank = 0; rank < (count == 0 ? 1 : kLikelyRanks); ++rank) ways.emplace_back(count, rank);
  std::set<std::vector<int>> seen(ways.begin(), ways.end());
  for (size_t next = 0; next < ways.size() && ways.size() < kMostTries; ++next) {
    for (size_t i = 0; i < count * kLikelyRanks; ++i) {
      std::vector<int> way = ways[next];
      way[i / kLikelyRanks] = static_cast<int>(i % kLikelyRanks);
      if (seen.insert(way).second) ways.push_back(way);
    }
  }
  return ways;
}

bool IsSmall(const Program& program) {
  return std::ranges::count_if(program.instructions, [](const runtime::Instruction& step) {
           return std::holds_alternative<runtime::Launch>(step);
         }) <= kMostLaunchesOfSmallModel;
}

// For a small model, one that takes nothing for granted but the `ranks` of the inputs that declare
// none. For a large one that can take ten times as long to compile, since any dimension might
// broadcast in every layer. So it doubts only a name that turns up on different axes.
Specialization General(const Program& first, const std::vector<int>& ranks) {
  const bool is_small = IsSmall(first);
  Specialization general = {.choices = {{kEmptinessMatters, is_small}}};
  auto rank = ranks.begin();
  for (int64_t next = 0; const runtime::Port& port : first.inputs) {
    if (port.role != Role::kTensor) continue;
    std::vector<int64_t>& pattern = general.patterns[port.name];
    pattern.resize(IsUnranked(first, port) ? *rank++ : port.shape.size());
    std::iota(pattern.begin(), pattern.end(), next);
    if (is_small) next += std::ssize(pattern);
  }
  return general;
}

// Whether the inputs have the patterns' ranks, and share a variable only where those share a
// number.
bool Fits(const Program& program, const Specialization::Shapes& patterns) {
  std::map<runtime::SizeId, int64_t> numbers;
  for (const runtime::Port& port : program.inputs) {
    if (port.role != Role::kTensor) continue;
    const std::vector<int64_t>& pattern = patterns.at(port.name);
    if (port.shape.size() != pattern.size()) return false;
    for (size_t axis = 0; axis < pattern.size(); ++axis) {
      if (!program.speculation.trusts_names || FixedSize(program, port.shape[axis])) continue;
      const auto [number, is_new] = numbers.try_emplace(port.shape[axis].size, pattern[axis]);
      if (number->second != pattern[axis]) return false;
    }
  }
  return true;
}

bool Serves(const Program& program, const Specialization& wanted, const Program& first) {
  return program.weights.size() == first.weights.size() &&
         (&program != &first || first.speculation.unranked.empty()) &&
         Fits(program, wanted.patterns) && AgreesWith(program, wanted.choices);
}

// Returns why the first that could not be compiled could not be.
absl::Status Explore(runtime::Variants& variants) {
  const Program& first = variants.first();
  std::deque<Specialization> wanted;
  for (const std::vector<int>& ranks : LikelyRanks(first.speculation.unranked.size())) {
    wanted.push_back(General(first, ranks));
  }
  absl::Status failure;
  size_t instructions = 0;
  for (size_t i = 0; i < std::min(wanted.size(), kMostTries) && instructions < kMostInstructions;
       ++i) {
    const absl::StatusOr<const Program*> found = variants.Add(
        wanted[i], [&](const Program& program) { return Serves(program, wanted[i], first); });
    failure.Update(found.status());
    VLOG_IF(1, !found.ok()) << "a variant is left out: " << found.status().message();
    if (!found.ok()) continue;
    if (*found != &first) instructions += (*found)->instructions.size();
    // A run may pass some of its guards, and then fail the next.
    for (Specialization passed = wanted[i]; const Guard* guard : GuardsOf(**found)) {
      if (!passed.choices.try_emplace(guard->choice, guard->assumed).second) continue;
      for (int64_t value = 0; value < guard->likely_values && wanted.size() < kMostTries; ++value) {
        if (value != guard->assumed) wanted.emplace_back(passed).choices[guard->choice] = value;
      }
    }
  }
  return failure;
}

absl::StatusOr<runtime::Programs> ProgramsOf(runtime::Variants& variants) {
  const absl::Status failure = variants.can_compile() ? Explore(variants) : absl::OkStatus();
  runtime::Programs programs;
  for (const Program* program : variants.List()) {
    // Nobody can feed an initializer of a compiled file.
    if (program->weights.size() != variants.first().weights.size()) continue;
    programs.emplace_back(*program).speculation.initializers.clear();
  }
  if (std::ranges::all_of(programs, [](const Program& p) { return p.speculation.is_stub; })) {
    ABSL_RETURN_IF_ERROR(failure) << "no likely rank fits the model. Give the ranks with --rank.";
  }
  return programs;
}

}  // namespace

absl::StatusOr<runtime::Programs> CompileAheadOfTime(
    runtime::Variants& variants, std::span<const std::shared_ptr<runtime::Variants>> builds) {
  if (builds.empty()) return ProgramsOf(variants);
  runtime::Programs all;
  for (const std::shared_ptr<runtime::Variants>& build : builds) {
    ABSL_ASSIGN_OR_RETURN(runtime::Programs programs, ProgramsOf(*build));
    for (Program& program : programs) {
      std::vector<const Program*> earlier;
      for (const Program& other : all) earlier.push_back(&other);
      ABSL_RETURN_IF_ERROR(ShareConstants(program, earlier));
      all.push_back(std::move(program));
    }
  }
  return all;
}

}  // namespace heddle
