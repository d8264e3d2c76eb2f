// Tests executables and contexts on devices.

#include <cmath>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/device/fake_driver.h"
#include "runtime/exec/context.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::SizeIs;

// The sizes and buffers of ApplyTwiceOnDevice: x -> a -> b -> c -> y. `spare` is on the host.
constexpr SizeId kN = 0, kBytes = 2;
constexpr BufferId kX = 0, kSpare = 1, kY = 2, kA = 3, kB = 4, kC = 5;

Program Quadruple() { return ApplyTwiceOnDevice({"double"}); }
Program FallibleQuadruple() { return ApplyTwiceOnDevice({"double", {"unused", "it is negative"}}); }

Launch Apply(BufferId from, BufferId to, int32_t kernel = 0) {
  return {kernel, {from, to}, {kN}, kN};
}

Tensor Filled(int64_t count, double value) {
  return Floats({count}, std::vector<double>(count, value));
}

bool Gives(Context& context, const Tensor& input, const Tensor& output) {
  return context.Run({&input, 1}).value()[0] == output;
}

absl::Status StatusOn(Context& context, const Tensor& input) {
  return context.Run({&input, 1}).status();
}

class DeviceTest : public testing::Test {
 protected:
  Context Load(Program program, const ContextOptions& options = {}) {
    return {Executable::Load(std::move(program), driver_.finder()).value(), options};
  }

  std::string LoadError(Program program) {
    return std::string(Executable::Load(std::move(program), driver_.finder()).status().message());
  }

  // The calls of one run that multiplies by `factor`.
  std::string CallsOfRun(Context& context, int64_t count, double factor = 4) {
    driver_.TakeCalls();
    ++value_;
    EXPECT_TRUE(Gives(context, Filled(count, value_), Filled(count, factor * value_)));
    return driver_.TakeCalls();
  }

  FakeDriver driver_;
  double value_ = 0;
};

TEST_F(DeviceTest, WaitsOnceARunAndReleasesEverything) {
  {
    Context context = Load(Quadruple());
    EXPECT_EQ(driver_.TakeCalls(), "count open load find");
    EXPECT_EQ(CallsOfRun(context, 3), "allocate create_queue upload launch launch download finish");
  }
  EXPECT_EQ(driver_.TakeCalls(), "destroy_queue release unload close");
}

TEST_F(DeviceTest, EmptyTensorsGiveTheDeviceNoWork) {
  Context context = Load(Quadruple());
  EXPECT_THAT(CallsOfRun(context, 0), Not(testing::ContainsRegex("load|launch")));
}

TEST_F(DeviceTest, UpdatesItsGraphWhenTheShapesChange) {
  Context context = Load(Quadruple());
  for (int i = 0; i < 2; ++i) CallsOfRun(context, 3);
  EXPECT_EQ(CallsOfRun(context, 2), "upload begin launch launch update replay download finish");
  EXPECT_EQ(CallsOfRun(context, 2), "upload replay download finish");
  driver_.fault = {"update"};
  EXPECT_THAT(CallsOfRun(context, 1), EndsWith("update forget launch launch download finish"));
  EXPECT_EQ(CallsOfRun(context, 1), "upload begin launch launch end replay download finish");
}

TEST_F(DeviceTest, WithoutUpdatesReplaysUntilTheShapesChange) {
  driver_.table.size = offsetof(HeddleDriver, update_recording);  // As an older driver's is.
  Context context = Load(Quadruple());
  CallsOfRun(context, 3);
  EXPECT_EQ(CallsOfRun(context, 3), "upload begin launch launch end replay download finish");
  EXPECT_EQ(CallsOfRun(context, 3), "upload replay download finish");
  EXPECT_EQ(CallsOfRun(context, 2), "upload forget launch launch download finish");
  EXPECT_THAT(CallsOfRun(context, 2), HasSubstr("replay"));
}

TEST_F(DeviceTest, LaunchesOneByOneIfItCannotCapture) {
  for (const char* call : {"begin", "launch", "end"}) {
    Context context = Load(Quadruple());
    CallsOfRun(context, 3);
    driver_.fault = {call};
    CallsOfRun(context, 3);
    EXPECT_EQ(CallsOfRun(context, 3), "upload launch launch download finish") << call;
  }
  driver_.table.replay = nullptr;
  Context context = Load(Quadruple());
  CallsOfRun(context, 3);
  EXPECT_EQ(CallsOfRun(context, 3), "upload launch launch download finish");
}

TEST_F(DeviceTest, SizesThatARunComputesAndDynamicBuffersDoNotDivideAGraph) {
  Program program = Quadruple();
  const SizeId late = AddSize(program, Size::Kind::kVariable);
  std::get<Launch>(program.instructions[2]).tasks = late;
  program.buffers[kC].kind = Buffer::Kind::kDynamic;
  program.instructions.insert(program.instructions.begin() + 2, {SetSize{late, kN}, Allocate{kC}});
  Context context = Load(program);
  for (int i = 0; i < 2; ++i) CallsOfRun(context, 3);
  EXPECT_EQ(CallsOfRun(context, 3), "upload replay download finish");
}

TEST_F(DeviceTest, UploadsAConstantOnceForAllContexts) {
  Program program = Quadruple();
  program.constants = {{Filled(1, 9).storage(), 4}, {nullptr, 0}, {Filled(2, 5).storage(), 8}};
  const auto add = [&](int32_t index) {
    return AddBuffer(program, {.kind = Buffer::Kind::kConstant, .index = index, .device = 0});
  };
  add(1);
  add(2);
  program.instructions[0] = Copy{add(2), kA, kBytes};
  const auto executable = Executable::Load(program, driver_.finder()).value();
  EXPECT_THAT(driver_.TakeCalls(), EndsWith("allocate create_queue upload finish destroy_queue"));
  for (int i = 0; i < 2; ++i) {
    Context context(executable, 1);
    EXPECT_TRUE(Gives(context, Filled(2, 0), Filled(2, 20)));
  }
  EXPECT_THAT(driver_.TakeCalls(), Not(HasSubstr("upload")));
}

TEST_F(DeviceTest, CopiesBetweenTwoDevicesAndTheHost) {
  Program program = Quadruple();
  program.devices.push_back(program.devices[0]);
  program.devices[1].ordinal = 1;
  program.kernels.push_back({.symbol = "double", .device = 1, .threads = 32});
  program.kernels.push_back({.interpreted = [](void* const* buffers, auto, auto i, auto end, auto) {
    for (; i < end; ++i)
      static_cast<float*>(buffers[1])[i] = 3 * static_cast<float*>(buffers[0])[i];
    return 0;
  }});
  const BufferId d = AddBuffer(program, {.bytes = kBytes, .last_use = 99, .device = 1});
  const BufferId e =
      AddBuffer(program, {.kind = Buffer::Kind::kDynamic, .bytes = kBytes, .device = 1});
  program.instructions = {
      Copy{kX, kA, kBytes},
      Apply(kA, kB),
      Copy{kB, kC, kBytes},
      Copy{kC, d, kBytes},
      Await{d},
      Allocate{e},
      Apply(d, e, 1),
      Allocate{kY},
      Copy{e, kSpare, kBytes},
      Await{kSpare},
      Apply(kSpare, kY, 2),
  };
  const auto run = [&] {
    Context context = Load(program);
    for (int64_t count : {2, 2, 2, 40, 1}) CallsOfRun(context, count, 12);
    return CallsOfRun(context, 1, 12);
  };
  EXPECT_THAT(run(), HasSubstr("finish_download"));
  driver_.table.size = offsetof(HeddleDriver, finish_download);  // As an older driver's is.
  EXPECT_THAT(run(), Not(HasSubstr("finish_download")));
}

TEST_F(DeviceTest, ReadsASizeOnlyOnceItHasArrived) {
  Program program = Quadruple();
  const SizeId bits = AddSize(program, Size::Kind::kVariable);
  program.instructions.insert(
      program.instructions.end(),
      {Await{kY}, LoadSize{bits, kY, DType::kI32}, Check{bits, "it is zero"}});
  Context context = Load(program);
  CallsOfRun(context, 1);
  EXPECT_EQ(StatusOn(context, Filled(1, 0)).message(), "it is zero");
}

TEST_F(DeviceTest, AKernelsFailureIsReportedAndThenForgotten) {
  Context context = Load(FallibleQuadruple());
  for (int i = 0; i < 3; ++i) {  // Launched, captured and replayed.
    EXPECT_EQ(StatusOn(context, Floats({2}, {1, -1})),
              absl::InvalidArgumentError("it is negative"));
    CallsOfRun(context, 2);
  }
  EXPECT_EQ(CallsOfRun(context, 2), "upload replay download download finish");
}

TEST_F(DeviceTest, TheHostNeverReadsWhatAFailedKernelWrote) {
  Program program = FallibleQuadruple();
  bool was_read = false;
  program.kernels.push_back({.interpreted = [&](auto...) { return was_read = true, 0; }});
  program.instructions.insert(program.instructions.end(), {Await{kY}, Apply(kY, kSpare, 1)});
  Context context = Load(program);
  EXPECT_EQ(StatusOn(context, Filled(1, -1)).message(), "it is negative");
  EXPECT_FALSE(was_read);
}

TEST_F(DeviceTest, TheEarliestFailureWins) {
  Program program = FallibleQuadruple();
  program.kernels.emplace_back(Kernel(program.kernels[0])).failures[1] = "a later kernel";
  program.instructions[2] = Apply(kB, kC, 1);
  program.instructions.push_back(Check{AddConstantSize(program, 0), "a later check"});
  Context context = Load(program);
  EXPECT_EQ(StatusOn(context, Filled(1, -1)).message(), "it is negative");
  EXPECT_EQ(StatusOn(context, Filled(1, 1)).message(), "a later check");
}

TEST_F(DeviceTest, SurvivesAFailureOfAnyCallInARun) {
  const std::vector<FakeDriver::Fault> faults = {{"create_queue"},
                                                 {"allocate"},
                                                 {.call = "allocate", .skip = 1},
                                                 {"upload"},
                                                 {.call = "upload", .skip = 1},
                                                 {"launch"},
                                                 {"download"},
                                                 {.call = "download", .skip = 1},
                                                 {"finish"}};
  for (const FakeDriver::Fault& fault : faults) {
    Context context = Load(FallibleQuadruple());
    driver_.fault = fault;
    EXPECT_THAT(StatusOn(context, Filled(2, 1)).message(),
                EndsWith("fake: " + fault.call + " went wrong"));
    CallsOfRun(context, 2);
  }
}

TEST_F(DeviceTest, AFailedLaunchNamesItsKernelAndTheQueueIsFinished) {
  Context context = Load(Quadruple());
  driver_.fault = {.call = "launch", .skip = 1};
  EXPECT_EQ(StatusOn(context, Filled(2, 1)).message(),
            "kernel \"double\" (second): fake: launch went wrong");
  EXPECT_THAT(driver_.TakeCalls(), EndsWith("launch launch finish"));
}

TEST_F(DeviceTest, RunsOutOfMemoryAndRecovers) {
  Context context = Load(Quadruple());
  for (int i = 0; i < 2; ++i) CallsOfRun(context, 2);
  driver_.fault = {"allocate", kHeddleDriverOutOfMemory};
  EXPECT_TRUE(absl::IsResourceExhausted(StatusOn(context, Filled(1000, 1))));
  CallsOfRun(context, 2);
}

TEST_F(DeviceTest, SurvivesAFailureOfAnyCallInLoading) {
  Program program = Quadruple();
  program.constants = {{Filled(1, 9).storage(), 4}};
  AddBuffer(program, {.kind = Buffer::Kind::kConstant, .device = 0});
  for (const std::string call :
       {"count", "open", "load", "find", "allocate", "create_queue", "upload", "finish"}) {
    driver_.fault = {call};
    EXPECT_EQ(LoadError(program), "fake: " + call + " went wrong");
  }
}

TEST_F(DeviceTest, SaysWhatIsMissing) {
  Program program = Quadruple();
  EXPECT_THAT(Executable::Load(program).status().message(),
              HasSubstr("no plugin provides the driver \"fake\""));
  driver_.fault = {"count", kHeddleDriverUnavailable};
  EXPECT_TRUE(absl::IsUnavailable(Executable::Load(program, driver_.finder()).status()));
  program.devices[0].ordinal = 2;
  EXPECT_THAT(LoadError(program), HasSubstr("there is no device 2; this machine has 2"));
  driver_.table.finish = nullptr;
  EXPECT_THAT(LoadError(program), HasSubstr("lacks a function"));
  driver_.table.size = 16;
  EXPECT_THAT(LoadError(program), HasSubstr("has a table of 16 bytes"));
}

TEST_F(DeviceTest, ProfilingWaitsForEachLaunch) {
  Context context = Load(Quadruple());
  for (int i = 0; i < 2; ++i) CallsOfRun(context, 2);
  context.StartProfiling();
  EXPECT_EQ(CallsOfRun(context, 2), "upload finish launch finish launch finish download finish");
  EXPECT_THAT(context.StopProfiling(), SizeIs(2));
}

TEST_F(DeviceTest, GuardsCatchStrayWritesOnADevice) {
  const auto error = [&](int64_t shift) {
    Program program = ApplyTwiceOnDevice({"stray"});
    std::get<Launch>(program.instructions[1]).sizes = {AddConstantSize(program, 0)};
    std::get<Launch>(program.instructions[2]).sizes = {AddConstantSize(program, shift)};
    Context context = Load(program, {.guard_bytes = 4});
    return std::string(StatusOn(context, Filled(3, 1)).message());
  };
  EXPECT_EQ(error(0), "");
  EXPECT_EQ(error(1), "kernel \"stray\" (second) wrote past the end of its buffer 1");
  EXPECT_EQ(error(-1), "kernel \"stray\" (second) wrote before the start of its buffer 1");
}

TEST_F(DeviceTest, GuardsOnTheHostReadAsNanAndCatchACopyOfOneAnother) {
  const auto run = [&](int64_t read_shift, int64_t extra) {
    const auto copy = [=](void* const* buffers, const int64_t* sizes, auto...) {
      for (int64_t i = 0; i < sizes[0] + extra; ++i) {
        static_cast<float*>(buffers[1])[i] = static_cast<float*>(buffers[0])[i + read_shift];
      }
      return 0;
    };
    Program program = ApplyTwice({"copy", {}, copy});
    program.instructions[0] = Copy{kX, kSpare, kBytes};
    Context context = Load(program, {.guard_bytes = 64});
    const Tensor input = Filled(1, 1);
    const auto outputs = context.Run({&input, 1});
    return outputs.ok() ? absl::StatusOr<double>((*outputs)[0].FloatAt(0)) : outputs.status();
  };
  EXPECT_EQ(run(0, 0).value(), 1);
  EXPECT_TRUE(std::isnan(run(1, 0).value()));
  EXPECT_TRUE(std::isnan(run(-1, 0).value()));
  EXPECT_THAT(run(0, 1).status().message(), HasSubstr("past the end of its buffer 1"));
}

}  // namespace
}  // namespace heddle::runtime
