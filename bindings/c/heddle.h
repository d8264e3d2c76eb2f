// Heddle's C API. This runs a compiled file that takes one f32[1,4] and gives one tensor:
//
//   HeddleModel* model = NULL;
//   HeddleContext* context = NULL;
//   float data[] = {1, 2, 3, 4};
//   int64_t shape[] = {1, 4};
//   const DLTensor x = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
//   const DLTensor* inputs[] = {&x};
//   DLManagedTensorVersioned* y = NULL;
//
//   HeddleError* error = heddle_load("model.heddle", NULL, 0, &model);
//   if (!error) error = heddle_context_create(model, NULL, 0, &context);
//   if (!error) error = heddle_run(context, inputs, 1, &y, 1);
//   if (error) {
//     fprintf(stderr, "%s\n", error->message);
//   } else {
//     printf("%f\n", *(const float*)y->dl_tensor.data);
//     y->deleter(y);
//   }
//   heddle_free(error);
//   heddle_context_free(context);
//   heddle_model_free(model);
//
// Errors. A function that can fail returns NULL, or an error for the caller to free. After an error
// its results are NULL and its handles are still usable. Nothing here prints, throws or installs a
// signal handler.
//
// Ownership. No argument is used after the call returns, unless it says so. Models, contexts and
// outputs may be freed in any order, on any thread. The functions that free take NULL.
//
// Threads. A model is immutable, so any number of threads may use it at once. A context serves one
// call at a time, but for heddle_context_cancel: give each thread its own.
//
// Compatibility. A program that was built against any release works with all later ones. Those only
// add: functions, options, error codes, element types, and fields at the end of HeddleError and
// HeddlePort, which only the library allocates. The other structs never change. The wording of
// messages may, so act on an error's code, and expect codes that you do not know.

#pragma once

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HEDDLE_VERSION "0.1.0"

// The HEDDLE_VERSION of the library in use.
const char* heddle_version(void);

enum HeddleErrorCode {
  kHeddleInvalidArgument = 1,  // A wrong model, option or tensor.
  kHeddleNotFound = 2,         // No such file, weight or plugin.
  kHeddleUnsupported = 3,      // This machine, these plugins or this release cannot do it.
  kHeddleDamaged = 4,          // A compiled file is truncated or corrupt.
  kHeddleExhausted = 5,        // Out of memory, disk space or some other resource.
  kHeddleSystem = 6,           // The system refused, say for lack of permission.
  kHeddleInternal = 7,         // A fault in Heddle, a plugin or a device.
  kHeddleCancelled = 8,        // The caller ended the run or the compilation.
};

typedef struct HeddleError {
  int32_t code;  // A HeddleErrorCode.
  const char* message;
} HeddleError;

// Frees an error, or the bytes or the text that a function below gives.
void heddle_free(void* memory);

// An option of the command line, without its dashes: {"dim", "batch=8"}. Some may repeat.
typedef struct HeddleOption {
  const char* name;
  const char* value;
} HeddleOption;

// ---- Values -------------------------------------------------------------------------------------
//
// A tensor is a DLTensor in the host's memory, or a GPU's as heddle_run says. Null strides mean
// row-major order, and elements of under a byte are packed. The other values of a model are
// DLTensors too:
//
//   strings     The type is {kDLOpaqueHandle, 128, 1}, and each element is a HeddleString.
//   a sequence  A vector of type {kDLOpaqueHandle, 64, 1}, whose elements are `const DLTensor*`.
//   an optional Its value, or a null pointer in place of the DLTensor.
//   a map       Like a sequence of two vectors: the keys (int64s or strings), and the values.
//
// A sequence of maps is like one map whose values are a matrix, with a row for each map. They all
// have the same keys.

typedef struct HeddleString {
  const char* data;  // It need not end in a zero byte.
  size_t size;
} HeddleString;

// An input, an output or a replaceable weight.
typedef struct HeddlePort {
  const char* name;
  DLDataType dtype;  // For a sequence or a map, that of its tensors or values.
  bool is_sequence;
  bool is_optional;
  int32_t ndim;                  // -1 for a sequence or a map, or where only a run can tell.
  const int64_t* shape;          // -1 where a dimension varies.
  const char* const* dim_names;  // Such as "batch", "2*n" or "224".
  bool is_map;                   // If `is_sequence` too, it is a sequence of maps.
  DLDataType key_dtype;
} HeddlePort;

// ---- Models: libheddle_runtime.so ---------------------------------------------------------------

typedef struct HeddleModel HeddleModel;

// Load a compiled file, which holds native code: trust it as you would a shared library. Both copy
// it, and take "plugin-path". With {"map", "on"}, the first maps it instead, so that processes
// share its memory: nothing may then write into the file. With {"borrow", "on"}, the second uses
// the bytes where they are: they must start at a multiple of 64, and outlive the model and its
// contexts.
HeddleError* heddle_load(const char* path, const HeddleOption* options, size_t option_count,
                         HeddleModel** model);
HeddleError* heddle_load_memory(const void* data, size_t size, const HeddleOption* options,
                                size_t option_count, HeddleModel** model);
void heddle_model_free(HeddleModel* model);

// Each of these returns `*count` things that last as long as the model.
const HeddlePort* const* heddle_model_inputs(const HeddleModel* model, size_t* count);
const HeddlePort* const* heddle_model_outputs(const HeddleModel* model, size_t* count);
const HeddlePort* const* heddle_model_weights(const HeddleModel* model, size_t* count);
const HeddlePort* const* heddle_model_states(const HeddleModel* model, size_t* count);
// The initializers of the source model, of which a loaded file has none. An optional one is the
// default of an input, which heddle_context_set_weight may feed in any shape.
const HeddlePort* const* heddle_model_initializers(const HeddleModel* model, size_t* count);
// What the compiler would have the user know. A loaded file has none.
const char* const* heddle_model_warnings(const HeddleModel* model, size_t* count);

// ---- Running: libheddle_runtime.so --------------------------------------------------------------

// One caller's working memory, replaced weights and state.
typedef struct HeddleContext HeddleContext;

// All contexts share one pool of threads, unless the option "threads" gives this one its own.
HeddleError* heddle_context_create(const HeddleModel* model, const HeddleOption* options,
                                   size_t option_count, HeddleContext** context);
void heddle_context_free(HeddleContext* context);

// Copies `value` in place of one of heddle_model_weights, or of an optional initializer, for this
// context's later runs.
HeddleError* heddle_context_set_weight(HeddleContext* context, const char* name,
                                       const DLTensor* value);

// Starts the state afresh, if the model was compiled with the option "state". Each run that
// succeeds advances it, and one that fails leaves it as it was.
HeddleError* heddle_context_reset(HeddleContext* context);

// These copy one tensor for each of heddle_model_states. Before the first run, the former gives
// nulls. An error in any of the functions for state leaves it as it was.
HeddleError* heddle_context_get_state(HeddleContext* context, DLManagedTensorVersioned** states,
                                      size_t count);
HeddleError* heddle_context_set_state(HeddleContext* context, const DLTensor* const* states,
                                      size_t count);
// The same through a file, which is written atomically, and suits only the same model's files.
HeddleError* heddle_context_save_state(HeddleContext* context, const char* path);
HeddleError* heddle_context_restore_state(HeddleContext* context, const char* path);
// Makes a context with the same threads, weights and state. On the host, the two share the memory
// of what they have in common.
HeddleError* heddle_context_fork(HeddleContext* context, HeddleContext** fork);
// Drops the last `count` entries of each state, such as the keys of that many tokens.
HeddleError* heddle_context_rewind(HeddleContext* context, int64_t count);
// Makes the batch of the sequences that are at `rows`, which may repeat some or leave some out.
HeddleError* heddle_context_reorder(HeddleContext* context, const int64_t* rows, size_t count);
// Adds copies of the sequences of `other` to the batch. Shorter ones are padded at their start.
HeddleError* heddle_context_join(HeddleContext* context, HeddleContext* other);

// Runs the model. There is an entry for each of its inputs and outputs, in order. Inputs are never
// written, and are read in place if they are row-major and aligned to their element's size. Each
// output is row-major and is the caller's, until it calls the output's `deleter`. A model from
// heddle_compile may first have to compile a variant of itself for such inputs.
//
// Row-major tensors of numbers may be on one GPU that the model uses, as kDLCUDA or kDLROCM. If an
// input is, such outputs are given there too. They are complete when this returns.
HeddleError* heddle_run(HeddleContext* context, const DLTensor* const* inputs, size_t input_count,
                        DLManagedTensorVersioned** outputs, size_t output_count);

// The same, but where `buffers[i]` is not null, output i is written there and `outputs[i]` is null.
// A buffer has just its output's type and shape, and overlaps no input or other buffer. After an
// error it may hold anything. If `outputs` is null, the outputs that have no buffer are dropped.
HeddleError* heddle_run_into(HeddleContext* context, const DLTensor* const* inputs,
                             size_t input_count, const DLTensor* const* buffers,
                             DLManagedTensorVersioned** outputs, size_t output_count);

// Names the CUstream or hipStream_t on which the caller writes and reads its tensors on a GPU. A
// run that has any waits, on the GPU, for all that is in that stream. Null is the default stream.
HeddleError* heddle_context_set_stream(HeddleContext* context, void* stream);

// Makes the run in progress fail with kHeddleCancelled after its current kernel, and returns at
// once. A request is never lost: if no run is in progress, or that one ends first, the next run
// fails instead. Any thread may call this at any time, and so may a signal handler.
void heddle_context_cancel(HeddleContext* context);

// Has later runs call `poll(data)` on their caller's thread wherever they could be cancelled, so
// that it can cancel them, say at a deadline. That is often, so it must be quick. Null removes it.
HeddleError* heddle_context_set_poll(HeddleContext* context, void (*poll)(void* data), void* data);

// ---- Compiling: libheddle_compiler.so -----------------------------------------------------------

// Compiles any model that the command line takes, or finds it in the compile cache. The options are
// those that `heddle compile` and `heddle run` have for the model and the cache, and "explain". If
// this machine cannot run the result, that is an error only in heddle_context_create.
HeddleError* heddle_compile(const char* path, const HeddleOption* options, size_t option_count,
                            HeddleModel** model);
// The same for these bytes, which `name` stands for in errors. Text IR needs a name that ends in
// ".hir". Nothing is cached without the option "cache", and no external data is read unless `name`
// starts with its folder or "external-data" gives that.
HeddleError* heddle_compile_memory(const void* data, size_t size, const char* name,
                                   const HeddleOption* options, size_t option_count,
                                   HeddleModel** model);

// Told that `done` of a step's `total` parts are finished, where the total is 0 if it is not known.
// If it returns false, the compilation fails with kHeddleCancelled.
typedef bool (*HeddleProgress)(const char* step, int64_t done, int64_t total, void* data);

// Has this thread call `progress` whenever it compiles: as each step starts, and about ten times a
// second within one. That includes the variants that running and saving need. Null removes it.
void heddle_set_progress(HeddleProgress progress, void* data);

// Write a compiled file: atomically to `path`, which may not be the model's source, or to memory
// that the caller frees.
HeddleError* heddle_save(const HeddleModel* model, const char* path);
HeddleError* heddle_save_memory(const HeddleModel* model, void** data, size_t* size);

// Gives what `heddle explain` does, for the caller to free. `format` is "text", "json" or "html".
// It has the reasons for the placement only if the model was compiled with {"explain", "on"}.
HeddleError* heddle_explain(const HeddleModel* model, const char* format, char** text);

#ifdef __cplusplus
}
#endif
