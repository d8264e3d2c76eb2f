#include "ir/kernel/cluster.h"

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "ir/test_util.h"

namespace heddle::schedule {
namespace {

// Whether attention with this term for `e`, and this weight, is one stream.
bool Streams(std::string_view e, std::string_view weight) {
  const te::Program program =
      ir::ParseTe("q: f32[s,8], k: f32[t,8], v: f32[t,6]", absl::Substitute(R"(
    x[i: s, j: t] = sum over [d: 8] of q[i, d] * k[j, d]
    peak[i: s] = max over [j: t] of x[i, j]
    e[i: s, j: t] = $0
    total[i: s] = sum over [j: t] of e[i, j]
    w[i: s, j: t] = $1
    y[i: s, c: 6] = sum over [j: t] of w[i, j] * v[j, c]
    yield y)",
                                                                            e, weight));
  const std::vector<Cluster> clusters = FindClusters(program, {}, {.stream_row_bytes = 1024});
  return clusters.size() == 1 && clusters[0].stream;
}

constexpr std::string_view kShifted = "exp(x[i, j] - peak[i])";

TEST(ClusterTest, AWeightThatIsLinearInTheExponentialStreams) {
  EXPECT_TRUE(Streams(kShifted, "e[i, j] / total[i]"));
  EXPECT_TRUE(Streams(kShifted, "f32(2) * e[i, j] * (f32(1) / total[i])"));
  EXPECT_TRUE(Streams(kShifted, "select(j <= i, e[i, j] / total[i], f32(0))"));
}

TEST(ClusterTest, WhatCannotBeRescaledDoesNot) {
  EXPECT_FALSE(Streams(kShifted, "sqrt(e[i, j] / total[i])"));
  EXPECT_FALSE(Streams(kShifted, "e[i, j] / total[i] + f32(1)"));
  EXPECT_FALSE(Streams("tanh(x[i, j] - peak[i])", "e[i, j] / total[i]"));
}

}  // namespace
}  // namespace heddle::schedule
