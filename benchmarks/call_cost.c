// Times one call from C, through Heddle and through ONNX Runtime, each with its default settings:
//
//   call_cost MODEL.onnx LIBONNXRUNTIME.so
//
// The model takes "x" and gives "y", both f32[1,4]. Each line of the output is a name and the
// median nanoseconds of a call. ONNX Runtime's wrappers of the caller's memory are made once,
// ahead.

#include <dlfcn.h>
#include <heddle/heddle.h>
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kElements = 4, kRounds = 51, kCallsPerRound = 2000 };

static int64_t shape[] = {1, kElements};
static float x[kElements] = {1, -2, 3, -4};
static float y[kElements];

static HeddleContext* context;
static const DLTensor kX = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
static const DLTensor kY = {y, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
static const DLTensor* const kInputs[] = {&kX};
static const DLTensor* const kBuffers[] = {&kY};

static const OrtApi* ort;
static OrtSession* session;
static OrtValue* ort_x;
static OrtValue* ort_y;
static const char* const kInputNames[] = {"x"};
static const char* const kOutputNames[] = {"y"};

static void Fail(const char* message) {
  fprintf(stderr, "call_cost: %s\n", message);
  exit(EXIT_FAILURE);
}

static void CheckHeddle(const HeddleError* error) {
  if (error != NULL) Fail(error->message);
}

static void CheckOrt(const OrtStatus* status) {
  if (status != NULL) Fail(ort->GetErrorMessage(status));
}

static void StartHeddle(const char* path) {
  const HeddleOption option = {"cache", "off"};
  HeddleModel* model;
  CheckHeddle(heddle_compile(path, &option, 1, &model));
  CheckHeddle(heddle_context_create(model, NULL, 0, &context));
  heddle_model_free(model);
}

static void StartOrt(const char* path, const char* library) {
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/1);  // Read when the library is loaded.
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  const OrtApiBase* (*get_base)(void) = handle ? dlsym(handle, "OrtGetApiBase") : NULL;
  if (get_base == NULL) Fail(dlerror());
  ort = get_base()->GetApi(ORT_API_VERSION);
  if (ort == NULL) Fail("this ONNX Runtime is older than its header");

  OrtEnv* environment;
  OrtSessionOptions* options;
  OrtMemoryInfo* memory;
  CheckOrt(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "call_cost", &environment));
  CheckOrt(ort->CreateSessionOptions(&options));
  CheckOrt(ort->CreateSession(environment, path, options, &session));
  CheckOrt(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
  const ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  CheckOrt(ort->CreateTensorWithDataAsOrtValue(memory, x, sizeof(x), shape, 2, type, &ort_x));
  CheckOrt(ort->CreateTensorWithDataAsOrtValue(memory, y, sizeof(y), shape, 2, type, &ort_y));
}

// Each of these leaves the result in `y`.

static void HeddleAllocating(void) {
  DLManagedTensorVersioned* output;
  CheckHeddle(heddle_run(context, kInputs, 1, &output, 1));
  memcpy(y, output->dl_tensor.data, sizeof(y));
  output->deleter(output);
}

static void HeddleIntoBuffer(void) {
  CheckHeddle(heddle_run_into(context, kInputs, 1, kBuffers, NULL, 1));
}

static void RunOrt(OrtValue** output) {
  const OrtValue* input = ort_x;
  CheckOrt(ort->Run(session, NULL, kInputNames, &input, 1, kOutputNames, 1, output));
}

static void OrtAllocating(void) {
  OrtValue* output = NULL;
  void* data;
  RunOrt(&output);
  CheckOrt(ort->GetTensorMutableData(output, &data));
  memcpy(y, data, sizeof(y));
  ort->ReleaseValue(output);
}

static void OrtIntoBuffer(void) { RunOrt(&ort_y); }

static const struct {
  const char* name;
  void (*call)(void);
} kWays[] = {
    {"heddle", HeddleAllocating},
    {"onnxruntime", OrtAllocating},
    {"heddle_into_buffer", HeddleIntoBuffer},
    {"onnxruntime_into_buffer", OrtIntoBuffer},
};
enum { kWayCount = sizeof(kWays) / sizeof(kWays[0]) };

static void CheckWaysAgree(void) {
  float expected[kElements];
  OrtAllocating();
  memcpy(expected, y, sizeof(y));
  for (int way = 0; way < kWayCount; ++way) {
    for (int i = 0; i < kElements; ++i) y[i] = NAN;
    kWays[way].call();
    for (int i = 0; i < kElements; ++i) {
      if (!(fabsf(y[i] - expected[i]) <= 1e-5f * (1 + fabsf(expected[i])))) Fail("results differ");
    }
  }
}

static double Nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int Compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  if (argc != 3) Fail("usage: call_cost MODEL.onnx LIBONNXRUNTIME.so");
  StartHeddle(argv[1]);
  StartOrt(argv[1], argv[2]);
  CheckWaysAgree();

  // The ways take turns, so that a busy spell on the machine costs each the same.
  double times[kWayCount][kRounds];
  for (int round = 0; round < kRounds; ++round) {
    for (int way = 0; way < kWayCount; ++way) {
      const double start = Nanoseconds();
      for (int call = 0; call < kCallsPerRound; ++call) kWays[way].call();
      times[way][round] = (Nanoseconds() - start) / kCallsPerRound;
    }
  }
  for (int way = 0; way < kWayCount; ++way) {
    qsort(times[way], kRounds, sizeof(double), Compare);
    printf("%s %.0f\n", kWays[way].name, times[way][kRounds / 2]);
  }
  return EXIT_SUCCESS;
}
