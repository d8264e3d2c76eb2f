// A driver whose devices are the host's memory, and whose only kernel negates floats. Device N has
// the architecture "vN". There are none if the environment sets PRETEND_UNPLUGGED.

#include "plugins/driver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "plugins/table.h"

namespace {

using Error = HeddleDriverError;
using Address = HeddleDeviceAddress;

constexpr const char* kArchitectures[] = {"v0", "v1"};

char* Resolve(Address address) { return static_cast<char*>(address.memory) + address.offset; }

int32_t Copy(void* to, const void* from, int64_t bytes) {
  std::memcpy(to, from, bytes);
  return kHeddleDriverOk;
}

int32_t Fail(int32_t result, const char* message, Error* error) {
  std::snprintf(error->message, sizeof(error->message), "%s", message);
  return result;
}

constexpr auto kSucceed = [](auto...) -> int32_t { return kHeddleDriverOk; };
constexpr auto kIgnore = [](auto...) {};

const HeddleDriver kDriver = {
    .size = sizeof(HeddleDriver),
    .count_devices = [](int32_t* count, Error* error) -> int32_t {
      if (std::getenv("PRETEND_UNPLUGGED"))
        return Fail(kHeddleDriverUnavailable, "unplugged", error);
      *count = 2;
      return kHeddleDriverOk;
    },
    .describe_device = [](int32_t ordinal, HeddleDeviceInfo* info, Error*) -> int32_t {
      std::strcpy(info->name, "Pretender");
      std::strcpy(info->architecture, kArchitectures[ordinal]);
      info->memory_bytes = 8 << 20;
      return kHeddleDriverOk;
    },
    .open_device = [](int32_t ordinal, void** device, Error*) -> int32_t {
      *device = const_cast<char*>(kArchitectures[ordinal]);
      return kHeddleDriverOk;
    },
    .close_device = kIgnore,
    .allocate = [](void*, int64_t bytes, void** memory, Error*) -> int32_t {
      return posix_memalign(memory, 64, bytes) == 0 ? kHeddleDriverOk : kHeddleDriverOutOfMemory;
    },
    .release = [](void*, void* memory) { std::free(memory); },
    .load_module = [](void* device, const char* architecture, const void*, size_t, void**,
                      Error* error) -> int32_t {
      if (std::strcmp(static_cast<char*>(device), architecture) == 0) return kHeddleDriverOk;
      return Fail(kHeddleDriverFailed, "the code is for another architecture", error);
    },
    .unload_module = kIgnore,
    .find_kernel = kSucceed,
    .create_queue = kSucceed,
    .destroy_queue = kIgnore,
    .upload = [](void*, Address to, const void* from, int64_t bytes,
                 Error*) { return Copy(Resolve(to), from, bytes); },
    .download = [](void*, void* to, Address from, int64_t bytes,
                   Error*) { return Copy(to, Resolve(from), bytes); },
    .copy = [](void*, Address to, Address from, int64_t bytes,
               Error*) { return Copy(Resolve(to), Resolve(from), bytes); },
    .launch = [](void*, const HeddleLaunch* launch, Error*) -> int32_t {
      const auto* from = reinterpret_cast<float*>(Resolve(launch->buffers[0]));
      auto* to = reinterpret_cast<float*>(Resolve(launch->buffers[1]));
      for (int64_t i = 0; i < launch->blocks; ++i) to[i] = -from[i];
      return kHeddleDriverOk;
    },
    .finish = kSucceed,
};

}  // namespace

const HeddlePluginTable* heddle_plugin_table() {
  static const HeddlePluginEntry kEntry = {kHeddleEntryDriver, "pretend", &kDriver};
  static const HeddlePluginTable kTable = {.size = sizeof(HeddlePluginTable),
                                           .abi_version = kHeddlePluginAbiVersion,
                                           .name = "pretend_driver",
                                           .entry_count = 1,
                                           .entries = &kEntry};
  return &kTable;
}
