// What the variants of a model differ in (runtime/exec/variants.h).

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/dtype.h"

namespace heddle {

// What one variant of a model is compiled for, where the model leaves that open. With nothing here,
// the importer takes what is likeliest.
struct Specialization {
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  // By Guard::choice.
  std::map<std::string, int64_t> choices;
  // By input. An input that declares no rank has that of its pattern. Two dimensions that have one
  // name are taken to be equal only if their patterns have one number for them.
  Shapes patterns;
  // The initializers that the caller feeds.
  Shapes fed;
};

// A weight of the source model, as it is written there.
struct Initializer {
  std::string name;
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  bool is_input = false;  // Whether it is only a default, for an input that callers may feed.
};

// What a program takes for granted of the inputs, though its model does not promise it.
struct Speculation {
  // Whether dimensions share a variable only because the model gives them one name.
  bool trusts_names = false;
  std::vector<std::string> unranked;  // The inputs that may have any rank.
  // Whether the program only lists the ports, and finds out what a real one must be compiled for.
  // The ranks of its outputs mean nothing.
  bool is_stub = false;
  std::vector<Initializer> initializers;
};

}  // namespace heddle
