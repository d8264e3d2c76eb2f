#include "runtime/host/cpu_features.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <map>
#include <set>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace heddle::runtime {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

TEST(CpuFeaturesTest, AcceptsWhatTheHostHasAndNothingElse) {
  const std::vector<std::string> host = HostCpuFeatures();
  EXPECT_THAT(host, Contains(HostArchitecture() == "x86_64" ? "sse2" : "neon"));
  for (const std::string& feature : CheckableCpuFeatures(HostArchitecture())) {
    EXPECT_EQ(CheckCpuSupports(HostArchitecture(), {&feature, 1}).ok(),
              std::ranges::count(host, feature) == 1);
  }
}

TEST(CpuFeaturesTest, NamesEveryMissingFeature) {
  const std::vector<std::string> features = {"warp-drive", HostCpuFeatures()[0], "time-travel"};
  EXPECT_THAT(CheckCpuSupports(HostArchitecture(), features).message(),
              HasSubstr("lacks: warp-drive, time-travel."));
}

TEST(CpuFeaturesTest, RejectsAnotherArchitecture) {
  EXPECT_THAT(CheckCpuSupports("riscv64", {}).message(), HasSubstr("compiled for riscv64"));
}

#if defined(__x86_64__)
TEST(CpuFeaturesTest, AgreesWithLinux) {
  const std::vector<std::string> host = HostCpuFeatures();
  std::ifstream cpuinfo("/proc/cpuinfo");
  const std::set<std::string> flags(std::istream_iterator<std::string>(cpuinfo), {});
  const std::map<std::string, std::string> flag_of = {{"sse4.2", "sse4_2"},
                                                      {"avx2", "avx2"},
                                                      {"f16c", "f16c"},
                                                      {"lzcnt", "abm"},
                                                      {"movbe", "movbe"},
                                                      {"avx512f", "avx512f"},
                                                      {"avx512vnni", "avx512_vnni"},
                                                      {"avx512fp16", "avx512_fp16"}};
  for (const auto& [feature, flag] : flag_of) {
    EXPECT_EQ(std::ranges::count(host, feature), flags.count(flag)) << feature;
  }
}
#endif

}  // namespace
}  // namespace heddle::runtime
