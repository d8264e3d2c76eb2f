#include <unistd.h>

#include <cstring>
#include <fstream>
#include <optional>
#include <string>

#include "bindings/c/test_util.h"

namespace heddle {
namespace {

using ::testing::ElementsAre;

constexpr DLDataType kSequence = {kDLOpaqueHandle, 64, 1};

// A DLTensor with the arrays that it points to.
struct Array {
  void* data;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  DLDataType dtype = DataTypeOf<float>();
  uint64_t byte_offset = 0;
  DLDeviceType device = kDLCPU;
  DLTensor tensor;

  const DLTensor& operator*() {
    return tensor = {data,       {device, 0},  static_cast<int32_t>(shape.size()),
                     dtype,      shape.data(), strides.empty() ? nullptr : strides.data(),
                     byte_offset};
  }
};

class ContextTest : public testing::Test {
 protected:
  static const Model& Scale() {
    static const Model kModel = CompileText(kScale);
    return kModel;
  }

  std::vector<float> Run(Array x) { return Elements(context_.Run({*x})[0]); }

  Context context_{Scale()};
  float data_[8] = {1, 2, 3, 4, 5, 6, 7, 8};
};

TEST_F(ContextTest, OutputsOutliveLaterRunsTheContextAndTheModel) {
  std::optional<Context> context(CompileText(kScale));
  const std::vector<Output> first = context->Run({{data_, {2, 2}}});
  const std::vector<Output> second = context->Run({first[0]});
  context.reset();
  EXPECT_THAT(Elements(first[0]), ElementsAre(10, 200, 30, 400));
  EXPECT_THAT(Elements(second[0]), ElementsAre(100, 20000, 300, 40000));
  EXPECT_THAT(first[0].shape(), ElementsAre(2, 2));
  EXPECT_THAT(std::vector(first[0].get()->strides, first[0].get()->strides + 2), ElementsAre(2, 1));
  EXPECT_FAILS(first[0].data<int32_t>(), kHeddleInvalidArgument, "another type");
}

TEST_F(ContextTest, ReadsAnyLayout) {
  EXPECT_THAT(Run({data_, {2, 2}, {1, 2}}), ElementsAre(10, 300, 20, 400));
  EXPECT_THAT(Run({data_, {2, 2}, {4, 1}}), ElementsAre(10, 200, 50, 600));
  EXPECT_THAT(Run({data_, {2, 2}, {0, 0}}), ElementsAre(10, 100, 10, 100));
  EXPECT_THAT(Run({data_ + 7, {3, 2}, {-2, -1}}), ElementsAre(80, 700, 60, 500, 40, 300));
  EXPECT_THAT(Run({.data = data_, .shape = {1, 2}, .byte_offset = 8}), ElementsAre(30, 400));
  EXPECT_THAT(Run({nullptr, {0, 2}, {7, 7}}), ElementsAre());
  alignas(float) char misaligned[9];
  std::memcpy(misaligned + 1, data_, 8);
  EXPECT_THAT(Run({misaligned + 1, {1, 2}}), ElementsAre(10, 200));
}

TEST_F(ContextTest, RefusesWrongInputsAndStaysUsable) {
  EXPECT_FAILS(context_.Run({}), kHeddleInvalidArgument, "needed 1 (\"x\"), but got 0");
  EXPECT_FAILS(context_.Run({Input()}), kHeddleInvalidArgument, "input \"x\" is not optional");
  EXPECT_FAILS(Run({data_, {2, 3}}), kHeddleInvalidArgument, "must be f32[batch,2]");
  EXPECT_FAILS(Run({data_, {2}}), kHeddleInvalidArgument, "rank 1");
  EXPECT_FAILS(Run({data_, {-1, 2}}), kHeddleInvalidArgument, "negative");
  EXPECT_FAILS(Run({data_, {INT64_MAX, 2}}), kHeddleInvalidArgument, "too large");
  EXPECT_FAILS(Run({data_, {int64_t{1} << 50, 2}, {0, 0}}), kHeddleExhausted, "cannot be copied");
  EXPECT_FAILS(Run({nullptr, {1, 2}}), kHeddleInvalidArgument, "input \"x\" has null data");
  EXPECT_FAILS(Run({data_, {1, 2}, {}, {kDLFloat, 64, 1}}), kHeddleInvalidArgument, "is f64[1,2]");
  EXPECT_FAILS(Run({data_, {1, 2}, {}, {kDLFloat, 32, 4}}), kHeddleInvalidArgument, "4 lanes");
  EXPECT_FAILS(Run({data_, {1}, {}, kSequence}), kHeddleInvalidArgument, "must be a tensor");
  EXPECT_FAILS(Run({.data = data_, .shape = {1, 2}, .device = kDLCUDA}), kHeddleUnsupported,
               "cuda:0, which the model does not use");
  EXPECT_FAILS(Run({.data = data_, .shape = {1, 2}, .device = kDLVulkan}), kHeddleUnsupported,
               "host's memory");
  EXPECT_THAT(RunOnRow(context_), ElementsAre(10, 200));
}

TEST_F(ContextTest, AFailedNodeIsNamedAndTheNextRunWorks) {
  Context context(CompileText(R"(
    func @main(%a: i64[n], %b: i64[m], %index: i64[]) {
      %quotient = div(%a, %b) from "divide"
      %y = gather(%quotient, %index, axis = 0) from "pick"
      return %y
    })"));
  using Integers = std::vector<int64_t>;
  const auto run = [&](const Integers& a, const Integers& b, int64_t index) {
    const Input inputs[] = {{a.data(), {std::ssize(a)}}, {b.data(), {std::ssize(b)}}, {&index, {}}};
    return *context.Run({inputs[0], inputs[1], inputs[2]})[0].data<int64_t>();
  };
  const auto expect_failure = [&](const Integers& b, int64_t index, const std::string& node) {
    EXPECT_FAILS(run({6, 8}, b, index), kHeddleInvalidArgument, node);
    EXPECT_EQ(run({6, 8}, {3, 2}, 1), 4);
  };
  expect_failure({1, 1, 1}, 0, "divide");
  expect_failure({0, 1}, 0, "divide");
  for (const int64_t index : Integers{2, -3, INT64_MAX, INT64_MIN}) {
    expect_failure({1, 1}, index, "pick");
  }
  EXPECT_EQ(run({INT64_MIN}, {-1}, 0), INT64_MIN);  // The CPU's own division would trap.
}

TEST_F(ContextTest, AnImpossibleAllocationIsAnError) {
  const char* const models[] = {// An output whose size is data.
                                R"(func @main(%x: f32[n,0], %count: i64[]) {
        read_sizes(%count, symbols = [k])
        %y = iota(extent = [k])
        return %y
      })",
                                // A workspace whose size follows from the inputs' shapes.
                                R"(func @main(%x: f32[n,0], %count: i64[]) {
        %keys = iota(extent = [n])
        %order, %starts = host_call(%keys, %count, function = "bucket", results = [i64[n], i64[m]])
        return %starts
      })"};
  for (const char* model : models) {
    Context context(CompileText(model));
    const auto run = [&](int64_t size) { context.Run({{data_, {size, 0}}, {&size, {}}}); };
    for (const int bits : {42, 62}) {
      EXPECT_FAILS(run(int64_t{1} << bits), kHeddleExhausted, "out of memory") << model;
      run(3);
    }
  }
}

TEST_F(ContextTest, ACancellationEndsOneRunAtAnyStep) {
  Context context(CompileText(kCountdown));
  context.Cancel();
  context.Cancel();
  EXPECT_FAILS(CountDown(context, 0), kHeddleCancelled, "the run was cancelled");
  EXPECT_EQ(CountDown(context, 2), 2);

  int steps_left = 0;
  context.SetPoll([&] {
    if (--steps_left == 0) context.Cancel();
  });
  for (int steps = 1; steps < 30; ++steps) {
    steps_left = steps;
    EXPECT_FAILS(CountDown(context, kForever), kHeddleCancelled, "cancelled");
    EXPECT_EQ(steps_left, 0);
    EXPECT_EQ(CountDown(context, steps), steps);
  }
  context.SetPoll(nullptr);
  steps_left = 1;
  EXPECT_EQ(CountDown(context, 2), 2);
}

TEST_F(ContextTest, ACancelledRunLeavesTheStateAsItWas) {
  Context context(CompileText(R"(
    func @main(%x: f32[1], %past: f32[n]) {
      %present = concat(%past, %x, axis = 0)
      %y = neg(%present)
      return %y as "y", %present as "present"
    })",
                              {{"state", "present=past"}}));
  const auto run = [&](int i) { return Elements(context.Run({{data_ + i, {1}}})[0]); };
  int steps = 0;
  int last_step = 0;
  context.SetPoll([&] {
    if (++steps == last_step) context.Cancel();
  });
  run(0);
  last_step = 2 * steps;
  EXPECT_FAILS(run(1), kHeddleCancelled, "cancelled");
  EXPECT_THAT(run(2), ElementsAre(-1, -3));
}

TEST_F(ContextTest, HandlesItsState) {
  const Model model = CompileText(R"(
    func @main(%x: f32[b,1], %past: f32[b,n]) {
      %present = concat(%past, %x, axis = 1)
      %y = neg(%present)
      return %y as "y", %present as "present"
    })",
                                  {{"state", "auto"}});
  const auto state = [](Context& context) { return Elements(context.GetState()[0]); };
  Context context(model);
  context.SetState({{data_, {1, 2}}});
  Context fork = context.Fork();
  context.Run({{data_ + 3, {1, 1}}});
  fork.Rewind(1);
  context.Join(fork);
  EXPECT_THAT(state(context), ElementsAre(1, 2, 4, 0, 0, 1));

  const std::string path = TestFolder() / "state";
  context.Reorder({1, 1, 0});
  context.SaveState(path);
  fork.RestoreState(path);
  EXPECT_FAILS(fork.Rewind(4), kHeddleInvalidArgument, "cannot go back 4");
  EXPECT_THAT(state(fork), ElementsAre(0, 0, 1, 0, 0, 1, 1, 2, 4));
}

TEST_F(ContextTest, CopiesAWeightForItselfAlone) {
  context_.SetWeight("w", {data_ + 2, {2}});
  data_[2] = 0;
  EXPECT_THAT(RunOnRow(context_), ElementsAre(3, 8));
  EXPECT_THAT(RunOnRow(Scale()), ElementsAre(10, 200));
  EXPECT_FAILS(context_.SetWeight("v", {data_, {2}}), kHeddleNotFound, "The model has \"w\"");
  EXPECT_FAILS(context_.SetWeight("w", {data_, {3}}), kHeddleInvalidArgument, "must be f32[2]");
}

TEST_F(ContextTest, WritesToBuffersWhateverTheOutputIs) {
  Context context(CompileText(R"(
    func @main(%x: f32[n]) {
      %y = neg(%x)
      %z = call(%y, callee = "twice", results = [f32[n]])
      return %y as "y", %y as "same", %x as "input", %z as "called"
    }
    func @twice(%a: f32[k]) {
      %b = add(%a, %a)
      return %b
    })"));
  const std::vector<float> expected[] = {{-1, -2}, {-1, -2}, {1, 2}, {-2, -4}};
  for (int has_buffer = 0; has_buffer < 16; ++has_buffer) {
    std::vector<std::vector<float>> memory(4, {0, 0});
    std::vector<Buffer> buffers(4);
    for (int i = 0; i < 4; ++i) {
      if (has_buffer >> i & 1) buffers[i] = {memory[i].data(), {2}};
    }
    const std::vector<Output> outputs = context.Run({{data_, {2}}}, buffers);
    context.Run({{data_ + 4, {2}}});  // This one must leave the buffers alone.
    for (int i = 0; i < 4; ++i) {
      ASSERT_EQ(outputs[i].get() == nullptr, has_buffer >> i & 1);
      EXPECT_EQ(outputs[i].get() ? Elements(outputs[i]) : memory[i], expected[i]) << has_buffer;
    }
  }
  EXPECT_FAILS(context.Run({{data_, {2}}}, {{data_ + 2, {2}}, {data_ + 3, {2}}, {}, {}}),
               kHeddleInvalidArgument, "\"same\" overlaps that for \"y\"");
}

TEST_F(ContextTest, NeedsNoMemoryOfItsOwnForAnInputOrABuffer) {
  const auto resident_bytes = [] {
    int64_t size = 0;
    int64_t resident = 0;
    std::ifstream("/proc/self/statm") >> size >> resident;
    return resident * getpagesize();
  };
  constexpr int64_t kRows = 8 << 20;
  constexpr int64_t kBytes = 8 * kRows;
  const std::vector<float> x(2 * kRows, 1);
  std::vector<float> y(2 * kRows, 1);
  const int64_t before = resident_bytes();
  context_.Run({{x.data(), {kRows, 2}}}, {{y.data(), {kRows, 2}}});
  EXPECT_EQ(y.back(), 100);
  EXPECT_LT(resident_bytes() - before, kBytes / 2);
  context_.Run({{x.data(), {kRows, 2}}});
  EXPECT_GT(resident_bytes() - before, kBytes / 2);
}

TEST_F(ContextTest, RefusesWrongBuffersAndWritesNothingOutsideThem) {
  const auto run_into = [&](Array y) { context_.Run({{data_, {2, 2}}}, {*y}); };
  float y[8] = {};
  EXPECT_FAILS(run_into({y, {1, 2}}), kHeddleInvalidArgument, "but its buffer is f32[1,2]");
  EXPECT_THAT(y, testing::Each(0));
  EXPECT_FAILS(run_into({y, {4}}), kHeddleInvalidArgument, "\"y\" is f32[2,2], but its buffer");
  EXPECT_FAILS(run_into({y, {2, 2}, {}, {kDLInt, 32, 1}}), kHeddleInvalidArgument, "is i32[2,2]");
  EXPECT_FAILS(run_into({y, {2, 2}, {1, 2}}), kHeddleInvalidArgument, "row-major");
  EXPECT_FAILS(run_into({.data = y, .shape = {2, 2}, .byte_offset = 1}), kHeddleInvalidArgument,
               "aligned");
  EXPECT_FAILS(run_into({data_ + 3, {2, 2}}), kHeddleInvalidArgument, "overlaps input \"x\"");
  EXPECT_FAILS(context_.Run({{data_, {2, 2}}}, {Buffer(), Buffer()}), kHeddleInvalidArgument,
               "wrong number of outputs");
  run_into({data_ + 4, {2, 2}});
  EXPECT_THAT(data_, ElementsAre(1, 2, 3, 4, 10, 200, 30, 400));
}

TEST_F(ContextTest, PassesEveryNarrowType) {
  const std::pair<std::string, DLDataType> types[] = {{"i2", {kDLInt, 2, 1}},
                                                      {"u4", {kDLUInt, 4, 1}},
                                                      {"f4e2m1", {kDLFloat4_e2m1fn, 4, 1}},
                                                      {"f8e4m3fn", {kDLFloat8_e4m3fn, 8, 1}},
                                                      {"f8e4m3fnuz", {kDLFloat8_e4m3fnuz, 8, 1}},
                                                      {"f8e5m2", {kDLFloat8_e5m2, 8, 1}},
                                                      {"f8e5m2fnuz", {kDLFloat8_e5m2fnuz, 8, 1}},
                                                      {"f8e8m0", {kDLFloat8_e8m0fnu, 8, 1}}};
  uint8_t bytes[] = {0x21, 0x43, 0x65, 0x07};
  for (const auto& [name, dtype] : types) {
    Context context(CompileText("func @main(%x: " + name + "[4]) { return %x }"));
    const std::vector<Output> y = context.Run({*Array{bytes, {4}, {}, dtype}});
    EXPECT_EQ(y[0].get()->dtype.code, dtype.code) << name;
    EXPECT_EQ(std::memcmp(y[0].get()->data, bytes, dtype.bits / 2), 0) << name;
    if (dtype.bits == 8) continue;
    EXPECT_FAILS(context.Run({*Array{bytes, {4}, {2}, dtype}}), kHeddleInvalidArgument,
                 "row-major");
  }
}

TEST_F(ContextTest, PassesStrings) {
  Context context(CompileText(R"(
    func @main(%x: string[n]) {
      %end = constant(value = string[1] {"end"})
      %y = concat(%x, %end, axis = 0)
      return %y
    })"));
  HeddleString texts[] = {{"a\0b", 3}, {nullptr, 0}};
  const std::vector<Output> y = context.Run({{texts, {2}}});
  context.Run({{texts, {0}}});
  std::vector<std::string> given;
  for (const auto& [data, size] : Elements<HeddleString>(y[0])) given.emplace_back(data, size);
  EXPECT_THAT(given, ElementsAre(std::string("a\0b", 3), "", "end"));
  EXPECT_FAILS(context.Run({y[0]}, {{texts, {2}}}), kHeddleInvalidArgument, "cannot hold strings");
  texts[1].size = 1;
  EXPECT_FAILS(context.Run({{texts, {2}}}), kHeddleInvalidArgument, "string with null data");
}

TEST_F(ContextTest, PassesOptionalSequences) {
  const Model model = CompileText(R"(
    func @main(%has: bool[] role(presence), %x: f32[n] role(elements), %s: i64[m,1] role(shapes)) {
      %y = neg(%x)
      return %has role(presence), %y role(elements), %s role(shapes)
    })");
  ASSERT_EQ(model.inputs().size(), 1);
  EXPECT_TRUE(model.inputs()[0]->is_sequence && model.outputs()[0]->is_optional);
  Context context(model);
  EXPECT_EQ(context.Run({Input()})[0].get(), nullptr);

  Array first = {data_, {2}};
  Array second = {data_ + 4, {1}};
  const DLTensor* tensors[] = {&*first, &*second, nullptr};
  const std::vector<Output> y = context.Run({*Array{tensors, {2}, {}, kSequence}});
  ASSERT_THAT(y[0].shape(), ElementsAre(2));
  const DLTensor& last = *static_cast<const DLTensor**>(y[0].get()->data)[1];
  EXPECT_EQ(last.shape[0], 1);
  EXPECT_EQ(*static_cast<const float*>(last.data), -5);

  EXPECT_FAILS(context.Run({*first}), kHeddleInvalidArgument, "must be a sequence");
  EXPECT_FAILS(context.Run({*Array{tensors, {3}, {}, kSequence}}), kHeddleInvalidArgument,
               "holds a null tensor");
  EXPECT_FAILS(context.Run({y[0]}, {*first}), kHeddleInvalidArgument, "cannot hold a sequence");
}

}  // namespace
}  // namespace heddle
