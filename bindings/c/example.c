// Runs a compiled file that takes one f32[1,4], and prints the first element of its one output. It
// links only the runtime.

#include <heddle/heddle.h>
#include <stdio.h>

int main(int argc, char** argv) {
  HeddleModel* model = NULL;
  HeddleContext* context = NULL;
  float data[] = {1, 2, 3, 4};
  int64_t shape[] = {1, 4};
  const DLTensor x = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor* inputs[] = {&x};
  DLManagedTensorVersioned* y = NULL;

  HeddleError* error = heddle_load(argc > 1 ? argv[1] : "model.heddle", NULL, 0, &model);
  if (!error) error = heddle_context_create(model, NULL, 0, &context);
  if (!error) error = heddle_run(context, inputs, 1, &y, 1);
  if (error) {
    fprintf(stderr, "%s\n", error->message);
  } else {
    printf("%f\n", *(const float*)y->dl_tensor.data);
    y->deleter(y);
  }
  const int status = error ? error->code : 0;
  heddle_free(error);
  heddle_context_free(context);
  heddle_model_free(model);
  return status;
}
