#include "runtime/exec/context.h"

#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/device/fake_driver.h"
#include "runtime/test_util.h"

// Storage is counted too, since each block has a shared_ptr's control block.
static std::atomic<int64_t> allocations = 0;

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return operator new(bytes); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

namespace heddle::runtime {
namespace {

using ::testing::_;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::Gt;
using ::testing::HasSubstr;

// Doubles each element by way of the scratch memory, and fails on a negative one.
int32_t Double(void* const* buffers, const int64_t* sizes, int64_t begin, int64_t end,
               void* scratch) {
  const auto* from = static_cast<const float*>(buffers[0]);
  auto* staged = static_cast<float*>(scratch);
  for (int64_t i = begin; i < end; ++i) {
    if (from[i] < 0) return 2;
    staged[sizes[0] - 1 - (i - begin)] = 2 * from[i];
  }
  for (int64_t i = begin; i < end; ++i) {
    static_cast<float*>(buffers[1])[i] = staged[sizes[0] - 1 - (i - begin)];
  }
  return 0;
}

Program Quadruple() { return ApplyTwice({"double", {"unused", "a negative element"}, Double}); }

Context Load(Program program) { return {Executable::Load(std::move(program)).value(), 2}; }

Tensor RunOn(Context& context, const Tensor& input) { return context.Run({&input, 1}).value()[0]; }

std::string ErrorOn(Context& context, const Tensor& input) {
  return std::string(context.Run({&input, 1}).status().message());
}

Tensor Filled(int64_t count, double value) {
  return Floats({count}, std::vector<double>(count, value));
}

TEST(ContextTest, FollowsTheInputsShapeAndKeepsEarlierOutputs) {
  Context context = Load(Quadruple());
  const std::vector<int64_t> counts = {3, 3, 0, 1000, 1};
  std::vector<Tensor> outputs(counts.size());
  for (size_t i = 0; i < counts.size(); ++i) outputs[i] = RunOn(context, Filled(counts[i], i));
  for (size_t i = 0; i < counts.size(); ++i) EXPECT_TRUE(outputs[i] == Filled(counts[i], 4 * i));
}

TEST(ContextTest, AWarmRunAllocatesNothing) {
  Context context = Load(Quadruple());
  const Tensor input = Filled(100, 1);
  const std::byte* const cold_output = RunOn(context, input).data();
  const int64_t before = allocations;
  const std::byte* const warm_output = context.Run({&input, 1}).value()[0].data();
  EXPECT_EQ(allocations, before);
  EXPECT_EQ(warm_output, cold_output);
  EXPECT_EQ(input.storage().use_count(), 1);

  RunOn(context, Filled(200, 1));
  EXPECT_GT(allocations, before);  // The counter works.
}

TEST(ContextTest, AWarmRunOnADeviceAllocatesNothing) {
  FakeDriver driver;
  Context context(
      Executable::Load(ApplyTwiceOnDevice({"double", {"it failed"}}), driver.finder()).value(), 1);
  const Tensor input = Filled(100, 1);
  for (int i = 0; i < 2; ++i) RunOn(context, input);
  // The fake's own calls allocate.
  const auto idle = [](auto...) -> int32_t { return kHeddleDriverOk; };
  driver.table.upload = idle;
  driver.table.replay = idle;
  driver.table.download = idle;
  driver.table.finish = idle;
  const int64_t before = allocations;
  EXPECT_TRUE(context.Run({&input, 1}).ok());
  EXPECT_EQ(allocations, before);
}

TEST(ContextTest, TakesItsOwnOutputsAsInputs) {
  Context context = Load(Quadruple());
  const Tensor input = Filled(5, 1);
  EXPECT_TRUE(context.Run(context.Run({&input, 1}).value()).value()[0] == Filled(5, 16));
}

TEST(ContextTest, StaysUsableAfterFailures) {
  Context context = Load(Quadruple());
  EXPECT_EQ(ErrorOn(context, Floats({2}, {1, -1})), "a negative element");
  EXPECT_THAT(ErrorOn(context, Tensor::FromInts(DType::kI32, {2}, {{1, 1}})),
              HasSubstr("input \"x\" must be f32[n], but is i32[2]"));
  EXPECT_THAT(ErrorOn(context, {DType::kF32, {INT64_MAX}, nullptr}), HasSubstr("out of memory"));
  EXPECT_TRUE(RunOn(context, Filled(2, 1)) == Filled(2, 4));
}

TEST(ContextTest, CanBeCancelledAtAnyStepOnADevice) {
  FakeDriver driver;
  int steps_left = 0;
  Context context(Executable::Load(ApplyTwiceOnDevice({"double"}), driver.finder()).value(),
                  {.is_cancelled = [&] { return steps_left-- == 0; }});
  // The start, the upload, the two launches as one stretch, and the download.
  for (int step = 0; step < 4; ++step) {
    steps_left = step;
    EXPECT_EQ(ErrorOn(context, Filled(3, 1)), "the run was cancelled");
    EXPECT_TRUE(RunOn(context, Filled(3, step)) == Filled(3, 4 * step));
  }
}

TEST(ContextTest, ACheckReportsSizesThatWentNegative) {
  Program program = Quadruple();
  const SizeId n = 0;
  const SizeId spare = AddSize(program, Size::Kind::kSub, n, AddConstantSize(program, 3));
  const SizeId enough = AddSize(program, Size::Kind::kLt, AddConstantSize(program, 0), spare);
  AddBuffer(program, {.kind = Buffer::Kind::kArena, .bytes = spare});
  const BufferId dynamic = AddBuffer(program, {.kind = Buffer::Kind::kDynamic, .bytes = spare});
  program.instructions.insert(program.instructions.end(),
                              {Allocate{dynamic}, Copy{0, dynamic, spare},
                               Check{enough, "x is too short", {{"n", n}, {"n-3", spare}}}});
  Context context = Load(program);
  EXPECT_EQ(ErrorOn(context, Filled(1, 0)), "x is too short (n is 1, n-3 is -2)");
  EXPECT_EQ(ErrorOn(context, Filled(4, 0)), "");
}

// Returns the first 2^k bytes of a constant, where k is an input, by doubling a size in a loop.
TEST(ContextTest, LoopsOverSizesThatDependOnData) {
  using enum Size::Kind;
  Program program;
  const SizeId zero = AddConstantSize(program, 0);
  const SizeId one = AddConstantSize(program, 1);
  const SizeId trips = AddSize(program, kVariable);
  const SizeId bytes = AddSize(program, kVariable);
  const SizeId fewer = AddSize(program, kSub, trips, one);
  const SizeId doubled = AddSize(program, kAdd, bytes, bytes);
  const BufferId k = AddInput(program, "k", DType::kI32, {});
  const BufferId table = AddBuffer(program, {.kind = Buffer::Kind::kConstant});
  const BufferId prefix = AddBuffer(program, {.kind = Buffer::Kind::kDynamic, .bytes = bytes});
  const Tensor contents = Tensor::FromInts(DType::kU8, {4}, {{5, 6, 7, 8}});
  program.constants = {{contents.storage(), 4}};
  program.outputs = {{"prefix", DType::kU8, {{"bytes", bytes}}, prefix},
                     {"first", DType::kU8, {}, table}};
  program.instructions = {
      LoadSize{trips, k, DType::kI32},
      SetSize{bytes, one},
      JumpUnless{trips, 8},
      ComputeSize{doubled},
      SetSize{bytes, doubled},
      ComputeSize{fewer},
      SetSize{trips, fewer},
      JumpUnless{zero, 2},
      Allocate{prefix},
      Copy{table, prefix, bytes},
  };
  Context context = Load(program);
  for (int64_t power : {1, 2, 0}) {
    const Tensor input = Tensor::FromInts(DType::kI32, {}, {&power, 1});
    const std::span<const Tensor> outputs = context.Run({&input, 1}).value();
    EXPECT_TRUE(outputs[0] == Tensor(DType::kU8, {1 << power}, contents.storage()));
    EXPECT_EQ(outputs[1].IntAt(0), 5);
  }
}

TEST(ContextTest, ProfilesOnlyLaunchesThatRanWhileAskedTo) {
  Context context = Load(Quadruple());
  RunOn(context, Filled(7, 1));
  context.StartProfiling();
  for (int64_t count : {10, 0, 5}) RunOn(context, Filled(count, 1));
  EXPECT_THAT(context.StopProfiling(), ElementsAre(FieldsAre("first", "double", 2, Gt(0), 15, 0),
                                                   FieldsAre("second", "double", 2, _, 60, 2)));
}

TEST(ContextTest, ContextsShareAnExecutableAcrossThreads) {
  const auto executable = Executable::Load(Quadruple()).value();
  const auto serve = [&](double value) {
    Context context(executable, 2);
    for (int n = 0; n < 300; ++n)
      EXPECT_TRUE(RunOn(context, Filled(n, value)) == Filled(n, 4 * value));
  };
  const std::jthread other(serve, 1);
  serve(2);
}

}  // namespace
}  // namespace heddle::runtime
