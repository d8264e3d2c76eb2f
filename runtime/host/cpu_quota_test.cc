#include "runtime/host/cpu_quota.h"

#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

TEST(CpuQuotaTest, TakesTheTightestAncestorAndRoundsUp) {
  WriteTestFile("proc/self/cgroup", "0::/pod/job\n");
  WriteTestFile("sys/fs/cgroup/cpu.max", "800000 100000\n");
  WriteTestFile("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  WriteTestFile("sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(CpuQuota(TestPath("")), 3);
}

TEST(CpuQuotaTest, ReadsVersionOneInAContainer) {
  WriteTestFile("proc/self/cgroup", "5:cpuset:/docker/1\n4:cpu,cpuacct:/docker/1\n");
  WriteTestFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  WriteTestFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CpuQuota(TestPath("")), 2);
}

TEST(CpuQuotaTest, FindsControllersThatAreMountedInAnotherOrder) {
  WriteTestFile("proc/self/cgroup", "4:cpuacct,cpu:/\n");
  WriteTestFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  WriteTestFile("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CpuQuota(TestPath("")), 3);
}

TEST(CpuQuotaTest, FindsNoLimitWhereNoneIsSet) {
  EXPECT_EQ(CpuQuota(TestPath("")), std::nullopt);
  WriteTestFile("proc/self/cgroup", "4:cpu:/\n");
  WriteTestFile("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  WriteTestFile("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CpuQuota(TestPath("")), std::nullopt);
}

}  // namespace
}  // namespace heddle::runtime
