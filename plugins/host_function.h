// A host function does what no tensor expression can, such as sorting or matching text. The op
// `host_call` names one. This header is plain C and includes nothing of Heddle's, so such a plugin
// keeps loading in later releases. Structs begin with their size, and grow only at the end.

#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A dense, row-major array in host memory.
struct HeddleHostTensor {
  int32_t dtype;  // The number of a heddle::DType.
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
};

struct HeddleHostFunction {
  size_t size;
  // Several threads may call this at once. It must check its inputs' count, types and shapes.
  void (*run)(const struct HeddleHostCall* call);
};

#ifdef __cplusplus
}
#endif
