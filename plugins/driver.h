// A device driver: how the runtime uses memory and runs kernels on something other than the host.
// This header is plain C and includes nothing of Heddle's.
//
// Compatibility. A driver that was built against any release's copy of this header works in all
// later releases. A struct that begins with its size may gain fields at its end, and the others
// never change. Whoever allocates a struct sets its size, and the other side touches no field
// beyond that. Functions that are added will be optional.
//
// Handles are the driver's own. The runtime releases each one that it gets, and a device after all
// that came from it. Any thread may call any function, but one at a time uses a given queue.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum HeddleDriverResult {
  kHeddleDriverOk = 0,
  kHeddleDriverFailed = 1,
  kHeddleDriverOutOfMemory = 2,
  kHeddleDriverUnavailable = 3,  // The vendor's library or the hardware is missing.
};

// A function that does not return kHeddleDriverOk says why here, as a C string for the user.
struct HeddleDriverError {
  char message[4096];
};

struct HeddleDeviceInfo {
  size_t size;
  char name[256];
  char architecture[64];  // The target's `arch`, such as "sm_90". Empty if it has no such option.
  int64_t memory_bytes;
};

// A place in device memory. The host never dereferences `memory`, which need not be an address.
struct HeddleDeviceAddress {
  void* memory;
  int64_t offset;
};

struct HeddleLaunch {
  size_t size;
  void* kernel;
  int64_t blocks;   // Positive.
  int32_t threads;  // In each block.
  // The kernel's arguments: the buffers, then the sizes. The arrays last until `launch` returns.
  const struct HeddleDeviceAddress* buffers;
  size_t buffer_count;
  const int64_t* sizes;
  size_t size_count;
  int64_t shared_bytes;  // For each block, beyond what the kernel declares.
};

// Each function that returns int32_t returns a HeddleDriverResult. The runtime takes one that it
// does not know for kHeddleDriverFailed.
struct HeddleDriver {
  size_t size;

  // Opens the vendor's library on first use. Finding no device is kHeddleDriverUnavailable.
  int32_t (*count_devices)(int32_t* count, struct HeddleDriverError* error);
  int32_t (*describe_device)(int32_t ordinal, struct HeddleDeviceInfo* info,
                             struct HeddleDriverError* error);
  int32_t (*open_device)(int32_t ordinal, void** device, struct HeddleDriverError* error);
  void (*close_device)(void* device);

  // `bytes` is positive. The memory is aligned to 64 bytes or more. No queued work still uses
  // memory that is released.
  int32_t (*allocate)(void* device, int64_t bytes, void** memory, struct HeddleDriverError* error);
  void (*release)(void* device, void* memory);

  // `image` is what the target generated for `architecture`. Kernels live as long as their module.
  // A kernel's name may also stand for a call into a vendor's library.
  int32_t (*load_module)(void* device, const char* architecture, const void* image, size_t bytes,
                         void** module, struct HeddleDriverError* error);
  void (*unload_module)(void* device, void* module);
  int32_t (*find_kernel)(void* device, void* module, const char* name, void** kernel,
                         struct HeddleDriverError* error);

  // A queue runs its work in order, and while the host goes on. Destroying one waits for its work.
  int32_t (*create_queue)(void* device, void** queue, struct HeddleDriverError* error);
  void (*destroy_queue)(void* queue);
  // `from` may be reused as soon as this returns.
  int32_t (*upload)(void* queue, struct HeddleDeviceAddress to, const void* from, int64_t bytes,
                    struct HeddleDriverError* error);
  // `to` holds the bytes once `finish` has returned, and is never written after that.
  int32_t (*download)(void* queue, void* to, struct HeddleDeviceAddress from, int64_t bytes,
                      struct HeddleDriverError* error);
  // Within the queue's device. The ranges do not overlap.
  int32_t (*copy)(void* queue, struct HeddleDeviceAddress to, struct HeddleDeviceAddress from,
                  int64_t bytes, struct HeddleDriverError* error);
  int32_t (*launch)(void* queue, const struct HeddleLaunch* launch,
                    struct HeddleDriverError* error);
  // Waits for all of the queue's work.
  int32_t (*finish)(void* queue, struct HeddleDriverError* error);

  // These four may all be null. Between the first two, launches and copies are recorded instead of
  // run. The runtime records only launches that it has already run, and always ends a recording.
  // With `update_recording`, their arguments may be new.
  int32_t (*begin_recording)(void* queue, struct HeddleDriverError* error);
  int32_t (*end_recording)(void* queue, void** recording, struct HeddleDriverError* error);
  int32_t (*replay)(void* queue, void* recording, struct HeddleDriverError* error);
  void (*destroy_recording)(void* queue, void* recording);

  // May be null, at the cost of some overlap between devices. Waits until the latest download into
  // `to` and all downloads before it hold their bytes, but not for later work. It returns at once
  // if they already do.
  int32_t (*finish_download)(void* queue, const void* to, struct HeddleDriverError* error);

  // May be null. Ends a recording as `end_recording` does, but puts it in the place of an earlier
  // one of the same kernels. Replays that are queued do not change. After a failure, the runtime
  // only destroys that one.
  int32_t (*update_recording)(void* queue, void* recording, struct HeddleDriverError* error);

  // May be null, if callers cannot pass the device's memory. Makes the queue's later work wait for
  // all that is now in `stream`, which is the vendor's handle. Null is the vendor's default stream.
  int32_t (*follow)(void* queue, void* stream, struct HeddleDriverError* error);
};

#ifdef __cplusplus
}
#endif
