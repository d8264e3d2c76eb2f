// The driver that runs OpenCL C on any OpenCL 1.2 device. It uses nothing of the compiler.

#include "plugins/driver.h"

#include <cstdio>
#include <list>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plugins/table.h"
#include "runtime/drivers/opencl/library.h"

namespace heddle::opencl {
namespace {

// The handle of memory is OpenCL's own. These are the others.
struct Device {
  cl_device_id id;
  cl_context context = nullptr;  // Until it is first opened.
};

// A launch or a transfer. Only its event tells that a kernel did not run.
struct Work {
  cl_event event = nullptr;
  const void* download = nullptr;  // Where it goes, if it is one.
  std::vector<char> upload;        // A copy of the bytes, if it is one.
};

struct Queue {
  cl_command_queue handle;
  std::vector<Work> pending;  // All that has not been waited for, in order.
};

// A queue is finished rather than hold more events than this.
constexpr size_t kMaxPending = 4096;

struct Kernel {
  cl_kernel handle;
  // OpenCL keeps the arguments in the kernel, which all queues share, until it is enqueued.
  std::mutex arguments;
};

struct Module {
  cl_program program;
  std::mutex mutex;  // Guards `kernels`.
  std::list<Kernel> kernels;
};

Device& AsDevice(void* handle) { return *static_cast<Device*>(handle); }
Queue& AsQueue(void* handle) { return *static_cast<Queue*>(handle); }
cl_mem AsMemory(void* handle) { return static_cast<cl_mem>(handle); }

int32_t Fail(HeddleDriverResult result, const std::string& message, HeddleDriverError* error) {
  std::snprintf(error->message, sizeof(error->message), "%s", message.c_str());
  return result;
}

int32_t Report(cl_int code, const char* action, HeddleDriverError* error) {
  if (code == CL_SUCCESS) return kHeddleDriverOk;
  // Many implementations allocate on first use, so any call may be the one that runs out.
  const bool out_of_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                             code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
  return Fail(out_of_memory ? kHeddleDriverOutOfMemory : kHeddleDriverFailed,
              std::string("cannot ") + action + ": " + ErrorName(code), error);
}

// Calls one of OpenCL's clGet*Info functions for a string. Empty if that fails.
template <typename Function, typename... Arguments>
std::string QueryText(Function query, Arguments... arguments) {
  size_t bytes = 0;
  query(arguments..., 0, nullptr, &bytes);
  std::string text(bytes, '\0');
  query(arguments..., bytes, text.data(), nullptr);
  return text.c_str();  // Without the terminator that `bytes` counts.
}

cl_ulong QueryNumber(cl_device_id device, cl_device_info property) {
  cl_ulong value = 0;
  OpenCl().clGetDeviceInfo(device, property, sizeof(value), &value, nullptr);
  return value;
}

// A platform without devices fails its query, which leaves its count at zero.
std::vector<Device> ListDevices() {
  if (!OpenCl().problem.empty()) return {};
  cl_uint count = 0;
  OpenCl().clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count > 0 && OpenCl().clGetPlatformIDs(count, platforms.data(), nullptr) != CL_SUCCESS) {
    return {};
  }
  std::vector<Device> devices;
  for (cl_platform_id platform : platforms) {
    count = 0;
    OpenCl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    std::vector<cl_device_id> own(count);
    if (count > 0 && OpenCl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, own.data(),
                                             nullptr) == CL_SUCCESS) {
      for (cl_device_id id : own) devices.push_back({id});
    }
  }
  return devices;
}

std::vector<Device>& Devices() {
  static auto* const devices = new std::vector(ListDevices());
  return *devices;
}

int32_t CountDevices(int32_t* count, HeddleDriverError* error) {
  *count = static_cast<int32_t>(Devices().size());
  if (*count > 0) return kHeddleDriverOk;
  if (!OpenCl().problem.empty()) return Fail(kHeddleDriverUnavailable, OpenCl().problem, error);
  return Fail(kHeddleDriverUnavailable,
              "OpenCL finds no device. Install your GPU's OpenCL driver, or PoCL to use the CPU.",
              error);
}

int32_t CheckOrdinal(int32_t ordinal, HeddleDriverError* error) {
  int32_t count = 0;
  if (const int32_t failure = CountDevices(&count, error)) return failure;
  if (0 <= ordinal && ordinal < count) return kHeddleDriverOk;
  return Fail(kHeddleDriverUnavailable,
              "there is no OpenCL device " + std::to_string(ordinal) + "; the last is " +
                  std::to_string(count - 1),
              error);
}

int32_t DescribeDevice(int32_t ordinal, HeddleDeviceInfo* info, HeddleDriverError* error) {
  if (const int32_t failure = CheckOrdinal(ordinal, error)) return failure;
  cl_device_id id = Devices()[ordinal].id;
  std::snprintf(info->name, sizeof(info->name), "%s",
                QueryText(OpenCl().clGetDeviceInfo, id, CL_DEVICE_NAME).c_str());
  info->architecture[0] = '\0';  // Source text suits every device.
  info->memory_bytes = static_cast<int64_t>(QueryNumber(id, CL_DEVICE_GLOBAL_MEM_SIZE));
  return kHeddleDriverOk;
}

// A device has one context for the life of the process, since a context keeps what the compiler has
// loaded: on PoCL, a second's work.
int32_t OpenDevice(int32_t ordinal, void** handle, HeddleDriverError* error) {
  if (const int32_t failure = CheckOrdinal(ordinal, error)) return failure;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Device& device = Devices()[ordinal];
  cl_int code = CL_SUCCESS;
  if (device.context == nullptr) {
    device.context = OpenCl().clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, &code);
  }
  *handle = &device;
  return Report(code, "open the device", error);
}

void CloseDevice(void* device) {}

int32_t Allocate(void* device, int64_t bytes, void** memory, HeddleDriverError* error) {
  cl_int code = CL_SUCCESS;
  *memory =
      OpenCl().clCreateBuffer(AsDevice(device).context, CL_MEM_READ_WRITE, bytes, nullptr, &code);
  return Report(code, "allocate memory", error);
}

void Release(void* device, void* memory) { OpenCl().clReleaseMemObject(AsMemory(memory)); }

std::string BuildOptions(cl_device_id device) {
  // Warnings about generated code are of no use to anyone, and some compilers print their count.
  std::string options = "-w";
  // The default is OpenCL C 1.2, which has no sub-groups.
  if (QueryText(OpenCl().clGetDeviceInfo, device, CL_DEVICE_VERSION).starts_with("OpenCL 3.")) {
    options += " -cl-std=CL3.0";
  } else if (QueryText(OpenCl().clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_VERSION)
                 .starts_with("OpenCL C 2.")) {
    options += " -cl-std=CL2.0";
  }
  if (QueryNumber(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  return options;
}

int32_t LoadModule(void* device, const char* architecture, const void* image, size_t bytes,
                   void** module, HeddleDriverError* error) {
  const auto [id, context] = AsDevice(device);
  // A length of zero would mean a C string.
  const char* source = bytes > 0 ? static_cast<const char*>(image) : "";
  cl_int code = CL_SUCCESS;
  cl_program program = OpenCl().clCreateProgramWithSource(context, 1, &source, &bytes, &code);
  if (code != CL_SUCCESS) return Report(code, "take the kernels' source", error);

  code = OpenCl().clBuildProgram(program, 1, &id, BuildOptions(id).c_str(), nullptr, nullptr);
  if (code != CL_SUCCESS) {
    const std::string log =
        QueryText(OpenCl().clGetProgramBuildInfo, program, id, CL_PROGRAM_BUILD_LOG);
    OpenCl().clReleaseProgram(program);
    return Fail(kHeddleDriverFailed, "cannot compile the kernels: " + ErrorName(code) + "\n" + log,
                error);
  }
  *module = new Module{program};
  return kHeddleDriverOk;
}

void UnloadModule(void* device, void* handle) {
  auto* module = static_cast<Module*>(handle);
  for (const Kernel& kernel : module->kernels) OpenCl().clReleaseKernel(kernel.handle);
  OpenCl().clReleaseProgram(module->program);
  delete module;
}

int32_t FindKernel(void* device, void* handle, const char* name, void** kernel,
                   HeddleDriverError* error) {
  Module& module = *static_cast<Module*>(handle);
  const std::lock_guard lock(module.mutex);
  cl_int code = CL_SUCCESS;
  cl_kernel created = OpenCl().clCreateKernel(module.program, name, &code);
  if (code == CL_SUCCESS) *kernel = &module.kernels.emplace_back(created);
  return Report(code, (std::string("find the kernel ") + name).c_str(), error);
}

int32_t CreateQueue(void* device, void** queue, HeddleDriverError* error) {
  cl_int code = CL_SUCCESS;
  const auto [id, context] = AsDevice(device);
  cl_command_queue handle = OpenCl().clCreateCommandQueue(context, id, 0, &code);
  if (code == CL_SUCCESS) *queue = new Queue{handle};
  return Report(code, "create a queue", error);
}

// Waits for the first `count` pieces of pending work, and forgets them. `code` is what has failed
// so far, if anything.
int32_t Retire(Queue& queue, size_t count, cl_int code, HeddleDriverError* error) {
  for (const Work& work : std::span(queue.pending).first(count)) {
    const cl_int waited = OpenCl().clWaitForEvents(1, &work.event);
    if (code == CL_SUCCESS) code = waited;
    OpenCl().clReleaseEvent(work.event);
  }
  queue.pending.erase(queue.pending.begin(), queue.pending.begin() + count);
  if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
    return Fail(kHeddleDriverFailed,
                "a kernel did not run. If the device is PoCL's, check that ld is on the PATH.",
                error);
  }
  return Report(code, "finish the queued work", error);
}

int32_t Finish(void* handle, HeddleDriverError* error) {
  Queue& queue = AsQueue(handle);
  return Retire(queue, queue.pending.size(), OpenCl().clFinish(queue.handle), error);
}

int32_t FinishDownload(void* handle, const void* to, HeddleDriverError* error) {
  Queue& queue = AsQueue(handle);
  size_t count = queue.pending.size();
  while (count > 0 && queue.pending[count - 1].download != to) --count;
  return Retire(queue, count, CL_SUCCESS, error);
}

// Keeps `work`, whose enqueuing gave `code`, and has the device start on it without being waited
// for.
int32_t Submit(Queue& queue, Work work, cl_int code, const char* action, HeddleDriverError* error) {
  if (code != CL_SUCCESS) return Report(code, action, error);
  queue.pending.push_back(std::move(work));
  if (queue.pending.size() == kMaxPending) return Finish(&queue, error);
  return Report(OpenCl().clFlush(queue.handle), action, error);
}

void DestroyQueue(void* queue) {
  HeddleDriverError ignored;
  Finish(queue, &ignored);
  OpenCl().clReleaseCommandQueue(AsQueue(queue).handle);
  delete &AsQueue(queue);
}

int32_t Upload(void* handle, HeddleDeviceAddress to, const void* from, int64_t bytes,
               HeddleDriverError* error) {
  if (bytes == 0) return kHeddleDriverOk;
  constexpr const char* kAction = "copy to the device";
  Queue& queue = AsQueue(handle);
  const auto write = [&](cl_bool blocks, const void* source, cl_event* event) {
    return OpenCl().clEnqueueWriteBuffer(queue.handle, AsMemory(to.memory), blocks, to.offset,
                                         bytes, source, 0, nullptr, event);
  };
  // `from` is not ours to keep. Blocking saves a copy of it, but would wait for all earlier work.
  if (queue.pending.empty()) return Report(write(CL_TRUE, from, nullptr), kAction, error);
  Work work;
  work.upload.assign(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  const cl_int code = write(CL_FALSE, work.upload.data(), &work.event);
  return Submit(queue, std::move(work), code, kAction, error);
}

int32_t Download(void* handle, void* to, HeddleDeviceAddress from, int64_t bytes,
                 HeddleDriverError* error) {
  if (bytes == 0) return kHeddleDriverOk;
  Queue& queue = AsQueue(handle);
  Work work = {.download = to};
  const cl_int code = OpenCl().clEnqueueReadBuffer(queue.handle, AsMemory(from.memory), CL_FALSE,
                                                   from.offset, bytes, to, 0, nullptr, &work.event);
  return Submit(queue, std::move(work), code, "copy from the device", error);
}

int32_t Copy(void* queue, HeddleDeviceAddress to, HeddleDeviceAddress from, int64_t bytes,
             HeddleDriverError* error) {
  if (bytes == 0) return kHeddleDriverOk;
  return Report(OpenCl().clEnqueueCopyBuffer(AsQueue(queue).handle, AsMemory(from.memory),
                                             AsMemory(to.memory), from.offset, to.offset, bytes, 0,
                                             nullptr, nullptr),
                "copy within the device", error);
}

int32_t Launch(void* handle, const HeddleLaunch* launch, HeddleDriverError* error) {
  Queue& queue = AsQueue(handle);
  Kernel& kernel = *static_cast<Kernel*>(launch->kernel);
  std::unique_lock lock(kernel.arguments);
  cl_int code = CL_SUCCESS;
  cl_uint index = 0;
  const auto pass = [&]<typename T>(T value) {
    if (code != CL_SUCCESS) return;
    code = OpenCl().clSetKernelArg(kernel.handle, index++, sizeof(T), &value);
  };
  // A cl_mem is not an address, so the kernel adds the offset itself.
  for (size_t i = 0; i < launch->buffer_count; ++i) {
    pass(AsMemory(launch->buffers[i].memory));
    pass(cl_long{launch->buffers[i].offset});
  }
  for (size_t i = 0; i < launch->size_count; ++i) pass(cl_long{launch->sizes[i]});
  if (code != CL_SUCCESS) return Report(code, "pass a kernel its arguments", error);

  const size_t threads = launch->threads;
  const size_t total = launch->blocks * threads;
  Work work;
  code = OpenCl().clEnqueueNDRangeKernel(queue.handle, kernel.handle, 1, nullptr, &total, &threads,
                                         0, nullptr, &work.event);
  lock.unlock();
  return Submit(queue, std::move(work), code, "launch a kernel", error);
}

constexpr HeddleDriver kDriver = {
    .size = sizeof(HeddleDriver),
    .count_devices = CountDevices,
    .describe_device = DescribeDevice,
    .open_device = OpenDevice,
    .close_device = CloseDevice,
    .allocate = Allocate,
    .release = Release,
    .load_module = LoadModule,
    .unload_module = UnloadModule,
    .find_kernel = FindKernel,
    .create_queue = CreateQueue,
    .destroy_queue = DestroyQueue,
    .upload = Upload,
    .download = Download,
    .copy = Copy,
    .launch = Launch,
    .finish = Finish,
    .finish_download = FinishDownload,
};

constexpr HeddlePluginEntry kEntry = {kHeddleEntryDriver, "opencl", &kDriver};

constexpr HeddlePluginTable kTable = {
    .size = sizeof(HeddlePluginTable),
    .abi_version = kHeddlePluginAbiVersion,
    .name = "opencl_driver",
    .entry_count = 1,
    .entries = &kEntry,
};

}  // namespace
}  // namespace heddle::opencl

const HeddlePluginTable* heddle_plugin_table() { return &heddle::opencl::kTable; }
