#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace heddle::runtime {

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

}  // namespace heddle::runtime
