// Runs the driver on PoCL, which has two devices here.

#include "plugins/driver.h"

#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "plugins/table.h"

namespace heddle::opencl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const HeddleDriver& driver =
    *static_cast<const HeddleDriver*>(heddle_plugin_table()->entries[0].definition);

constexpr std::string_view kSource = R"(
  __kernel void add(__global char* in, long in_offset, __global char* out, long out_offset,
                    long amount) {
    const size_t i = get_group_id(0) * 2 + get_local_id(0);
    ((__global int*)(out + out_offset))[i] = ((__global int*)(in + in_offset))[i] + amount;
  })";

#define ASSERT_DRIVER_OK(function, ...)                                                    \
  do {                                                                                     \
    HeddleDriverError failure = {};                                                        \
    ASSERT_EQ(driver.function(__VA_ARGS__, &failure), kHeddleDriverOk) << failure.message; \
  } while (false)

// Its parameter is the device's ordinal.
class OpenClDriverTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    ASSERT_DRIVER_OK(open_device, GetParam(), &device_);
    ASSERT_DRIVER_OK(create_queue, device_, &queue_);
    ASSERT_DRIVER_OK(allocate, device_, 4096, &memory_);
    ASSERT_DRIVER_OK(load_module, device_, "", kSource.data(), kSource.size(), &module_);
    ASSERT_DRIVER_OK(find_kernel, device_, module_, "add", &add_);
  }

  void TearDown() override {
    if (queue_ != nullptr) driver.destroy_queue(queue_);
    if (module_ != nullptr) driver.unload_module(device_, module_);
    if (memory_ != nullptr) driver.release(device_, memory_);
    if (device_ != nullptr) driver.close_device(device_);
  }

  // A launch of `add` over four elements.
  HeddleLaunch Add(std::span<const HeddleDeviceAddress> buffers, const int64_t* amount) const {
    return {sizeof(HeddleLaunch), add_, 2, 2, buffers.data(), buffers.size(), amount, 1};
  }

  // Adds 10 to the four elements at one byte offset, and stores them at another.
  void RunAdd(int64_t from, int64_t to) {
    const HeddleDeviceAddress buffers[] = {{memory_, from}, {memory_, to}};
    const int64_t amount = 10;
    const HeddleLaunch launch = Add(buffers, &amount);
    ASSERT_DRIVER_OK(launch, queue_, &launch);
  }

  void* device_ = nullptr;
  void* queue_ = nullptr;
  void* memory_ = nullptr;
  void* module_ = nullptr;
  void* add_ = nullptr;
  HeddleDriverError error_ = {};
};

INSTANTIATE_TEST_SUITE_P(Devices, OpenClDriverTest, testing::Values(0, 1));

TEST_P(OpenClDriverTest, DescribesTheDevice) {
  HeddleDeviceInfo info = {.size = sizeof(info), .architecture = "stale"};
  ASSERT_DRIVER_OK(describe_device, GetParam(), &info);
  EXPECT_THAT(info.name, HasSubstr("cpu"));
  EXPECT_STREQ(info.architecture, "");
  EXPECT_GT(info.memory_bytes, 0);
}

TEST_P(OpenClDriverTest, TransfersBehindOtherWorkKeepTheirOrder) {
  std::vector<int32_t> input = {1, 2, 3, 4};
  std::vector<int32_t> first(4);
  std::vector<int32_t> second(4);
  ASSERT_DRIVER_OK(upload, queue_, {memory_, 0}, input.data(), 16);
  ASSERT_DRIVER_OK(download, queue_, first.data(), {memory_, 0}, 16);
  input.assign(4, 7);
  ASSERT_DRIVER_OK(upload, queue_, {memory_, 0}, input.data(), 16);
  input.assign(4, 0);
  ASSERT_DRIVER_OK(download, queue_, second.data(), {memory_, 0}, 16);
  ASSERT_DRIVER_OK(finish_download, queue_, second.data());
  EXPECT_THAT(first, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(second, testing::Each(7));
}

TEST_P(OpenClDriverTest, TransfersAndLaunchesHonourOffsets) {
  std::vector<int32_t> host(12, -1);
  ASSERT_DRIVER_OK(upload, queue_, {memory_, 0}, host.data(), 48);
  std::vector<int32_t> input = {1, 2, 3, 4};
  ASSERT_DRIVER_OK(upload, queue_, {memory_, 4}, input.data(), 16);
  input.assign(4, 0);  // The source of an upload may be reused at once.

  RunAdd(4, 24);
  ASSERT_DRIVER_OK(copy, queue_, {memory_, 44}, {memory_, 28}, 4);
  ASSERT_DRIVER_OK(download, queue_, host.data(), {memory_, 4}, 44);
  ASSERT_DRIVER_OK(finish, queue_);
  EXPECT_THAT(host, ElementsAre(1, 2, 3, 4, -1, 11, 12, 13, 14, -1, 12, -1));
}

TEST_P(OpenClDriverTest, EmptyTransfersDoNothing) {
  ASSERT_DRIVER_OK(upload, queue_, {nullptr, 0}, nullptr, 0);
  ASSERT_DRIVER_OK(copy, queue_, {nullptr, 0}, {nullptr, 0}, 0);
  ASSERT_DRIVER_OK(download, queue_, nullptr, {nullptr, 0}, 0);
}

TEST_P(OpenClDriverTest, ThreadsShareAKernel) {
  constexpr int kLaunches = 5000;  // More than a queue holds at once.
  const auto count = [&](int64_t step) {
    void* queue = nullptr;
    void* memory = nullptr;
    ASSERT_DRIVER_OK(create_queue, device_, &queue);
    ASSERT_DRIVER_OK(allocate, device_, 16, &memory);
    std::vector<int32_t> totals(4, 0);
    ASSERT_DRIVER_OK(upload, queue, {memory, 0}, totals.data(), 16);
    const HeddleDeviceAddress buffers[] = {{memory, 0}, {memory, 0}};
    const HeddleLaunch launch = Add(buffers, &step);
    for (int i = 0; i < kLaunches; ++i) ASSERT_DRIVER_OK(launch, queue, &launch);
    ASSERT_DRIVER_OK(download, queue, totals.data(), {memory, 0}, 16);
    driver.destroy_queue(queue);
    driver.release(device_, memory);
    EXPECT_THAT(totals, testing::Each(step * kLaunches));
  };
  std::vector<std::jthread> threads;
  for (int step = 1; step <= 4; ++step) threads.emplace_back(count, step);
}

TEST_P(OpenClDriverTest, ReportsTooLargeAnAllocationAsOutOfMemory) {
  void* memory = nullptr;
  EXPECT_EQ(driver.allocate(device_, int64_t{1} << 60, &memory, &error_), kHeddleDriverOutOfMemory);
  EXPECT_THAT(error_.message, HasSubstr("cannot allocate"));
}

TEST_P(OpenClDriverTest, ReportsTheBuildLog) {
  constexpr std::string_view kBroken = "__kernel void f() { no_such_variable = 1; }";
  void* module = nullptr;
  EXPECT_EQ(driver.load_module(device_, "", kBroken.data(), kBroken.size(), &module, &error_),
            kHeddleDriverFailed);
  EXPECT_THAT(error_.message, HasSubstr("undeclared identifier 'no_such_variable'"));
}

TEST_P(OpenClDriverTest, NamesAMissingKernel) {
  void* kernel = nullptr;
  EXPECT_EQ(driver.find_kernel(device_, module_, "sub", &kernel, &error_), kHeddleDriverFailed);
  EXPECT_STREQ(error_.message, "cannot find the kernel sub: CL_INVALID_KERNEL_NAME");
}

TEST_P(OpenClDriverTest, RejectsSurplusArguments) {
  const HeddleDeviceAddress buffers[] = {{memory_, 0}, {memory_, 0}};
  const int64_t sizes[] = {1, 2};
  HeddleLaunch launch = Add(buffers, sizes);
  launch.size_count = 2;
  EXPECT_EQ(driver.launch(queue_, &launch, &error_), kHeddleDriverFailed);
  EXPECT_THAT(error_.message, HasSubstr("CL_INVALID_ARG_INDEX"));
}

TEST_P(OpenClDriverTest, RejectsATransferPastTheEnd) {
  int64_t value = 0;
  EXPECT_EQ(driver.download(queue_, &value, {memory_, 4092}, 8, &error_), kHeddleDriverFailed);
  EXPECT_STREQ(error_.message, "cannot copy from the device: CL_INVALID_VALUE");
}

// PoCL makes machine code at the first launch. A failure then, as when it finds no linker, leaves
// every call successful but the kernel's event.
TEST_P(OpenClDriverTest, ReportsAKernelThatDidNotRun) {
  constexpr std::string_view kNeverCached = "__kernel void unfinished() {}";
  void* module = nullptr;
  HeddleLaunch launch = {.size = sizeof(launch), .blocks = 1, .threads = 1};
  ASSERT_DRIVER_OK(load_module, device_, "", kNeverCached.data(), kNeverCached.size(), &module);
  ASSERT_DRIVER_OK(find_kernel, device_, module, "unfinished", &launch.kernel);
  setenv("POCL_BITCODE_FINALIZER", "/bin/false", 1);
  ASSERT_DRIVER_OK(launch, queue_, &launch);
  EXPECT_EQ(driver.finish(queue_, &error_), kHeddleDriverFailed);
  EXPECT_THAT(error_.message, HasSubstr("a kernel did not run"));
  unsetenv("POCL_BITCODE_FINALIZER");
  driver.unload_module(device_, module);
}

// These two are faulty on purpose, for with_oclgrind_test.sh.
TEST_P(OpenClDriverTest, DISABLED_Races) { RunAdd(0, 4); }
TEST_P(OpenClDriverTest, DISABLED_WritesPastTheEnd) { RunAdd(0, 4092); }

TEST(OpenClDevicesTest, RejectsAnOrdinalPastTheLast) {
  void* device = nullptr;
  HeddleDriverError error = {};
  EXPECT_EQ(driver.open_device(2, &device, &error), kHeddleDriverUnavailable);
  EXPECT_STREQ(error.message, "there is no OpenCL device 2; the last is 1");
}

// A process opens the library once, so each of these runs in a fresh one.
void ExpectUnavailable(const char* variable, const char* value, const char* message) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto count_devices = [&] {
    setenv(variable, value, 1);
    int32_t count = 0;
    HeddleDriverError error = {};
    const int32_t result = driver.count_devices(&count, &error);
    std::cerr << error.message;
    std::_Exit(result);
  };
  EXPECT_EXIT(count_devices(), testing::ExitedWithCode(kHeddleDriverUnavailable), message);
}

TEST(OpenClDevicesTest, SaysThatTheLibraryIsMissing) {
  ExpectUnavailable("HEDDLE_OPENCL_LIBRARY", "libabsent.so",
                    "cannot open the OpenCL library: libabsent.so.*Install an OpenCL ICD loader");
}

TEST(OpenClDevicesTest, SaysThatTheLibraryIsSomethingElse) {
  ExpectUnavailable("HEDDLE_OPENCL_LIBRARY", "libm.so.6", "libm.so.6 is not OpenCL 1.2");
}

TEST(OpenClDevicesTest, SaysThatThereIsNoDevice) {
  ExpectUnavailable("POCL_DEVICES", "none", "OpenCL finds no device");
}

}  // namespace
}  // namespace heddle::opencl
