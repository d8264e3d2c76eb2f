#include "passes/bucket/bucket.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "ir/op.h"
#include "ir/test_util.h"

namespace heddle::passes {
namespace {

std::string Module(std::string_view compute) {
  return absl::StrCat(R"(
    func @main(%k: i64[n], %x: f32[n]) {
      %y = compute(%k, %x, te = te(k: i64[n], x: f32[n]) { )",
                      compute, R"( yield y })
      return %y
    })");
}

absl::StatusOr<bool> Bucket(ir::Module& module) {
  return BucketReductions(module, /*scatters_in_place=*/true);
}

TEST(BucketTest, AScatterIsSortedOnlyIfItCannotWorkInPlace) {
  constexpr std::string_view kText = R"(
    func @main(%x: f32[r,4], %k: i64[n], %u: f32[n,4]) {
      %y = scatter(%x, %k, %u, combiner = "add")
      return %y
    })";
  ir::ExpectUnchanged(Bucket, kText);
  ir::Module module = ir::ParseModule(kText);
  EXPECT_TRUE(BucketReductions(module, /*scatters_in_place=*/false).value());
}

TEST(BucketTest, EachElementVisitsOnlyItsOwnKeys) {
  ir::ExpectRewrite(Bucket, Module("y[v: 99] = max over [i: n] where k[i] == v && i < 50 of x[i]"),
                    R"(
    func @main(%k: i64[n], %x: f32[n]) {
      %keys = compute(%k, %x, te = te(k: i64[n], x: f32[n]) {
        keys[i: n] = select(0 <= k[i] && k[i] < 99, k[i], -1)
        yield keys
      })
      %count = sizes(values = [99], shape = [])
      %order, %starts = host_call(%keys, %count, function = "bucket", results = [i64[n], i64[100]])
      %y = compute(%k, %x, %order, %starts,
                   te = te(k: i64[n], x: f32[n], order: i64[n], starts: i64[100]) {
        y[v: 99] = max over [slot: starts[v + 1] - starts[v] from starts[v]]
          where order[slot] < 50 of x[order[slot]]
        yield y
      })
      return %y
    })");
}

TEST(BucketTest, OnlyTheSortLeavesAPinnedDevice) {
  ir::Module module = ir::ParseModule(Module("y[v: 99] = sum over [i: n] where k[i] == v of x[i]"));
  ir::Block& body = module.functions[0].body;
  body.results[0]->device.type = "cuda";
  ASSERT_TRUE(Bucket(module).value());
  for (const ir::Node& node : body.nodes)
    EXPECT_EQ(node.result()->device.unconstrained(), node.op->name == "host_call") << node.op->name;
}

TEST(BucketTest, FewBucketsAreScanned) {
  ir::ExpectUnchanged(Bucket, Module("y[v: 4] = sum over [i: n] where k[i] == v of x[i]"));
}

TEST(BucketTest, AKeyThatDependsOnItsOwnBucketIsScanned) {
  ir::ExpectUnchanged(Bucket, Module("y[v: 99] = sum over [i: n] where k[i] * v == v of x[i]"));
}

}  // namespace
}  // namespace heddle::passes
