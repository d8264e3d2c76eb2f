// A host function does what no tensor expression can, such as sorting or matching text. The op
// `host_call` names one. This header is plain C and includes nothing of Heddle's.
//
// Compatibility. A function that was built against any release's copy of this header works in all
// later releases. Those may add element types, and fields at the end of a struct that begins with
// its size. Whoever allocates a struct sets its size, and the other side touches no field beyond
// that. Compiled files call a function by name, so one that changes its meaning needs a new name.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Types of under a byte are packed, with the first element in the lowest bits.
enum HeddleElementType {
  kHeddleTypeBool = 0,  // A byte that is 0 or 1.
  kHeddleTypeI8 = 1,
  kHeddleTypeI16 = 2,
  kHeddleTypeI32 = 3,
  kHeddleTypeI64 = 4,
  kHeddleTypeU8 = 5,
  kHeddleTypeU16 = 6,
  kHeddleTypeU32 = 7,
  kHeddleTypeU64 = 8,
  kHeddleTypeF16 = 9,
  kHeddleTypeBF16 = 10,
  kHeddleTypeF32 = 11,
  kHeddleTypeF64 = 12,
  kHeddleTypeI2 = 13,
  kHeddleTypeI4 = 14,
  kHeddleTypeU2 = 15,
  kHeddleTypeU4 = 16,
  kHeddleTypeF4E2M1 = 17,
  kHeddleTypeF8E4M3FN = 18,
  kHeddleTypeF8E4M3FNUZ = 19,
  kHeddleTypeF8E5M2 = 20,
  kHeddleTypeF8E5M2FNUZ = 21,
  kHeddleTypeF8E8M0 = 22,
  kHeddleTypeString = 23,  // An int64_t handle, for `text_of`.
};

// A dense, row-major array in host memory.
struct HeddleHostTensor {
  int32_t dtype;  // A HeddleElementType.
  int32_t rank;
  const int64_t* shape;
  const void* data;
};

// One call. All that it points to belongs to the runtime, and is valid until the call returns.
struct HeddleHostCall {
  size_t size;
  const struct HeddleHostTensor* inputs;
  size_t input_count;
  size_t output_count;

  void* runtime;  // The first argument of each function below.
  // Gives an output its type and shape, and returns its uninitialised elements. It is called once
  // for each output. Null means that the call has failed, because memory ran out or the program
  // expects another type or shape.
  void* (*allocate_output)(void* runtime, size_t index, int32_t dtype, int32_t rank,
                           const int64_t* shape);
  // These convert between a string's handle and its text, which is not null-terminated. If one
  // cannot, it fails the call and returns the empty string.
  const char* (*text_of)(void* runtime, int64_t handle, size_t* length);
  int64_t (*handle_of)(void* runtime, const char* text, size_t length);
  // Fails the call, with a cause for the user. The runtime names the node. The first failure
  // counts.
  void (*fail)(void* runtime, const char* message);

  // Counts from 0, for this node, over all runs and contexts of the loaded model. It lets a
  // stateful call walk along a stream. Check that `size` covers it.
  int64_t (*next_in_stream)(void* runtime);

  // Calls `body` for ranges that together cover 0 up to `count`, on the run's threads, and waits
  // for all. It may call none of the functions above. Check that `size` covers this.
  void (*parallel_for)(void* runtime, int64_t count,
                       void (*body)(void* data, int64_t begin, int64_t end), void* data);
};

struct HeddleHostFunction {
  size_t size;
  // Several threads may call this at once. It must check its inputs' count, types and shapes.
  void (*run)(const struct HeddleHostCall* call);
};

#ifdef __cplusplus
}
#endif
