// Compiles the model that it is given, and succeeds if that recognises a 7.

#include <stdio.h>

#include "heddle/heddle.h"
#include "seven.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  int64_t shape[] = {1, 1, 8, 8};
  const DLTensor image = {(void*)kSeven, {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, shape, NULL, 0};
  const DLTensor* inputs[] = {&image};
  const HeddleOption options[] = {{"cache", "off"}};
  HeddleModel* model = NULL;
  HeddleContext* context = NULL;
  DLManagedTensorVersioned* output = NULL;

  HeddleError* error = heddle_compile(argv[1], options, 1, &model);
  if (!error) error = heddle_context_create(model, NULL, 0, &context);
  if (!error) error = heddle_run(context, inputs, 1, &output, 1);
  if (error) {
    fprintf(stderr, "%s\n", error->message);
    return 1;
  }
  const float probability = ((const float*)output->dl_tensor.data)[7];
  printf("It is a 7 with probability %f.\n", probability);

  output->deleter(output);
  heddle_context_free(context);
  heddle_model_free(model);
  return probability > 0.9 ? 0 : 1;
}
