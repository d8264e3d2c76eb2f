// Loads the compiled file that it is given, and succeeds if that recognises a 7.

#include <iostream>

#include "heddle/heddle.hpp"
#include "seven.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  heddle::Context context(heddle::Model::Load(argv[1]));
  const float probability = context.Run({{kSeven, {1, 1, 8, 8}}})[0].data<float>()[7];
  std::cout << "It is a 7 with probability " << probability << ".\n";
  return probability > 0.9 ? 0 : 1;
}
