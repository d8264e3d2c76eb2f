// Runs `heddle check` on ONNX's official suites, and compares the outcome with known_failures.txt.

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle {
namespace {

namespace fs = std::filesystem;

using ::testing::HasSubstr;

// One process checks a whole batch, and so loads the plugins once.
constexpr int kBatches = 8;

std::vector<std::string> ReadLines(const fs::path& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

fs::path SuitesFolder() { return ReadLines(std::getenv("SUITES_LOCATION")).at(0); }

// As "node/test_abs".
std::vector<std::string> AllCases() {
  std::vector<std::string> cases;
  for (const fs::path suite : {"node", "simple", "pytorch-converted", "pytorch-operator"}) {
    for (const fs::path& folder : fs::directory_iterator(SuitesFolder() / suite)) {
      cases.push_back(suite / folder.filename());
    }
  }
  std::ranges::sort(cases);
  return cases;
}

struct KnownFailure {
  std::string pattern;
  std::string reason;

  bool Covers(const std::string& name) const {
    return fnmatch(("*/test_" + pattern).c_str(), name.c_str(), 0) == 0;
  }
};

std::vector<KnownFailure> KnownFailures() {
  std::vector<KnownFailure> failures;
  std::string reason;
  for (const std::string& line : ReadLines("tests/onnx/known_failures.txt")) {
    if (line.empty() || line.starts_with('#')) continue;
    if (!line.starts_with(' ')) {
      reason = line;
      continue;
    }
    for (const std::string_view pattern : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
      failures.push_back({std::string(pattern), reason});
    }
  }
  return failures;
}

// The line that `heddle check` prints for each case. A crash leaves the later cases without one.
std::map<std::string, std::string> Check(const std::vector<std::string>& cases) {
  const fs::path log = fs::path(testing::TempDir()) / "check.log";
  const std::string command =
      absl::StrCat("cd '", SuitesFolder().string(), "' && '", fs::absolute("heddle").string(),
                   "' check ", absl::StrJoin(cases, " "), " >'", log.string(), "'");
  EXPECT_NE(std::system(command.c_str()), -1);
  std::map<std::string, std::string> verdicts;
  for (const std::string& line : ReadLines(log)) {
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" :"));
    if (words[0] == "PASS" || words[0] == "FAIL") verdicts[words.at(1)] = line;
  }
  return verdicts;
}

// These flip ten coins with no seed.
bool MayPassByLuck(std::string_view name) {
  return name.starts_with("node/test_bernoulli") && name.find("seed") == std::string_view::npos;
}

class SuiteTest : public testing::TestWithParam<int> {};

TEST_P(SuiteTest, ExactlyTheKnownFailuresFail) {
  const std::vector<std::string> all = AllCases();
  std::vector<std::string> batch;
  for (size_t i = GetParam(); i < all.size(); i += kBatches) batch.push_back(all[i]);
  ASSERT_FALSE(batch.empty());

  const std::vector<KnownFailure> failures = KnownFailures();
  const std::map<std::string, std::string> verdicts = Check(batch);
  for (const std::string& name : batch) {
    ASSERT_TRUE(verdicts.contains(name)) << "heddle crashed on " << name;
    const auto known =
        std::ranges::find_if(failures, [&](const auto& f) { return f.Covers(name); });
    if (known == failures.end()) {
      EXPECT_EQ(verdicts.at(name), "PASS " + name);
    } else if (!MayPassByLuck(name) || verdicts.at(name) != "PASS " + name) {
      EXPECT_THAT(verdicts.at(name), HasSubstr(known->reason)) << "Update known_failures.txt.";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Batch, SuiteTest, testing::Range(0, kBatches));

TEST(KnownFailuresTest, EveryPatternCoversACase) {
  const std::vector<std::string> all = AllCases();
  for (const KnownFailure& failure : KnownFailures()) {
    EXPECT_TRUE(std::ranges::any_of(all, [&](const auto& name) { return failure.Covers(name); }))
        << failure.pattern;
  }
}

}  // namespace
}  // namespace heddle
