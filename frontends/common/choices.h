#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/specialization.h"

namespace heddle::frontend {

// What one try at converting a graph takes for granted, of all that only a run could tell.
struct Choices {
  std::map<std::string, int64_t> given;  // By runtime::Guard::choice.
  bool distrusts_names = false;          // Whether each dimension has a symbol of its own.

  // The try fills these in, as far as it gets.
  std::vector<std::pair<std::string, int64_t>> guesses;  // Each is 0 or 1.
  Speculation speculation;
};

}  // namespace heddle::frontend
