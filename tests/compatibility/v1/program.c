// Runs the models in this folder through the C API, and checks their results.
//
//   program model.heddle | model.hir
//   program device.heddle FOLDER_OF_THE_DRIVER

#include <heddle/heddle.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                     \
  do {                                                        \
    if (!(condition)) {                                       \
      fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
      exit(1);                                                \
    }                                                         \
  } while (0)

static void must(HeddleError* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", error->message);
  exit(1);
}

static DLTensor tensor(void* data, DLDataTypeCode code, int bits, int rank, int64_t* shape) {
  const DLTensor result = {data, {kDLCPU, 0}, rank, {code, bits, 1}, shape, NULL, 0};
  return result;
}

static bool near(const DLManagedTensorVersioned* output, int index, double expected) {
  return fabs(((const float*)output->dl_tensor.data)[index] - expected) < 1e-5;
}

static void check_ports(const HeddleModel* model) {
  size_t count = 0;
  const HeddlePort* const* ports = heddle_model_inputs(model, &count);
  EXPECT(count == 2 && strcmp(ports[0]->name, "x") == 0 && ports[0]->dtype.code == kDLFloat);
  EXPECT(ports[0]->ndim == 2 && ports[0]->shape[0] == -1 && ports[0]->shape[1] == 3);
  ports = heddle_model_outputs(model, &count);
  EXPECT(count == 5 && strcmp(ports[4]->name, "order") == 0);
  ports = heddle_model_weights(model, &count);
  EXPECT(count == 1 && strcmp(ports[0]->name, "w") == 0);
}

static void check_model(HeddleContext* context) {
  float x[2][3] = {{1, 3, 2}, {6, 4, 5}};
  int64_t picks[] = {-1, 7};
  int64_t x_shape[] = {2, 3}, picks_shape[] = {2}, w_shape[] = {3, 2};
  const DLTensor tensors[] = {tensor(x, kDLFloat, 32, 2, x_shape),
                              tensor(picks, kDLInt, 64, 1, picks_shape)};
  const DLTensor* inputs[] = {&tensors[0], &tensors[1]};
  DLManagedTensorVersioned* y[5];

  // There is no row 7.
  HeddleError* error = heddle_run(context, inputs, 2, y, 5);
  EXPECT(error != NULL && error->code == kHeddleInvalidArgument && strstr(error->message, "pick"));
  heddle_free(error);

  picks[1] = 0;
  must(heddle_run(context, inputs, 2, y, 5));
  EXPECT(y[3]->dl_tensor.shape[0] == 8);
  for (int i = 0; i < 2; ++i) {
    EXPECT(near(y[0], 2 * i, sin(x[i][0] + 2 * x[i][2] + 0.5)));
    EXPECT(near(y[0], 2 * i + 1, sin(x[i][1] - x[i][2] - 1)));
    for (int j = 0; j < 3; ++j) {
      EXPECT(near(y[1], 3 * i + j, x[1 - i][j]));
      EXPECT(near(y[2], 3 * i + j, (j < 2 ? x[i][j + 1] : 0) / (x[i][0] + x[i][1] + x[i][2])));
      for (int copy = 0; copy < 4; ++copy) EXPECT(near(y[3], 6 * copy + 3 * i + j, x[i][j]));
    }
  }
  const int64_t order[] = {1, 2, 0, 2};
  EXPECT(memcmp(y[4]->dl_tensor.data, order, sizeof(order)) == 0);
  for (int i = 0; i < 5; ++i) y[i]->deleter(y[i]);

  // Another weight and another size, into the caller's buffer.
  float w[3][2] = {{0}};
  const DLTensor weight = tensor(w, kDLFloat, 32, 2, w_shape);
  must(heddle_context_set_weight(context, "w", &weight));
  x_shape[0] = 1;
  float wave[2];
  int64_t wave_shape[] = {1, 2};
  const DLTensor buffer = tensor(wave, kDLFloat, 32, 2, wave_shape);
  const DLTensor* buffers[5] = {&buffer};
  must(heddle_run_into(context, inputs, 2, buffers, NULL, 5));
  EXPECT(fabs(wave[0] - sin(0.5)) < 1e-5 && fabs(wave[1] - sin(-1)) < 1e-5);
}

// The model negates an f32[n].
static void check_device(HeddleContext* context) {
  float x[] = {1, -2, 3};
  int64_t shape[] = {3};
  const DLTensor input = tensor(x, kDLFloat, 32, 1, shape);
  const DLTensor* inputs[] = {&input};
  DLManagedTensorVersioned* y = NULL;
  must(heddle_run(context, inputs, 1, &y, 1));
  for (int i = 0; i < 3; ++i) EXPECT(near(y, i, -x[i]));
  y->deleter(y);
}

int main(int argc, char** argv) {
  EXPECT(argc >= 2);
  const bool has_driver = argc > 2;
  HeddleModel* model = NULL;
  if (strstr(argv[1], ".hir")) {
    const HeddleOption option = {"cache", "off"};
    must(heddle_compile(argv[1], &option, 1, &model));
  } else {
    const HeddleOption option = {"plugin-path", argv[2]};
    must(heddle_load(argv[1], &option, has_driver, &model));
  }

  HeddleContext* context = NULL;
  must(heddle_context_create(model, NULL, 0, &context));
  if (has_driver) {
    check_device(context);
  } else {
    check_ports(model);
    check_model(context);
  }
  heddle_context_free(context);
  heddle_model_free(model);
  return 0;
}
