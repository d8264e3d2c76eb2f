#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plugins/driver.h"
#include "runtime/device/driver.h"
#include "runtime/format/program.h"

namespace heddle::runtime {

// A driver of two devices, for tests. Its handles are small numbers, and it runs nothing until it
// is waited for, so a missing wait gives wrong results. It fails the test if a call breaks a
// rule of plugins/driver.h, or if a handle outlives it. Only one may exist at a time.
//
// Its kernels map floats, one per block, from their first buffer to their second:
//   "double"  doubles them. If it has a status word, it writes 2 there for a negative one.
//   "stray"   copies them, each to the place that its first size adds to its own.
class FakeDriver {
 public:
  FakeDriver();
  ~FakeDriver();

  // Finds this driver under the name "fake".
  FindDriver finder() const;
  // The names of the calls since the last time, with spaces between.
  std::string TakeCalls();
  // The work that was queued ("launch@1") and the work that was run ("ran launch@1"),
  // with the ordinals of the devices. A test may add events of its own.
  std::vector<std::string> events;

  HeddleDriver table;
  // The call with this name, after `skip` more of them, returns `result` once.
  struct Fault {
    std::string call;
    int32_t result = kHeddleDriverFailed;
    int skip = 0;
  } fault;

 private:
  struct Task {
    const char* call;
    std::function<void()> run;
    const void* download = nullptr;
  };
  using Work = std::vector<Task>;

  // Whatever a handle stands for.
  struct Object {
    void* parent = nullptr;
    int32_t ordinal = 0;  // Of a device.
    std::vector<std::byte> bytes;
    Work work;
    Work captured;
    bool is_capturing = false;
  };

  int32_t Enter(const char* call, HeddleDriverError* error);
  int32_t Create(const char* call, void* parent, void** handle, HeddleDriverError* error);
  void Destroy(const char* call, void* handle);
  int32_t Enqueue(void* queue, Task task, HeddleDriverError* error);
  std::string Event(void* queue, const Task& task) const;
  // Runs the queue's first `count` tasks.
  void Run(void* queue, size_t count);
  void Drain(void* queue) { Run(queue, objects_.at(queue).work.size()); }
  std::byte* Resolve(void* queue, HeddleDeviceAddress address, int64_t bytes);
  std::function<void()> Bind(void* queue, const HeddleLaunch& launch);

  std::map<void*, Object> objects_;
  intptr_t next_handle_ = 1;
  std::vector<std::string> calls_;
};

// ApplyTwice, with both launches on device 0 of the fake driver, and copies there and back.
Program ApplyTwiceOnDevice(Kernel kernel);

}  // namespace heddle::runtime
