// Shows that `state` and `precision` reach the compiler.

#include "running_sum.h"

int main() {
  const float x[] = {1.001f, 3};  // The first is 1 in bfloat16.
  running_sum::Context context;
  context.Run({.x = x});
  const running_sum::Outputs outputs = context.Run({.x = x});
  return outputs.negated[0] == -2 && outputs.negated[1] == -6 ? 0 : 1;
}
