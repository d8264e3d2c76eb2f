#include "digits.h"

#include "seven.h"

int main() {
  digits::Context context;
  const digits::Outputs outputs = context.Run({.image = {kSeven, {1, 1, 8, 8}}});
  return outputs.probabilities[7] > 0.9 ? 0 : 1;
}
