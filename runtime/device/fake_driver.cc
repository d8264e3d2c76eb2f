#include "runtime/device/fake_driver.h"

#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "glog/logging.h"
#include "gtest/gtest.h"
#include "runtime/test_util.h"

namespace heddle::runtime {
namespace {

using Error = HeddleDriverError;
using Address = HeddleDeviceAddress;

FakeDriver* self = nullptr;

// Their addresses are the kernels' handles.
char doubling_kernel;
char straying_kernel;

}  // namespace

FakeDriver::FakeDriver() : table{.size = sizeof(table)} {
  CHECK(std::exchange(self, this) == nullptr);
  table.count_devices = [](int32_t* count, Error* e) {
    *count = 2;
    return self->Enter("count", e);
  };
  table.describe_device = [](int32_t, HeddleDeviceInfo*, Error* e) {
    return self->Enter("describe", e);
  };
  table.open_device = [](int32_t ordinal, void** device, Error* e) {
    const int32_t result = self->Create("open", nullptr, device, e);
    if (result == kHeddleDriverOk) self->objects_.at(*device).ordinal = ordinal;
    return result;
  };
  table.close_device = [](void* device) { self->Destroy("close", device); };
  table.allocate = [](void* device, int64_t bytes, void** memory, Error* e) {
    EXPECT_GT(bytes, 0);
    const int32_t result = self->Create("allocate", device, memory, e);
    if (result == kHeddleDriverOk) self->objects_.at(*memory).bytes.assign(bytes, std::byte{0x55});
    return result;
  };
  table.release = [](void* device, void* memory) {
    for (const auto& [handle, object] : self->objects_) {
      const bool is_queue =
          object.parent == device;  // Of a device's children, only they have work.
      EXPECT_FALSE(is_queue && !object.work.empty()) << "memory is released under queued work";
    }
    self->Destroy("release", memory);
  };
  table.load_module = [](void* device, const char* architecture, const void* image, size_t bytes,
                         void** module, Error* e) {
    EXPECT_STREQ(architecture, "v1");
    EXPECT_EQ(std::string_view(static_cast<const char*>(image), bytes), "image");
    return self->Create("load", device, module, e);
  };
  table.unload_module = [](void*, void* module) { self->Destroy("unload", module); };
  table.find_kernel = [](void*, void*, const char* name, void** kernel, Error* e) {
    *kernel = std::string_view(name) == "stray" ? &straying_kernel : &doubling_kernel;
    return self->Enter("find", e);
  };
  table.create_queue = [](void* device, void** queue, Error* e) {
    return self->Create("create_queue", device, queue, e);
  };
  table.destroy_queue = [](void* queue) {
    self->Drain(queue);
    self->Destroy("destroy_queue", queue);
  };
  table.upload = [](void* queue, Address to, const void* from, int64_t bytes, Error* e) {
    const std::string data(static_cast<const char*>(from), bytes);
    const auto run = [=] { std::memcpy(self->Resolve(queue, to, bytes), data.data(), bytes); };
    return self->Enqueue(queue, {"upload", run}, e);
  };
  table.download = [](void* queue, void* to, Address from, int64_t bytes, Error* e) {
    const auto run = [=] { std::memcpy(to, self->Resolve(queue, from, bytes), bytes); };
    return self->Enqueue(queue, {"download", run, to}, e);
  };
  table.copy = [](void* queue, Address to, Address from, int64_t bytes, Error* e) {
    const auto run = [=] {
      std::memcpy(self->Resolve(queue, to, bytes), self->Resolve(queue, from, bytes), bytes);
    };
    return self->Enqueue(queue, {"copy", run}, e);
  };
  table.launch = [](void* queue, const HeddleLaunch* launch, Error* e) {
    return self->Enqueue(queue, {"launch", self->Bind(queue, *launch)}, e);
  };
  table.finish_download = [](void* queue, const void* to, Error* e) {
    const Work& work = self->objects_.at(queue).work;
    size_t count = work.size();
    while (count > 0 && work[count - 1].download != to) --count;
    self->Run(queue, count);
    return self->Enter("finish_download", e);
  };
  table.finish = [](void* queue, Error* e) {
    EXPECT_FALSE(self->objects_.at(queue).is_capturing);
    self->Drain(queue);
    return self->Enter("finish", e);
  };
  table.begin_recording = [](void* queue, Error* e) {
    const int32_t result = self->Enter("begin", e);
    self->objects_.at(queue).is_capturing = result == kHeddleDriverOk;
    return result;
  };
  table.end_recording = [](void* queue, void** graph, Error* e) {
    self->objects_.at(queue).is_capturing = false;
    Work captured = std::exchange(self->objects_.at(queue).captured, {});
    const int32_t result = self->Create("end", queue, graph, e);
    if (result == kHeddleDriverOk) self->objects_.at(*graph).captured = std::move(captured);
    return result;
  };
  table.update_recording = [](void* queue, void* graph, Error* e) {
    self->objects_.at(queue).is_capturing = false;
    self->objects_.at(graph).captured = std::exchange(self->objects_.at(queue).captured, {});
    return self->Enter("update", e);
  };
  table.follow = [](void*, void*, Error* e) { return self->Enter("follow", e); };
  table.replay = [](void* queue, void* graph, Error* e) {
    const auto run = [work = self->objects_.at(graph).captured] {
      for (const Task& task : work) task.run();
    };
    return self->Enqueue(queue, {"replay", run}, e);
  };
  table.destroy_recording = [](void*, void* graph) { self->Destroy("forget", graph); };
}

FakeDriver::~FakeDriver() {
  EXPECT_EQ(objects_.size(), 0) << "handles were never released";
  self = nullptr;
}

FindDriver FakeDriver::finder() const {
  return [this](std::string_view name) { return name == "fake" ? &table : nullptr; };
}

std::string FakeDriver::TakeCalls() { return absl::StrJoin(std::exchange(calls_, {}), " "); }

int32_t FakeDriver::Enter(const char* call, Error* error) {
  calls_.emplace_back(call);
  if (fault.call != call || fault.skip-- > 0) return kHeddleDriverOk;
  std::snprintf(error->message, sizeof(error->message), "%s went wrong", call);
  return std::exchange(fault, {}).result;
}

int32_t FakeDriver::Create(const char* call, void* parent, void** handle, Error* error) {
  EXPECT_TRUE(parent == nullptr || objects_.contains(parent)) << call;
  if (const int32_t result = Enter(call, error)) return result;
  *handle = reinterpret_cast<void*>(next_handle_++);
  objects_[*handle].parent = parent;
  return kHeddleDriverOk;
}

void FakeDriver::Destroy(const char* call, void* handle) {
  calls_.emplace_back(call);
  EXPECT_EQ(objects_.erase(handle), 1) << call;
  for (const auto& [other, object] : objects_)
    EXPECT_NE(object.parent, handle) << call << " is early";
}

int32_t FakeDriver::Enqueue(void* queue, Task task, Error* error) {
  if (const int32_t result = Enter(task.call, error)) return result;
  events.push_back(Event(queue, task));
  Object& object = objects_.at(queue);
  (object.is_capturing ? object.captured : object.work).push_back(std::move(task));
  return kHeddleDriverOk;
}

std::string FakeDriver::Event(void* queue, const Task& task) const {
  return absl::StrCat(task.call, "@", objects_.at(objects_.at(queue).parent).ordinal);
}

void FakeDriver::Run(void* queue, size_t count) {
  Work& work = objects_.at(queue).work;
  for (size_t i = 0; i < count; ++i) {
    work[i].run();
    events.push_back("ran " + Event(queue, work[i]));
  }
  work.erase(work.begin(), work.begin() + static_cast<ptrdiff_t>(count));
}

std::byte* FakeDriver::Resolve(void* queue, Address address, int64_t bytes) {
  Object& memory = objects_.at(address.memory);
  CHECK_EQ(memory.parent, objects_.at(queue).parent) << "the memory is another device's";
  CHECK(bytes > 0 && address.offset >= 0 && address.offset + bytes <= std::ssize(memory.bytes));
  return memory.bytes.data() + address.offset;
}

std::function<void()> FakeDriver::Bind(void* queue, const HeddleLaunch& launch) {
  EXPECT_GT(launch.blocks, 0);
  EXPECT_EQ(launch.threads, 32);
  const std::vector<Address> buffers(launch.buffers, launch.buffers + launch.buffer_count);
  const bool strays = launch.kernel == &straying_kernel;
  return [=, this, blocks = launch.blocks, shift = strays ? launch.sizes[0] : 0] {
    const auto element = [&](int buffer, int64_t i) {
      return Resolve(queue, {buffers[buffer].memory, buffers[buffer].offset + 4 * i}, 4);
    };
    for (int64_t i = 0; i < blocks; ++i) {
      const float x = *reinterpret_cast<float*>(element(0, i));
      *reinterpret_cast<float*>(element(1, i + shift)) = strays ? x : 2 * x;
      if (x < 0 && buffers.size() > 2) *reinterpret_cast<int32_t*>(element(2, 0)) = 2;
    }
  };
}

Program ApplyTwiceOnDevice(Kernel kernel) {
  kernel.device = 0;
  kernel.threads = 32;
  Program program = ApplyTwice(std::move(kernel));
  program.devices = {{"fake", 0}};
  program.code = {{.architecture = "v1", .image = "image"}};
  const SizeId n = program.inputs[0].shape[0].size;
  const BufferId x = program.inputs[0].buffer;
  const BufferId y = program.outputs[0].buffer;
  const SizeId bytes = program.buffers[y].bytes;
  const Buffer on_device = {.bytes = bytes, .last_use = 99, .device = 0};
  const BufferId a = AddBuffer(program, on_device);
  const BufferId b = AddBuffer(program, on_device);
  const BufferId c = AddBuffer(program, on_device);
  program.instructions = {
      Copy{x, a, bytes},
      Launch{0, {a, b}, {n}, n, bytes, "first", n},
      Launch{0, {b, c}, {n}, n, bytes, "second", n},
      Allocate{y},
      Copy{c, y, bytes},
  };
  return program;
}

}  // namespace heddle::runtime
