#include "runtime/host/cpu_features.h"

#include <algorithm>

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
TEST(CpuFeaturesTest, AgreesWithTheCompilersOwnDetection) {
  const std::vector<std::string> host = HostCpuFeatures();
#define EXPECT_AGREES(name) \
  EXPECT_EQ(std::ranges::count(host, name) == 1, __builtin_cpu_supports(name) != 0) << (name)
  EXPECT_AGREES("sse4.2");
  EXPECT_AGREES("avx");
  EXPECT_AGREES("avx2");
  EXPECT_AGREES("fma");
  EXPECT_AGREES("bmi2");
  EXPECT_AGREES("avx512f");
  EXPECT_AGREES("avx512vl");
  EXPECT_AGREES("avx512bw");
  EXPECT_AGREES("avx512dq");
  EXPECT_AGREES("avx512vnni");
  EXPECT_AGREES("avx512bf16");
#undef EXPECT_AGREES
}
#endif

}  // namespace
}  // namespace heddle::runtime
