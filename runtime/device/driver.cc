#include "runtime/device/driver.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace heddle::runtime {
namespace {

absl::StatusCode CodeOf(int32_t result) {
  switch (result) {
    case kHeddleDriverOutOfMemory:
      return absl::StatusCode::kResourceExhausted;
    case kHeddleDriverUnavailable:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kInternal;
  }
}

bool HasRequiredFunctions(const HeddleDriver& d) {
  return d.count_devices && d.describe_device && d.open_device && d.close_device && d.allocate &&
         d.release && d.load_module && d.unload_module && d.find_kernel && d.create_queue &&
         d.destroy_queue && d.upload && d.download && d.copy && d.launch && d.finish;
}

// A driver that fills a text to the brim leaves no terminator.
void Terminate(std::span<char> text) { text.back() = '\0'; }

Handle Own(void* handle, Handle parent, void (*release)(void* parent, void* handle)) {
  return {handle, [parent = std::move(parent), release](void* h) { release(parent.get(), h); }};
}

}  // namespace

template <typename Function, typename... Args>
absl::Status Driver::Call(Function HeddleDriver::* function, Args... args) const {
  HeddleDriverError error;  // Clearing all of it would cost more than some calls do.
  error.message[0] = '\0';
  const int32_t result = (table_->*function)(args..., &error);
  if (result == kHeddleDriverOk) return absl::OkStatus();
  Terminate(error.message);
  const char* const cause = error.message[0] ? error.message : "the driver failed";
  return {CodeOf(result), absl::StrCat(name_, ": ", cause)};
}

absl::StatusOr<Driver> Driver::Wrap(std::string_view name, const HeddleDriver* table) {
  if (table == nullptr) {
    return absl::NotFoundError(absl::StrCat("no plugin provides the driver \"", name,
                                            "\"; `heddle plugins` lists those that are installed"));
  }
  constexpr size_t kRequiredBytes = offsetof(HeddleDriver, finish_download);
  if (table->size < kRequiredBytes) {
    return absl::FailedPreconditionError(
        absl::StrCat("the driver \"", name, "\" has a table of ", table->size, " bytes, but needs ",
                     kRequiredBytes, ". Rebuild its plugin against this Heddle."));
  }
  if (!HasRequiredFunctions(*table)) {
    return absl::FailedPreconditionError(
        absl::StrCat("the driver \"", name, "\" lacks a function that plugins/driver.h requires."));
  }
  return Driver(name, table);
}

absl::StatusOr<int32_t> Driver::CountDevices() const {
  int32_t count = 0;
  ABSL_RETURN_IF_ERROR(Call(&HeddleDriver::count_devices, &count));
  return count;
}

absl::Status Driver::CheckOrdinal(int32_t ordinal) const {
  ABSL_ASSIGN_OR_RETURN(const int32_t count, CountDevices());
  if (ordinal >= 0 && ordinal < count) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat(name_, ": there is no device ", ordinal,
                                          "; this machine has ", count, ", numbered from 0"));
}

absl::StatusOr<HeddleDeviceInfo> Driver::DescribeDevice(int32_t ordinal) const {
  ABSL_RETURN_IF_ERROR(CheckOrdinal(ordinal));
  HeddleDeviceInfo info = {.size = sizeof(info)};
  ABSL_RETURN_IF_ERROR(Call(&HeddleDriver::describe_device, ordinal, &info));
  Terminate(info.name);
  Terminate(info.architecture);
  return info;
}

absl::Status Queue::Upload(HeddleDeviceAddress to, const void* from, int64_t bytes) {
  return driver_.Call(&HeddleDriver::upload, queue_.get(), to, from, bytes);
}

absl::Status Queue::Download(void* to, HeddleDeviceAddress from, int64_t bytes) {
  return driver_.Call(&HeddleDriver::download, queue_.get(), to, from, bytes);
}

absl::Status Queue::Copy(HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes) {
  return driver_.Call(&HeddleDriver::copy, queue_.get(), to, from, bytes);
}

absl::Status Queue::Launch(const HeddleLaunch& launch) {
  return driver_.Call(&HeddleDriver::launch, queue_.get(), &launch);
}

absl::Status Queue::Finish() { return driver_.Call(&HeddleDriver::finish, queue_.get()); }

absl::Status Queue::FinishDownload(const void* to) {
  return driver_.Call(&HeddleDriver::finish_download, queue_.get(), to);
}

absl::Status Queue::Follow(void* stream) {
  const HeddleDriver& d = *driver_.table_;
  if (d.size <= offsetof(HeddleDriver, follow) || !d.follow)
    return absl::UnimplementedError(
        absl::StrCat(driver_.name_, ": the driver takes no tensors on its devices"));
  return driver_.Call(&HeddleDriver::follow, queue_.get(), stream);
}

absl::Status Queue::Capture(absl::FunctionRef<absl::Status()> enqueue, Handle& graph) {
  ABSL_RETURN_IF_ERROR(driver_.Call(&HeddleDriver::begin_recording, queue_.get()));
  absl::Status status = enqueue();
  void* raw = nullptr;
  const absl::Status ended =
      graph ? driver_.Call(&HeddleDriver::update_recording, queue_.get(), graph.get())
            : driver_.Call(&HeddleDriver::end_recording, queue_.get(), &raw);
  if (ended.ok() && !graph) graph = Own(raw, queue_, driver_.table_->destroy_recording);
  status.Update(ended);
  return status;
}

absl::Status Queue::Replay(const Handle& graph) {
  return driver_.Call(&HeddleDriver::replay, queue_.get(), graph.get());
}

absl::StatusOr<OpenDevice> OpenDevice::Open(const Driver& driver, int32_t ordinal) {
  ABSL_RETURN_IF_ERROR(driver.CheckOrdinal(ordinal));
  void* device = nullptr;
  ABSL_RETURN_IF_ERROR(driver.Call(&HeddleDriver::open_device, ordinal, &device));
  return OpenDevice(driver, Handle(device, driver.table_->close_device));
}

bool OpenDevice::can_capture() const {
  const HeddleDriver& d = *driver_.table_;
  return d.begin_recording && d.end_recording && d.replay && d.destroy_recording;
}

bool OpenDevice::can_update() const {
  const HeddleDriver& d = *driver_.table_;
  return d.size > offsetof(HeddleDriver, update_recording) && d.update_recording;
}

bool OpenDevice::can_finish_download() const {
  const HeddleDriver& d = *driver_.table_;
  return d.size > offsetof(HeddleDriver, finish_download) && d.finish_download;
}

absl::StatusOr<Handle> OpenDevice::Allocate(int64_t bytes) const {
  void* memory = nullptr;
  ABSL_RETURN_IF_ERROR(
      driver_.Call(&HeddleDriver::allocate, device_.get(), std::max<int64_t>(bytes, 1), &memory));
  return Handle(memory, [device = device_, release = driver_.table_->release,
                         count = releases_](void* handle) {
    ++*count;
    release(device.get(), handle);
  });
}

absl::StatusOr<Handle> OpenDevice::LoadModule(const std::string& architecture,
                                              std::string_view image) const {
  void* module = nullptr;
  ABSL_RETURN_IF_ERROR(driver_.Call(&HeddleDriver::load_module, device_.get(), architecture.c_str(),
                                    image.data(), image.size(), &module));
  return Own(module, device_, driver_.table_->unload_module);
}

absl::StatusOr<void*> OpenDevice::FindKernel(const Handle& module, const std::string& name) const {
  void* kernel = nullptr;
  ABSL_RETURN_IF_ERROR(
      driver_.Call(&HeddleDriver::find_kernel, device_.get(), module.get(), name.c_str(), &kernel));
  return kernel;
}

absl::StatusOr<Queue> OpenDevice::CreateQueue() const {
  void* queue = nullptr;
  ABSL_RETURN_IF_ERROR(driver_.Call(&HeddleDriver::create_queue, device_.get(), &queue));
  const auto destroy = [device = device_, table = driver_.table_](void* handle) {
    table->destroy_queue(handle);
  };
  return Queue(driver_, Handle(queue, destroy));
}

}  // namespace heddle::runtime
