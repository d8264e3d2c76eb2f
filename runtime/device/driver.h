// A C++ face for plugins/driver.h. Results become statuses that name the driver. Each handle is
// released with its last copy, and keeps the device or queue that it came from open until then.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugins/driver.h"

namespace heddle::runtime {

using Handle = std::shared_ptr<void>;

// Returns the driver of this name, or null if no plugin provides it.
using FindDriver = std::function<const HeddleDriver*(std::string_view name)>;

class Driver {
 public:
  // Fails if `table` is null, which stands for a missing plugin, or is incomplete.
  static absl::StatusOr<Driver> Wrap(std::string_view name, const HeddleDriver* table);

  absl::StatusOr<int32_t> CountDevices() const;
  absl::StatusOr<HeddleDeviceInfo> DescribeDevice(int32_t ordinal) const;

 private:
  friend class OpenDevice;
  friend class Queue;

  Driver(std::string_view name, const HeddleDriver* table) : name_(name), table_(table) {}

  absl::Status CheckOrdinal(int32_t ordinal) const;
  template <typename Function, typename... Args>
  [[gnu::visibility("hidden")]] absl::Status Call(Function HeddleDriver::* function,
                                                  Args... args) const;

  std::string name_;
  const HeddleDriver* table_;
};

// See HeddleDriver for when each kind of work reads and writes its memory.
class [[gnu::visibility("hidden")]] Queue {
 public:
  absl::Status Upload(HeddleDeviceAddress to, const void* from, int64_t bytes);
  absl::Status Download(void* to, HeddleDeviceAddress from, int64_t bytes);
  absl::Status Copy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes);
  absl::Status Launch(const HeddleLaunch& launch);
  absl::Status Finish();
  absl::Status FinishDownload(const void* to);

  absl::Status Follow(void* stream);

  // Makes a graph of the launches and copies that `enqueue` makes, none of which has run. If
  // `graph` is one already, it is updated.
  absl::Status Capture(absl::FunctionRef<absl::Status()> enqueue, Handle& graph);
  absl::Status Replay(const Handle& graph);

 private:
  friend class OpenDevice;

  Queue(Driver driver, Handle queue) : driver_(std::move(driver)), queue_(std::move(queue)) {}

  Driver driver_;
  Handle queue_;
};

class [[gnu::visibility("hidden")]] OpenDevice {
 public:
  static absl::StatusOr<OpenDevice> Open(const Driver& driver, int32_t ordinal);

  bool can_capture() const;
  bool can_update() const;
  bool can_finish_download() const;
  // How often any of its memory has been released.
  int64_t releases() const { return *releases_; }

  // Even zero bytes get memory, so that every buffer has an address.
  absl::StatusOr<Handle> Allocate(int64_t bytes) const;
  absl::StatusOr<Handle> LoadModule(const std::string& architecture, std::string_view image) const;
  absl::StatusOr<void*> FindKernel(const Handle& module, const std::string& name) const;
  absl::StatusOr<Queue> CreateQueue() const;

 private:
  OpenDevice(Driver driver, Handle device)
      : driver_(std::move(driver)), device_(std::move(device)) {}

  Driver driver_;
  Handle device_;
  std::shared_ptr<std::atomic<int64_t>> releases_ = std::make_shared<std::atomic<int64_t>>();
};

}  // namespace heddle::runtime
